//! Everything that the daemon runs against, and what tests ask of it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use tenon_api::{Context, Stored, TrackedPod};
use tenon_engine::Clock;
use tenon_model::{Catalog, EventReason, Machine, Node, Phase, Pod, Provisioner, label};
use tenon_sim::cloud::SimCloud;

use crate::{
    AwsServer, BootSettings, Components, ControlPlane, DaemonProcess, Kubelets, PATIENCE, RealNodes, eventually, within,
};

/// A whole control plane with tenon's chart, a simulated EC2 behind its wire protocol, and kubelets.
pub struct Testbed<K = Kubelets> {
    /// The truth about the cloud, and its faults.
    pub cloud: SimCloud,
    /// What makes nodes of instances.
    pub kubelets: K,
    /// The cloud, as the AWS SDK reaches it.
    pub aws: AwsServer,
    binary: PathBuf,
    kubeconfig: PathBuf,
    /// The cluster.
    pub plane: ControlPlane,
}

impl Testbed {
    /// Starts all but the daemon, which is the `tenon` at `binary`.
    pub async fn start(binary: impl Into<PathBuf>, catalog: Catalog, boot: BootSettings) -> Self {
        let plane = ControlPlane::start_with_heartbeat(Components::All, boot.heartbeat).await;
        let kubeconfig = plane.install_service_account().await;
        let cloud = SimCloud::new(Arc::new(catalog), Clock::System, boot.seed);
        let aws = AwsServer::start(cloud.reconnect()).await;
        let kubelets = Kubelets::start(plane.client(), cloud.reconnect(), boot);
        Self { cloud, kubelets, aws, binary: binary.into(), kubeconfig, plane }
    }

    /// Starts a daemon.
    pub fn daemon(&self) -> DaemonProcess {
        self.daemon_with(|command| command)
    }

    /// Starts a daemon with more flags or variables.
    pub fn daemon_with(&self, adjust: impl FnOnce(&mut Command) -> &mut Command) -> DaemonProcess {
        DaemonProcess::start(&self.binary, &self.kubeconfig, &self.aws.url(), adjust)
    }

    /// The daemon's binary with these arguments, and with the credentials that the daemon has.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = DaemonProcess::command(&self.binary, &self.kubeconfig, &self.aws.url(), self.plane.folder());
        command.args(arguments.split_whitespace());
        command
    }
}

impl Testbed<RealNodes> {
    /// Starts a cluster with real kubelets, two nodes that tenon does not manage, and no chart yet.
    ///
    /// Every node has the image `registry.example/busybox:1`. Those two also have the OCI archive `image`, as
    /// `registry.example/tenon` with the tags 0.1.0 and `next`.
    pub async fn with_real_nodes(catalog: Catalog, image: &Path) -> Self {
        let (plane, cloud, aws, kubelets) = RealNodes::start(catalog, image).await;
        Self { cloud, kubelets, aws, binary: PathBuf::new(), kubeconfig: plane.kubeconfig(), plane }
    }
}

impl<K> Testbed<K> {
    /// The pods that have not finished, but for those of DaemonSets.
    pub async fn pods(&self) -> Vec<Pod> {
        let pods = self.plane.list::<core::Pod>().await;
        let live = pods.iter().filter_map(|pod| TrackedPod::new(pod, &Context::default()));
        live.map(|tracked| tracked.pod).filter(|pod| !pod.shape.is_node_bound()).collect()
    }

    /// The pods of the workload called `name` that are Ready and not being deleted.
    pub async fn running(&self, name: &str) -> Vec<Pod> {
        let runs = |pod: &Pod| pod.shape.workload.key.name == name && pod.ready && !pod.is_deleting();
        self.pods().await.into_iter().filter(runs).collect()
    }

    /// Waits until exactly `count` pods of the workload called `name` run.
    pub async fn await_running(&self, name: &str, count: usize) {
        eventually(&format!("{count} pods of {name} run"), async || self.running(name).await.len() == count).await;
    }

    /// Waits until the controllers have seen all `count` pods of the Deployment called `name`.
    ///
    /// Only then may the API server be killed: a controller that gets no answer to a create makes a second pod.
    pub async fn await_created(&self, name: &str, count: u32) {
        let query = format!("get deployment {name} --output=jsonpath={{.status.replicas}}");
        let are_seen = async || self.plane.kubectl(&query).await.parse() == Ok(count);
        eventually(&format!("{count} pods of {name} exist"), are_seen).await;
    }

    /// Waits until Machines and tenon's nodes and instances match one to one and are in service, and returns the Machines.
    pub async fn await_settled(&self) -> Vec<Machine> {
        let settled = async || {
            let machines = self.machines().await;
            let nodes = self.nodes().await.into_iter().filter(|node| node.labels.contains_key(label::PROVISIONER));
            let counts = [nodes.count(), self.cloud.running().iter().filter(|it| it.cluster == "testbed").count()];
            let serving =
                machines.iter().all(|machine| machine.status.phase == Phase::Running && !machine.meta.deleting);
            (serving && counts == [machines.len(); 2]).then_some(machines)
        };
        within(PATIENCE, "nothing is arriving or leaving", settled).await
    }

    /// The nodes.
    pub async fn nodes(&self) -> Vec<Node> {
        let stored = self.plane.list::<core::Node>().await;
        stored.iter().map(|node| tenon_api::node(node, None).expect("a readable node")).collect()
    }

    /// The Machines.
    pub async fn machines(&self) -> Vec<Machine> {
        let stored = self.plane.list::<Stored<Machine>>().await;
        stored.iter().map(|machine| machine.try_into().expect("a readable Machine")).collect()
    }

    /// The Provisioner called `name`.
    pub async fn provisioner(&self, name: &str) -> Provisioner {
        let stored = kube::Api::<Stored<Provisioner>>::all(self.plane.client()).get(name).await;
        Provisioner::from(&stored.expect("the Provisioner exists"))
    }

    /// The events with `reason`, each as `Kind/name: message`.
    pub async fn events(&self, reason: EventReason) -> Vec<String> {
        let events = self.plane.list::<core::Event>().await.into_iter();
        let line = |core::Event { involved_object: about, message, .. }| {
            Some(format!("{}/{}: {}", about.kind?, about.name?, message?))
        };
        events.filter(|event| event.reason == Some(reason.to_string())).filter_map(line).collect()
    }

    /// Waits for an event with `reason` that has `text` in it.
    pub async fn await_event(&self, reason: EventReason, text: &str) {
        let seen = async || self.events(reason).await.iter().any(|event| event.contains(text));
        eventually(&format!("an event {reason} says {text:?}"), seen).await;
    }
}
