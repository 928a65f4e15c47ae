//! Stand-in kubelets for the instances of a simulated cloud. No real one can run without a container runtime.

mod admission;
mod agent;
mod registration;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tenon_model::Name;
use tenon_sim::cloud::SimCloud;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use agent::{Agent, PodNews};

/// How instances become nodes.
#[derive(Clone, Debug)]
pub struct Boot {
    /// How long after its launch an instance registers. With a range, nodes arrive in random order.
    pub delay: RangeInclusive<Duration>,
    /// What the delays are drawn from.
    pub seed: u64,
    /// A Provisioner whose instances never register.
    pub broken_provisioner: Option<Name>,
}

impl Default for Boot {
    fn default() -> Self {
        Self { delay: Duration::from_millis(500)..=Duration::from_secs(2), seed: 0, broken_provisioner: None }
    }
}

/// A kubelet on each running instance, until this is dropped.
#[derive(Debug)]
pub struct Kubelets {
    _task: AbortOnDropHandle<()>,
}

impl Kubelets {
    /// Starts them for the instances that `cloud` has, and those that it will launch.
    pub fn start(client: Client, cloud: SimCloud, boot: Boot) -> Self {
        Self { _task: AbortOnDropHandle::new(tokio::spawn(supervise(client, cloud, boot))) }
    }
}

struct Running {
    inbox: mpsc::UnboundedSender<PodNews>,
    _task: AbortOnDropHandle<()>,
}

/// Starts and stops kubelets with their instances, and passes each the news of its pods from one shared watch.
async fn supervise(client: Client, cloud: SimCloud, boot: Boot) {
    let mut rng = StdRng::seed_from_u64(boot.seed);
    let mut instances = cloud.changes();
    let bound = watcher::Config::default().fields("spec.nodeName!=");
    let mut pods = pin!(watcher(Api::<Pod>::all(client.clone()), bound).default_backoff());
    let mut kubelets = HashMap::<Name, Running>::new();
    loop {
        tokio::select! {
            instance = instances.next() => {
                let name = instance.private_dns_name.clone();
                if !instance.is_running() {
                    kubelets.remove(&name);
                } else if boot.broken_provisioner.as_ref() != Some(&instance.request.provisioner) {
                    let (inbox, news) = mpsc::unbounded_channel();
                    let agent = Agent::new(client.clone(), Arc::clone(&instance), cloud.node(&instance));
                    let task = tokio::spawn(agent.run(rng.random_range(boot.delay.clone()), news));
                    kubelets.insert(name, Running { inbox, _task: AbortOnDropHandle::new(task) });
                }
            }
            Some(event) = pods.next() => {
                let (pod, gone) = match event {
                    Ok(Event::Apply(pod) | Event::InitApply(pod)) => (pod, false),
                    Ok(Event::Delete(pod)) => (pod, true),
                    Ok(Event::Init | Event::InitDone) | Err(_) => continue,
                };
                let node = pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref());
                if let Some(kubelet) = node.and_then(|node| kubelets.get(node)) {
                    kubelet.inbox.send(PodNews { pod, gone }).expect("a kubelet runs as long as its instance");
                }
            }
        }
    }
}
