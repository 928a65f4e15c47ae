//! One daemon's connection to the simulated cluster and cloud. A fault can be put before or after any of its calls.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use jiff::Timestamp;
use serde::Deserialize;
use tenon_engine::{Cloud, CloudError, Cluster, ClusterError, Lease, Termination};
use tenon_model::provisioner::{Aws, Resolved};
use tenon_model::{
    Catalog, Change, Event, Instance, InstanceId, Key, LaunchOutcome, LaunchRequest, Machine, MachineStatus, Name,
    Node, NodePatch, Notice, Pod, Provisioner, ProvisionerStatus, Version,
};
use tokio::time::sleep;

use crate::cloud::SimCloud;
use crate::daemons::Process;
use crate::world::{Shared, World};

/// The way to the API server, and the way back. A watch's news of a write therefore overtakes its reply.
const ONE_WAY: Duration = Duration::from_millis(5);
/// Longer than a lease, so that another daemon can take over meanwhile.
const STALL: Duration = Duration::from_secs(30);
/// Long enough for a daemon to call itself unhealthy, and for its probe to have it restarted.
const HANG: Duration = Duration::from_mins(12);

/// The methods of [`Cluster`] and [`Cloud`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
#[expect(missing_docs, reason = "the names are the methods'")]
pub enum Call {
    CreateMachine,
    UpdateMachine,
    RemoveMachine,
    MachineVersions,
    UpdateProvisioner,
    PatchNode,
    RemoveNode,
    PodsOn,
    Bind,
    Nominate,
    Evict,
    Restart,
    Publish,
    Lease,
    PutLease,
    Catalog,
    Resolve,
    Launch,
    Describe,
    List,
    Terminate,
    Notices,
    Acknowledge,
    Tidy,
}

impl Call {
    /// Whether an idle daemon makes it every few seconds. Those are not logged, and trip only where they are named.
    pub(crate) fn is_poll(self) -> bool {
        matches!(self, Self::Lease | Self::PutLease | Self::Notices)
    }
}

/// What befalls one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub(crate) enum Mishap {
    CrashBefore,
    CrashAfter,
    /// It fails, and has no effect.
    Fail,
    /// It has its effect, and seems to fail.
    LoseReply,
    /// It is held up on its way there.
    Stall,
    /// It never comes back.
    Hang,
}

impl Mishap {
    /// For how long it can keep a daemon from its work.
    pub(crate) fn hindrance(self) -> Duration {
        match self {
            Self::Stall => STALL,
            Self::Hang => HANG,
            Self::CrashBefore | Self::CrashAfter | Self::Fail | Self::LoseReply => Duration::ZERO,
        }
    }
}

/// A [`Cluster`] and a [`Cloud`] for one life of one daemon. Once that has crashed, no call returns.
pub struct Link {
    shared: Arc<Shared>,
    cloud: SimCloud,
    process: Process,
}

impl Link {
    pub(crate) fn new(shared: Arc<Shared>, cloud: SimCloud, process: Process) -> Self {
        Self { shared, cloud, process }
    }

    async fn call<T, E>(
        &self,
        call: Call,
        unavailable: fn(String) -> E,
        answer: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let mishap = self.shared.with(|world| world.daemons.is_alive(self.process).then(|| world.begin(call)));
        let Some(mishap) = mishap else { return pending().await };
        let result = match mishap {
            None => return answer.await,
            Some(Mishap::Stall) => {
                sleep(STALL).await;
                return answer.await;
            }
            Some(Mishap::Hang) => {
                self.shared.with(|world| world.daemons.note_hang(self.process));
                return pending().await;
            }
            Some(Mishap::CrashBefore | Mishap::Fail) => None,
            Some(Mishap::CrashAfter | Mishap::LoseReply) => Some(answer.await),
        };
        if matches!(mishap, Some(Mishap::CrashBefore | Mishap::CrashAfter)) {
            self.shared.with(|world| world.daemons.crash(self.process, world.cluster.now()));
            return pending().await;
        }
        sleep(ONE_WAY).await;
        Err(unavailable(if result.is_some() { "the call timed out" } else { "the connection was reset" }.into()))
    }

    async fn ask<T>(
        &self,
        call: Call,
        answer: impl FnOnce(&mut World) -> Result<T, ClusterError>,
    ) -> Result<T, ClusterError> {
        let round_trip = async {
            sleep(ONE_WAY).await;
            let result = self.shared.with(|world| world.admit(call).and_then(|()| answer(world)));
            sleep(ONE_WAY).await;
            result
        };
        self.call(call, ClusterError::Unavailable, round_trip).await
    }
}

impl Cluster for Link {
    fn watch(&self) -> BoxStream<'static, Change> {
        self.shared.with(|world| world.cluster.store.watch()).boxed()
    }

    async fn create_machine(&self, machine: &Machine) -> Result<Machine, ClusterError> {
        self.ask(Call::CreateMachine, |world| {
            let stored = world.cluster.store.create_machine(machine)?;
            world.judge_record(None, &stored);
            Ok(stored)
        })
        .await
    }

    async fn update_machine(&self, machine: &Machine, status: &MachineStatus) -> Result<Machine, ClusterError> {
        self.ask(Call::UpdateMachine, |world| {
            let before = world.cluster.state().machines.get(machine.name()).cloned();
            let stored = world.cluster.store.update_machine(machine, status)?;
            world.judge_record(before.as_deref(), &stored);
            Ok(stored)
        })
        .await
    }

    async fn remove_machine(&self, machine: &Machine) -> Result<(), ClusterError> {
        self.ask(Call::RemoveMachine, |world| {
            world.cluster.store.remove_machine(machine).inspect(|()| world.judge_machine_removal(machine))
        })
        .await
    }

    async fn machine_versions(&self) -> Result<BTreeMap<Name, Version>, ClusterError> {
        let version = |machine: &Arc<Machine>| (machine.name().clone(), machine.meta.version);
        self.ask(Call::MachineVersions, |world| Ok(world.cluster.state().machines.values().map(version).collect()))
            .await
    }

    async fn update_provisioner(
        &self,
        provisioner: &Provisioner,
        status: &ProvisionerStatus,
    ) -> Result<Provisioner, ClusterError> {
        self.ask(Call::UpdateProvisioner, |world| world.cluster.store.update_provisioner(provisioner, status)).await
    }

    async fn patch_node(&self, node: &Node, patch: &NodePatch) -> Result<Node, ClusterError> {
        self.ask(Call::PatchNode, |world| world.cluster.store.patch_node(node, patch)).await
    }

    async fn remove_node(&self, node: &Node) -> Result<(), ClusterError> {
        self.ask(Call::RemoveNode, |world| {
            world.cluster.store.remove_node(node).inspect(|()| world.judge_node_removal(node))
        })
        .await
    }

    async fn pods_on(&self, node: &Name) -> Result<Vec<Name>, ClusterError> {
        self.ask(Call::PodsOn, |world| Ok(world.cluster.store.pods_on(node).map(|pod| pod.uid.clone()).collect())).await
    }

    async fn bind(&self, pod: &Pod, node: &Name) -> Result<(), ClusterError> {
        self.ask(Call::Bind, |world| {
            let stored = world.cluster.store.stored_pod(pod)?;
            let objection = stored.node().is_none().then(|| world.cluster.pending_pod_failure(&stored, node)).flatten();
            world.cluster.bind(pod, node).inspect(|()| world.judge_binding(&stored, node, objection))
        })
        .await
    }

    async fn nominate(&self, pod: &Pod, node: &Name) -> Result<(), ClusterError> {
        self.ask(Call::Nominate, |world| world.cluster.store.nominate(pod, node)).await
    }

    async fn evict(&self, pod: &Pod) -> Result<(), ClusterError> {
        self.ask(Call::Evict, |world| {
            let stored = world.cluster.store.stored_pod(pod)?;
            world.cluster.evict(pod)?;
            if !stored.is_deleting() {
                world.judge_eviction(&stored);
                world.evictions.push((world.cluster.now(), stored));
            }
            Ok(())
        })
        .await
    }

    async fn restart(&self, deployment: &Key, at: Timestamp) -> Result<(), ClusterError> {
        self.ask(Call::Restart, |world| world.cluster.workloads.restart(&mut world.cluster.store, deployment, at)).await
    }

    async fn publish(&self, event: &Event) -> Result<(), ClusterError> {
        self.ask(Call::Publish, |world| {
            world.events.push((world.cluster.now(), event.clone()));
            Ok(())
        })
        .await
    }

    async fn lease(&self) -> Result<Option<Lease>, ClusterError> {
        self.ask(Call::Lease, |world| Ok(world.daemons.lease(self.process, world.cluster.now()).clone())).await
    }

    async fn put_lease(&self, lease: &Lease) -> Result<Lease, ClusterError> {
        self.ask(Call::PutLease, |world| world.daemons.put_lease(self.process, lease, world.cluster.now())).await
    }
}

impl Cloud for Link {
    async fn catalog(&self) -> Result<Arc<Catalog>, CloudError> {
        self.call(Call::Catalog, CloudError::Unavailable, self.cloud.catalog()).await
    }

    async fn resolve(&self, settings: &Aws) -> Result<Resolved, CloudError> {
        self.call(Call::Resolve, CloudError::Unavailable, self.cloud.resolve(settings)).await
    }

    async fn launch(&self, request: &LaunchRequest) -> Result<LaunchOutcome, CloudError> {
        self.shared.with(|world| world.judge_request(request));
        self.call(Call::Launch, CloudError::Unavailable, self.cloud.launch(request)).await
    }

    async fn describe(&self, ids: &[InstanceId]) -> Result<Vec<Instance>, CloudError> {
        self.call(Call::Describe, CloudError::Unavailable, self.cloud.describe(ids)).await
    }

    async fn list(&self) -> Result<Vec<Instance>, CloudError> {
        self.call(Call::List, CloudError::Unavailable, self.cloud.list()).await
    }

    async fn terminate(&self, ids: &[InstanceId]) -> Result<Vec<Termination>, CloudError> {
        self.call(Call::Terminate, CloudError::Unavailable, self.cloud.terminate(ids)).await
    }

    async fn notices(&self) -> Result<Vec<Notice>, CloudError> {
        self.call(Call::Notices, CloudError::Unavailable, self.cloud.notices()).await
    }

    async fn acknowledge(&self, receipt: &str) -> Result<(), CloudError> {
        self.call(Call::Acknowledge, CloudError::Unavailable, self.cloud.acknowledge(receipt)).await
    }

    async fn delete_launch_templates(&self, pending: &[Arc<LaunchRequest>]) -> Result<(), CloudError> {
        self.call(Call::Tidy, CloudError::Unavailable, self.cloud.delete_launch_templates(pending)).await
    }
}
