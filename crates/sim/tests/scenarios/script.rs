//! Runs a script in place of the daemon, to make calls that tenon would not.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use tenon_engine::{Cloud, Cluster};
use tenon_model::fixture::ZONES;
use tenon_model::{
    CapacityType, Change, Cordon, Disruption, DisruptionReason, InstanceId, LaunchRequest, Launched, Machine,
    MachineSpec, MachineStatus, Meta, Node, NodePatch, NodeSettings, Override, Phase, Pod, Price, Resources, Taint,
};
use tenon_sim::{START, SimClient};
use tokio::time::sleep;

use crate::builder::Builder;
use crate::run::Run;

/// Runs `script` from ten seconds after the start. A panic in it shows as [`tenon_sim::Rule::KeepsRunning`].
pub(crate) fn run_script<F>(cluster: &Builder, duration: &str, script: impl Fn(Arc<SimClient>) -> F) -> Run
where
    F: Future<Output = ()> + Send + 'static,
{
    Run(cluster.simulation(duration).expect("a valid scenario").run_with(0, |client, _, _| {
        let script = script(client);
        async {
            sleep(Duration::from_secs(10)).await;
            script.await;
            std::future::pending::<()>().await;
        }
    }))
}

/// Everything in the cluster.
pub(crate) async fn list_all(client: &SimClient) -> Vec<Change> {
    client.watch().take_while(|change| std::future::ready(*change != Change::Synced)).collect().await
}

pub(crate) fn pod_of(change: Change) -> Option<Arc<Pod>> {
    if let Change::Pod(pod) = change { Some(pod) } else { None }
}

/// A request for one m5.large of the Provisioner `default`.
pub(crate) fn request(token: &str) -> LaunchRequest {
    let (instance_type, subnet) = ("m5.large".into(), "subnet-00000000000000001".into());
    LaunchRequest {
        token: token.into(),
        count: 1,
        provisioner: "default".into(),
        capacity_type: CapacityType::OnDemand,
        overrides: vec![Override {
            instance_type,
            zone: ZONES[0].into(),
            subnet,
            image: "ami-1".into(),
            ..Override::default()
        }],
        node: NodeSettings::default(),
    }
}

/// The spec of a Machine that was decided at the start of the run.
pub(crate) fn spec_of(request: LaunchRequest) -> MachineSpec {
    MachineSpec {
        decided_at: START,
        provisioner_generation: 1,
        planned: request.offering(&request.overrides[0]),
        max_capacity: Resources::default(),
        launch: Arc::new(request),
        index: 0,
    }
}

pub(crate) async fn record(client: &SimClient, name: &str, spec: MachineSpec) -> Machine {
    let machine = Machine { meta: Meta::named(name), spec, status: MachineStatus::new(Phase::Launching, START) };
    client.create_machine(&machine).await.expect("a new Machine")
}

/// Launches a node without breaking a rule, and waits until it has been Ready for over two minutes.
pub(crate) async fn launch(client: &SimClient, name: &str, taints: &[Taint]) -> (Machine, InstanceId, Arc<Node>) {
    let settings = NodeSettings { taints: taints.to_vec(), ..NodeSettings::default() };
    launch_as(client, name, spec_of(LaunchRequest { node: settings, ..request(name) })).await
}

/// Like [`launch`], for a Machine with any `spec`.
pub(crate) async fn launch_as(client: &SimClient, name: &str, spec: MachineSpec) -> (Machine, InstanceId, Arc<Node>) {
    let mut machine = record(client, name, spec).await;
    let (id, Override { subnet, image, .. }) =
        client.launch(&machine.spec.launch).await.expect("a launch").instances.remove(0);
    machine.status.phase = Phase::Running;
    machine.status.instance = Some(Launched {
        id: id.clone(),
        offering: machine.spec.planned.clone(),
        subnet,
        image,
        price_per_hour: Price::ZERO,
        capacity: Resources::default(),
        launched_at: START,
        private_dns_name: None,
    });
    let machine = client.update_machine(&machine, &machine.status).await.expect("no conflict");
    sleep(Duration::from_mins(3)).await;
    let node = list_all(client).await.into_iter().find_map(|change| match change {
        Change::Node(node) if node.instance.as_ref() == Some(&id) => Some(node),
        _ => None,
    });
    (machine, id, node.expect("a node"))
}

/// Launches a node with the hold's taint, and swaps that for `cordon`.
pub(crate) async fn launch_cordoned(
    client: &SimClient,
    name: &str,
    cordon: Cordon,
) -> (Machine, InstanceId, Arc<Node>) {
    let (machine, id, node) = launch(client, name, &[Taint::held()]).await;
    let swap = NodePatch { remove_taints: vec![Taint::held()], cordon: Some(Some(cordon)), ..NodePatch::default() };
    (machine, id, Arc::new(client.patch_node(&node, &swap).await.expect("no conflict")))
}

pub(crate) async fn start_drain(client: &SimClient, mut machine: Machine) {
    machine.status.phase = Phase::Draining;
    client.update_machine(&machine, &machine.status).await.expect("no conflict");
}

/// Starts the drain of a launched node for `reason`, and keeps the scheduler off it.
pub(crate) async fn disrupt(client: &SimClient, mut machine: Machine, node: &Node, reason: DisruptionReason) {
    machine.status.disruption = Some(Disruption::new(reason, machine.name().clone()));
    start_drain(client, machine).await;
    let leaving = NodePatch { add_taints: vec![Taint::leaving()], ..NodePatch::default() };
    client.patch_node(node, &leaving).await.expect("no conflict");
}

/// Evicts the first pod, and waits for its successor.
pub(crate) async fn evict_one(client: &SimClient) {
    client.evict(&list_all(client).await.into_iter().find_map(pod_of).expect("a pod")).await.expect("no budget");
    sleep(Duration::from_secs(20)).await;
}
