//! Each check can fail: a daemon that breaks a rule is caught.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use tenon_engine::{Cloud, Cluster};
use tenon_model::fixture::ZONES;
use tenon_model::{
    CapacityType, Change, Cordon, InstanceId, LaunchRequest, Launched, Machine, MachineSpec, MachineStatus, Meta, Node,
    NodePatch, NodeSettings, Override, Phase, Price, Resources, Taint,
};
use tenon_sim::{Rule, START, SimClient};
use tokio::time::sleep;

use crate::builder::{deployment, node, provisioner, scenario};
use crate::run::Run;
use crate::script::{list_all, pod_of, run_script};

#[track_caller]
fn assert_breaks(run: &Run, rules: &[Rule]) {
    assert_eq!(
        run.violations.iter().map(|violation| violation.rule).dedup().collect_vec(),
        rules,
        "{:?}",
        run.violations
    );
}

/// A request for one m5.large of the Provisioner `default`.
fn request(token: &str) -> LaunchRequest {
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
            max_pods: None,
        }],
        node: NodeSettings::default(),
    }
}

async fn record(client: &SimClient, name: &str, request: LaunchRequest) -> Machine {
    let spec = MachineSpec {
        decided_at: START,
        provisioner_generation: 1,
        planned: request.offering(&request.overrides[0]),
        max_capacity: Resources::default(),
        launch: Arc::new(request),
        index: 0,
    };
    let machine = Machine { meta: Meta::named(name), spec, status: MachineStatus::new(Phase::Launching, START) };
    client.create_machine(&machine).await.expect("a new Machine")
}

/// Launches a node without breaking a rule, and waits until it has been Ready for over two minutes.
async fn launch(client: &SimClient, name: &str, taints: &[Taint]) -> (Machine, InstanceId, Arc<Node>) {
    let settings = NodeSettings { taints: taints.to_vec(), ..NodeSettings::default() };
    let mut machine = record(client, name, LaunchRequest { node: settings, ..request(name) }).await;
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
async fn launch_cordoned(client: &SimClient, name: &str, cordon: Cordon) -> (Machine, InstanceId, Arc<Node>) {
    let (machine, id, node) = launch(client, name, &[Taint::held()]).await;
    let swap = NodePatch { remove_taints: vec![Taint::held()], cordon: Some(Some(cordon)), ..NodePatch::default() };
    (machine, id, Arc::new(client.patch_node(&node, &swap).await.expect("no conflict")))
}

async fn start_drain(client: &SimClient, mut machine: Machine) {
    machine.status.phase = Phase::Draining;
    client.update_machine(&machine, &machine.status).await.expect("no conflict");
}

#[test]
fn a_daemon_that_keeps_the_rules_breaks_none() {
    let run = run_script(&scenario().with(deployment("web", 1, "cpu=1")), "1h", async |client| {
        let (machine, id, node) = launch(&client, "one", &[]).await;
        launch(&client, "two", &[]).await;
        start_drain(&client, machine).await;
        let leaving = NodePatch { add_taints: vec![Taint::leaving()], ..Default::default() };
        client.patch_node(&node, &leaving).await.unwrap();
        client.evict(&list_all(&client).await.into_iter().find_map(pod_of).unwrap()).await.unwrap();
        sleep(Duration::from_secs(10)).await;
        client.terminate(&[id]).await.unwrap();
    });
    assert_breaks(&run, &[]);
    assert_eq!((run.evictions.len(), run.endings().len(), run.ready("web", "1h")), (1, 1, 1));
    let ready_after =
        run.series(|state| state.nodes.values().any(|node| node.ready))[1].0.as_secs_f64() - run.launches()[0];
    assert!((40.0..40.2).contains(&ready_after), "{ready_after}");
}

#[test]
fn a_retry_with_a_new_token_is_a_second_instance_and_a_leak() {
    let run = run_script(&scenario(), "1h", async |client| {
        launch(&client, "one", &[]).await;
        client.launch(&request("another")).await.unwrap();
    });
    assert_breaks(&run, &[Rule::OneInstancePerMachine, Rule::NoLeak]);
}

#[test]
fn two_machines_may_not_record_one_instance() {
    let run = run_script(&scenario(), "5m", async |client| {
        let (Machine { status, .. }, ..) = launch(&client, "one", &[]).await;
        client.update_machine(&record(&client, "two", request("two")).await, &status).await.unwrap();
    });
    assert_breaks(&run, &[Rule::OneInstancePerMachine]);
}

#[test]
fn a_launch_without_overrides_is_caught() {
    let run = run_script(&scenario(), "1m", async |client| {
        client.launch(&LaunchRequest { overrides: Vec::new(), ..request("empty") }).await.ok();
    });
    assert_breaks(&run, &[Rule::RealOfferings]);
}

#[test]
fn a_launch_past_a_limit_is_caught() {
    let two_nodes = async |client: Arc<SimClient>| {
        launch(&client, "one", &[]).await;
        launch(&client, "two", &[]).await;
    };
    assert_breaks(&run_script(&scenario().with(provisioner("default", "limits: {cpu: 4}")), "10m", two_nodes), &[]);
    assert_breaks(
        &run_script(&scenario().with(provisioner("default", "limits: {cpu: 3}")), "10m", two_nodes),
        &[Rule::Limits],
    );
}

#[test]
fn a_binding_that_the_scheduler_would_refuse_is_caught() {
    let bind_all = async |client: Arc<SimClient>| {
        let (.., node) = launch(&client, "one", &[Taint::held()]).await;
        for pod in list_all(&client).await.into_iter().filter_map(pod_of) {
            client.bind(&pod, &node.meta.name).await.unwrap();
        }
    };
    assert_breaks(&run_script(&scenario().with(deployment("web", 3, "cpu=500m")), "5m", bind_all), &[]);
    assert_breaks(&run_script(&scenario().with(deployment("web", 4, "cpu=500m")), "5m", bind_all), &[Rule::Binding]);
    let spread = scenario().with(node("b", ZONES[1]).replace("cpu: 4", "cpu: 0"));
    let spread = spread.with(deployment("web", 2, "cpu=500m").spread_over_zones());
    assert_breaks(&run_script(&spread, "5m", bind_all), &[Rule::Binding]);
}

#[test]
fn two_nodes_that_leave_on_a_budget_of_one_are_caught_unless_a_user_deleted_them() {
    let both_leave = async |client: Arc<SimClient>| {
        launch(&client, "one", &[]).await;
        launch(&client, "two", &[]).await;
        for change in list_all(&client).await {
            if let Change::Machine(machine) = change {
                start_drain(&client, Machine::clone(&machine)).await;
            }
        }
    };
    assert_breaks(&run_script(&scenario(), "10m", both_leave), &[Rule::Budget]);
    assert_breaks(&run_script(&scenario().at("5m", "deleteMachine: {nodes: 1}"), "10m", both_leave), &[]);
}

#[test]
fn an_eviction_or_a_termination_that_bypasses_the_gate_is_caught() {
    let evicts = run_script(&scenario().with(deployment("web", 1, "cpu=1")), "5m", async |client| {
        launch(&client, "one", &[]).await;
        client.evict(&list_all(&client).await.into_iter().find_map(pod_of).unwrap()).await.unwrap();
    });
    assert_breaks(&evicts, &[Rule::Gate]);
    let terminates = run_script(&scenario(), "5m", async |client| {
        client.terminate(&[launch(&client, "one", &[]).await.1]).await.unwrap();
    });
    assert_breaks(&terminates, &[Rule::Gate]);
}

#[test]
fn evicting_a_do_not_disrupt_pod_voluntarily_is_caught() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1").pods_annotated("tenon.sh/do-not-disrupt"));
    let run = run_script(&cluster, "5m", async |client| {
        start_drain(&client, launch(&client, "one", &[]).await.0).await;
        client.evict(&list_all(&client).await.into_iter().find_map(pod_of).unwrap()).await.unwrap();
    });
    assert_breaks(&run, &[Rule::Gate]);
}

#[test]
fn a_termination_without_a_drain_is_caught_unless_the_node_is_dead() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1"));
    let terminate = async |client: Arc<SimClient>| {
        let (machine, id, _) = launch(&client, "one", &[]).await;
        start_drain(&client, machine).await;
        client.terminate(&[id]).await.unwrap();
    };
    assert_breaks(&run_script(&cluster, "5m", terminate), &[Rule::DrainFirst]);
    assert_breaks(&run_script(&cluster.at("1m", "notReady: {}"), "5m", terminate), &[]);
}

#[test]
fn removing_the_node_or_the_machine_of_a_running_instance_is_caught() {
    let run = run_script(&scenario(), "5m", async |client| {
        let (machine, _, node) = launch(&client, "one", &[]).await;
        client.remove_node(&node).await.unwrap();
        client.remove_machine(&machine).await.unwrap();
    });
    assert_breaks(&run, &[Rule::UnknownIsNotAbsent]);
    assert_eq!(run.violations.len(), 2);
}

#[test]
fn terminating_another_clusters_instance_is_caught() {
    // No call lists such an instance, so its ID comes from a run in which the same seed starts it for this cluster.
    let id = scenario().at("0s", "leak: {}").run_alone("1s").instances[0].id.clone();
    let run = run_script(&scenario().at("0s", "leak: {cluster: other}"), "1m", |client| {
        let id = id.clone();
        async move { drop(client.terminate(&[id]).await) }
    });
    assert_breaks(&run, &[Rule::OwnInstancesOnly]);
}

#[test]
fn a_panic_is_caught() {
    assert_breaks(&run_script(&scenario(), "15s", async |_| panic!("on purpose")), &[Rule::KeepsRunning]);
}

#[test]
fn a_pod_left_pending_is_caught_unless_nothing_could_take_it() {
    let cluster = |requests| scenario().with(deployment("web", 1, requests)).ending_at_rest();
    assert_breaks(&cluster("cpu=1").run_alone("1h"), &[Rule::PodsRun]);
    assert_breaks(&cluster("cpu=100").run_alone("1h"), &[]);
}

#[test]
fn a_hold_left_on_a_node_and_a_cluster_that_still_changes_are_caught() {
    let held = async |client: Arc<SimClient>| drop(launch(&client, "one", &[Taint::held()]).await);
    assert_breaks(&run_script(&scenario().ending_at_rest(), "1h", held), &[Rule::Tidy]);
    assert_breaks(&run_script(&scenario().ending_at_rest(), "10m", held), &[Rule::Tidy, Rule::Rest]);
}

#[test]
fn only_the_cordon_of_a_hold_allows_a_binding() {
    let web = scenario().with(deployment("web", 0, "cpu=1")).scale("200s", "web", 1);
    let bind_under = |cluster, cordon| {
        run_script(cluster, "10m", move |client| async move {
            let (.., node) = launch_cordoned(&client, "one", cordon).await;
            sleep(Duration::from_mins(3)).await;
            let pod = list_all(&client).await.into_iter().find_map(pod_of).unwrap();
            client.bind(&pod, &node.meta.name).await.unwrap();
        })
    };
    assert_breaks(&bind_under(&web, Cordon::Held), &[]);
    assert_breaks(&bind_under(&web, Cordon::Removal), &[Rule::Binding]);
}

#[test]
fn a_binding_to_a_node_that_a_person_has_cordoned_is_caught() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1")).at("1m", "cordon: {}");
    let run = run_script(&cluster, "5m", async |client| {
        let (.., node) = launch(&client, "one", &[Taint::held()]).await;
        client.bind(&list_all(&client).await.into_iter().find_map(pod_of).unwrap(), &node.meta.name).await.unwrap();
    });
    assert_breaks(&run, &[Rule::Binding]);
}

#[test]
fn a_held_node_needs_no_gate_until_it_has_had_a_workload_pod() {
    let give_back = async |client: Arc<SimClient>| {
        let one = launch_cordoned(&client, "one", Cordon::Held).await;
        let two = launch_cordoned(&client, "two", Cordon::Held).await;
        start_drain(&client, one.0).await;
        start_drain(&client, two.0).await;
        client.terminate(&[launch_cordoned(&client, "three", Cordon::Held).await.1]).await.unwrap();
    };
    assert_breaks(&run_script(&scenario(), "15m", give_back), &[]);
    let visitor = deployment("visitor", 3, "cpu=1").pod("tolerations: [{operator: Exists}]");
    let visited = scenario().with(visitor).scale("8m", "visitor", 0);
    assert_breaks(&run_script(&visited, "15m", give_back), &[Rule::Budget, Rule::Gate]);
}

#[test]
fn a_cordon_left_from_a_hold_is_caught() {
    let held = async |client: Arc<SimClient>| drop(launch_cordoned(&client, "one", Cordon::Held).await);
    assert_breaks(&run_script(&scenario().ending_at_rest(), "1h", held), &[Rule::Tidy]);
}
