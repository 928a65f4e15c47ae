//! Making the call that an action stands for.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tenon_model::snapshot::InstanceList;
use tenon_model::{Change, Instance, InstanceId, Machine, Name, Node, Pod, Provisioner};
use tenon_policy::{Action, Binding, Bindings, Precondition, Task};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_retry::Retry;
use tokio_retry::strategy::ExponentialBackoff;

use crate::batcher::Batcher;
use crate::report::{Failure, Outcome, Report};
use crate::{Clock, Cloud, CloudError, Cluster, ClusterError, Termination};

/// How many writes to the API server are in flight at most.
const MAX_WRITES: usize = 32;
const MAX_JITTER: Duration = Duration::from_millis(100);

pub(crate) struct Performer<K, C> {
    cluster: Arc<K>,
    cloud: Arc<C>,
    clock: Clock,
    writes: Semaphore,
    describing: Batcher<Instance>,
    terminating: Batcher<Termination>,
}

impl<K: Cluster, C: Cloud> Performer<K, C> {
    pub(crate) fn new(cluster: Arc<K>, cloud: Arc<C>, clock: Clock, services: &mut JoinSet<()>) -> Self {
        let (describer, terminator) = (cloud.clone(), cloud.clone());
        let describe = move |ids: Vec<InstanceId>| {
            let cloud = describer.clone();
            async move { cloud.describe(&ids).await }
        };
        let terminate = move |ids: Vec<InstanceId>| {
            let cloud = terminator.clone();
            async move { cloud.terminate(&ids).await }
        };
        Self {
            describing: Batcher::new(services, describe, |instance| &instance.id),
            terminating: Batcher::new(services, terminate, Termination::instance),
            writes: Semaphore::new(MAX_WRITES),
            cluster,
            cloud,
            clock,
        }
    }

    /// A scale-up has thousands of these waiting at once. Each call is boxed, or all would be as large as the largest.
    pub(crate) async fn perform(&self, Task { action, precondition, .. }: &Task, seed: u64) -> Outcome {
        if let Some(precondition) = precondition
            && let Some(outcome) = self.unmet(precondition).await
        {
            return outcome;
        }
        let (cluster, cloud) = (&*self.cluster, &*self.cloud);
        let removed = |removal| Report::Removed { removal, by_us: true };
        match action {
            Action::FetchCatalog => Box::pin(cloud.catalog()).await.map(Report::Catalog).into(),
            Action::Resolve(provisioner, settings) => {
                let result = Box::pin(cloud.resolve(settings)).await;
                let failure = result.as_ref().err().cloned().map(Failure::from);
                Outcome {
                    report: Report::Resolved { provisioner: provisioner.clone(), settings: settings.clone(), result },
                    failure,
                }
            }
            Action::TakeCensus => self.take_census().await.into(),
            Action::CallRoll => {
                let at = self.clock.now();
                Box::pin(cluster.machine_versions())
                    .await
                    .map(|all| Report::RollCall(at, all.into_keys().collect()))
                    .into()
            }
            Action::Probe(id) => self.describing.ask(id).await.map(|found| Report::Probed(id.clone(), found)).into(),
            Action::LookUpName(id) => Report::Named(id.clone(), self.look_up_name(id, seed).await).into(),
            Action::Launch(request) => {
                Box::pin(cloud.launch(request)).await.map(|outcome| Report::Launched(request.clone(), outcome)).into()
            }
            Action::Terminate(id) => self.terminate(id).await,
            // A clean-up that fails waits for its next turn like one that succeeds.
            Action::Tidy(pending) => Outcome {
                failure: Box::pin(cloud.delete_launch_templates(pending)).await.err().map(Failure::from),
                report: Report::Tidied,
            },
            Action::ReceiveNotices => Box::pin(cloud.notices()).await.map(Report::Notices).into(),
            Action::Acknowledge(receipt) => {
                // If the deletion fails the message comes again, under another receipt.
                let failure = Box::pin(cloud.acknowledge(receipt)).await.err().map(Failure::from);
                Outcome { report: Report::Acknowledged(receipt.clone()), failure }
            }
            Action::CreateMachine(machine) => {
                self.write(
                    || cluster.create_machine(machine),
                    None,
                    |stored| Report::Stored(Change::Machine(stored.into())),
                )
                .await
            }
            Action::UpdateMachine(machine) => self.update_machine(machine).await,
            Action::RemoveMachine(machine) => {
                self.write(
                    || cluster.remove_machine(machine),
                    Some(machine_gone(machine)),
                    |()| removed(machine_gone(machine)),
                )
                .await
            }
            Action::UpdateProvisioner(provisioner) => {
                // A status that cannot be found is no proof that the Provisioner is gone, and its nodes hang on that.
                let report = |stored: Provisioner| Report::Stored(Change::Provisioner(stored.into()));
                self.write(|| cluster.update_provisioner(provisioner, &provisioner.status), None, report).await
            }
            Action::PatchNode(node, patch) => {
                let report = |stored: Node| Report::Stored(Change::Node(stored.into()));
                self.write(|| cluster.patch_node(node, patch), Some(node_gone(node)), report).await
            }
            Action::RemoveNode(node) => {
                self.write(|| cluster.remove_node(node), Some(node_gone(node)), |()| removed(node_gone(node))).await
            }
            Action::Bind(bindings) => Box::pin(self.bind(bindings)).await,
            Action::Nominate(pod, node) => {
                self.write(
                    || cluster.nominate(pod, node),
                    Some(pod_gone(pod)),
                    |()| Report::Nominated((pod.clone(), node.clone())),
                )
                .await
            }
            Action::Evict(pod) => {
                self.write(|| cluster.evict(pod), Some(pod_gone(pod)), |()| Report::Evicted(pod.clone())).await
            }
            Action::Restart(deployment, at) => {
                self.write(|| cluster.restart(deployment, *at), None, |()| Report::Nothing).await
            }
        }
    }

    /// Makes one write. `removal` is what it means if the object is not found.
    async fn write<T, F: Future<Output = Result<T, ClusterError>>>(
        &self,
        call: impl FnOnce() -> F,
        removal: Option<Change>,
        report: impl FnOnce(T) -> Report,
    ) -> Outcome {
        let _turn = self.writes.acquire().await;
        match (Box::pin(call()).await, removal) {
            (Err(ClusterError::NotFound), Some(removal)) => Report::Removed { removal, by_us: false }.into(),
            (result, _) => result.map(report).into(),
        }
    }

    async fn update_machine(&self, machine: &Machine) -> Outcome {
        let report = |stored: Machine| Report::Stored(Change::Machine(stored.into()));
        self.write(|| self.cluster.update_machine(machine, &machine.status), Some(machine_gone(machine)), report).await
    }

    /// What an action comes to if `precondition` does not hold, or cannot be checked.
    async fn unmet(&self, precondition: &Precondition) -> Option<Outcome> {
        let checked = match precondition {
            // Storing a Machine as it is changes nothing, and fails if it is out of date.
            Precondition::Unchanged(machine) => {
                return Some(self.update_machine(machine).await).filter(|it| !matches!(it.report, Report::Stored(_)));
            }
            Precondition::AllUnchanged(machines) => {
                Box::pin(self.cluster.machine_versions()).await.and_then(|stored| {
                    let is_unchanged =
                        |it: &Arc<Machine>| stored.get(it.name()).is_none_or(|&now| now == it.meta.version);
                    machines.iter().all(is_unchanged).then_some(()).ok_or(ClusterError::Conflict)
                })
            }
            Precondition::NoOtherPods(node, known) => Box::pin(self.cluster.pods_on(node)).await.and_then(|pods| {
                let unseen =
                    |uid| ClusterError::Refused(format!("{node} has a pod that tenon has not seen, UID {uid}"));
                pods.iter().find(|uid| !known.contains(*uid)).map(unseen).map_or(Ok(()), Err)
            }),
        };
        checked.err().map(|error| Err(error).into())
    }

    async fn terminate(&self, id: &InstanceId) -> Outcome {
        let refused = |report, why: &str| Outcome { report, failure: Some(Failure::Refused(why.into())) };
        match self.terminating.ask(id).await {
            Ok(Some(Termination::Confirmed(id))) => Report::Terminated(id).into(),
            Ok(Some(Termination::Unknown(id))) => {
                refused(Report::Disowned(id), "EC2 does not know the instance as ours")
            }
            Ok(None) => refused(Report::Nothing, "EC2 did not confirm the termination"),
            Err(error) => Err(error).into(),
        }
    }

    async fn take_census(&self) -> Result<Report, CloudError> {
        let at = self.clock.now();
        let instances =
            Box::pin(self.cloud.list()).await?.into_iter().map(|instance| (instance.id.clone(), instance)).collect();
        Ok(Report::InstanceList(InstanceList { at, instances }))
    }

    /// Six attempts, 1, 2, 4, 8 and 16 s apart. An instance that is not found and one with no name are both retried.
    async fn look_up_name(&self, id: &InstanceId, seed: u64) -> Option<Name> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        // tokio-retry's own jitter would halve the delays.
        let jitter = move |delay| delay + rng.random_range(Duration::ZERO..MAX_JITTER);
        let delays = ExponentialBackoff::from_millis(2).factor(500).take(5).map(jitter);
        let attempt = || async {
            let found = self
                .describing
                .ask(id)
                .await
                .inspect_err(|error| tracing::warn!(instance = %id, %error, "look-up failed"));
            found
                .ok()
                .flatten()
                .and_then(|instance| instance.private_dns_name)
                .filter(|name| !name.is_empty())
                .ok_or(())
        };
        Retry::start(delays, attempt).await.ok()
    }

    async fn bind(&self, Bindings { chains, free }: &Bindings) -> Outcome {
        let bind = async |binding: &Binding| {
            let _turn = self.writes.acquire().await;
            (binding.clone(), self.cluster.bind(&binding.0, &binding.1).await)
        };
        let follow = async |chain: &Vec<Binding>| {
            let mut results = Vec::new();
            for binding in chain {
                if results.push_mut(bind(binding).await).1.is_err() {
                    break;
                }
            }
            results
        };
        let mut results: Vec<_> = join_all(chains.iter().map(&follow)).await.into_iter().flatten().collect();
        // The later bindings were checked on the assumption that the earlier ones are done.
        if results.iter().all(|(_, result)| result.is_ok()) {
            results.extend(join_all(free.iter().map(&bind)).await);
        }

        let (mut bound, mut refused, mut failure) = (Vec::new(), Vec::new(), None);
        for (binding, result) in results {
            match result {
                Ok(()) => bound.push(binding),
                Err(ClusterError::Unavailable(error)) => failure = Some(Failure::Unavailable(error)),
                Err(error) => {
                    let (pod, node) = binding;
                    tracing::info!(pod = %pod.key, %node, %error, "binding refused; the pod is left to the scheduler");
                    refused.push(pod);
                }
            }
        }
        Outcome { report: Report::Bound { bound, refused }, failure }
    }
}

fn pod_gone(pod: &Pod) -> Change {
    Change::PodRemoved(pod.key.clone(), pod.uid.clone())
}

fn node_gone(node: &Node) -> Change {
    Change::NodeRemoved(node.meta.name.clone(), node.meta.uid.clone())
}

fn machine_gone(machine: &Machine) -> Change {
    Change::MachineRemoved(machine.name().clone(), machine.meta.uid.clone())
}
