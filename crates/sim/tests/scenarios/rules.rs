//! Each check can fail: a daemon that breaks a rule is caught.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use tenon_engine::{Cloud, Cluster};
use tenon_model::fixture::ZONES;
use tenon_model::{
    CapacityType, Change, Cordon, DisruptionReason, LaunchRequest, Machine, MachineSpec, NodePatch, Taint,
};
use tenon_sim::{Rule, START, SimClient};
use tokio::time::sleep;

use crate::builder::{Builder, daemon_set, deployment, node, provisioner, scenario};
use crate::run::{Run, time};
use crate::script::{
    disrupt, evict_one, launch, launch_as, launch_cordoned, list_all, pod_of, record, request, run_script, spec_of,
    start_drain,
};

#[track_caller]
fn assert_breaks(run: &Run, rules: &[Rule]) {
    assert_eq!(
        run.violations.iter().map(|violation| violation.rule).dedup().collect_vec(),
        rules,
        "{:?}",
        run.violations
    );
}

/// For a script that leaves its work unfinished, and so breaks other rules too.
fn breaks(run: &Run, rule: Rule) -> bool {
    run.violations.iter().any(|violation| violation.rule == rule)
}

async fn launch_one(client: Arc<SimClient>) {
    launch(&client, "one", &[]).await;
}

#[test]
fn a_daemon_that_keeps_the_rules_breaks_none() {
    let run = run_script(&scenario().with(deployment("web", 1, "cpu=1")), "1h", async |client| {
        let (machine, id, node) = launch(&client, "one", &[]).await;
        launch(&client, "two", &[]).await;
        start_drain(&client, machine).await;
        let leaving = NodePatch { add_taints: vec![Taint::leaving()], ..Default::default() };
        client.patch_node(&node, &leaving).await.unwrap();
        evict_one(&client).await;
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
        client.update_machine(&record(&client, "two", spec_of(request("two"))).await, &status).await.unwrap();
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
    let apart = scenario().with(deployment("web", 2, "cpu=500m").one_per_node());
    assert_breaks(&run_script(&apart, "5m", bind_all), &[Rule::Binding]);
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
        evict_one(&client).await;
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
        evict_one(&client).await;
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

#[test]
fn a_binding_before_a_daemon_set_has_its_pod_there_is_caught() {
    let bind = async |client: Arc<SimClient>| {
        let (.., node) = launch(&client, "one", &[Taint::held()]).await;
        let mut pods = list_all(&client).await.into_iter().filter_map(pod_of);
        client.bind(&pods.find(|pod| pod.node().is_none()).unwrap(), &node.meta.name).await.unwrap();
    };
    let (web, agent) = (scenario().with(deployment("web", 1, "cpu=1")), daemon_set("agent", "cpu=100m"));
    assert_breaks(&run_script(&web.clone().with(&agent), "5m", bind), &[Rule::DaemonSetsRun]);
    assert_breaks(&run_script(&web.with(agent.pod("tolerations: [{operator: Exists}]")), "5m", bind), &[]);
}

#[test]
fn a_node_without_room_for_a_daemon_set_is_caught_unless_no_node_would_have_room() {
    let web = scenario().with(deployment("web", 1, "cpu=1500m")).ending_at_rest();
    let run = |requests| run_script(&web.clone().apply("10m", daemon_set("agent", requests)), "2h", launch_one);
    assert_breaks(&run("cpu=100m"), &[]);
    assert_breaks(&run("cpu=800m"), &[Rule::DaemonSetsRun]);
    assert_breaks(&run("cpu=100"), &[]);
}

#[test]
fn an_eviction_is_caught_once_nothing_has_changed_for_hours() {
    let evict_after = |cluster: &Builder, hours| {
        run_script(cluster, "8h", move |client| async move {
            let (machine, ..) = launch(&client, "one", &[]).await;
            sleep(Duration::from_hours(hours)).await;
            start_drain(&client, machine).await;
            evict_one(&client).await;
        })
    };
    let web = scenario().with(deployment("web", 1, "cpu=1")).ending_at_rest();
    assert!(breaks(&evict_after(&web, 5), Rule::Steady));
    assert!(!breaks(&evict_after(&web, 3), Rule::Steady));
    let patient = web.clone().with(provisioner("default", "disruption: {waitToEmpty: 2h}"));
    assert!(!breaks(&evict_after(&patient, 5), Rule::Steady));
    assert!(!breaks(&evict_after(&web.clone().at("2h", "rollout: {workload: web}"), 5), Rule::Steady));
}

#[test]
fn a_mark_that_comes_and_goes_in_a_steady_hour_is_caught() {
    let mark = |times| {
        let web = scenario().with(deployment("web", 1, "cpu=1")).ending_at_rest();
        run_script(&web, "6h", move |client| async move {
            let mut node = Arc::unwrap_or_clone(launch(&client, "one", &[]).await.2);
            sleep(Duration::from_hours(5)).await;
            for cordon in [Some(Cordon::Removal), None].repeat(times) {
                let patch = NodePatch { cordon: Some(cordon), ..NodePatch::default() };
                node = client.patch_node(&node, &patch).await.unwrap();
            }
        })
    };
    assert_breaks(&mark(2), &[]);
    assert_breaks(&mark(3), &[Rule::Steady]);
}

#[test]
fn evictions_and_launches_out_of_proportion_to_the_load_are_caught() {
    let web = scenario().with(deployment("web", 1, "cpu=1")).ending_at_rest();
    let churns = |launches: u32, evictions: u32| {
        let run = run_script(&web, "2h", move |client| async move {
            start_drain(&client, launch(&client, "one", &[]).await.0).await;
            for _ in 0..evictions {
                evict_one(&client).await;
            }
            for index in 1..launches {
                let (_, id, _) = launch(&client, &format!("spare-{index}"), &[Taint::held()]).await;
                client.terminate(&[id]).await.unwrap();
            }
        });
        breaks(&run, Rule::Churn)
    };
    assert_eq!([churns(10, 10), churns(1, 30), churns(35, 0)], [false, true, true]);
}

#[test]
fn a_consolidation_that_takes_away_a_preference_is_caught() {
    let zone = format!("{{key: topology.kubernetes.io/zone, operator: In, values: [{}]}}", ZONES[0]);
    let terms = format!("[{{weight: 1, preference: {{matchExpressions: [{zone}]}}}}]");
    let prefers = format!("affinity: {{nodeAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: {terms}}}}}");
    let web = scenario().with(deployment("web", 1, "cpu=1").pod(prefers)).ending_at_rest();
    let consolidate = |another_stays| {
        run_script(&web, "15m", move |client| async move {
            let (machine, _, node) = launch(&client, "one", &[]).await;
            if another_stays {
                launch(&client, "two", &[]).await;
            }
            disrupt(&client, machine, &node, DisruptionReason::Underused).await;
        })
    };
    assert!(breaks(&consolidate(false), Rule::NoWorse));
    assert!(!breaks(&consolidate(true), Rule::NoWorse));
}

#[test]
fn an_empty_node_that_is_kept_for_hours_is_caught_unless_consolidation_is_off() {
    let run = |fields| run_script(&scenario().with(provisioner("default", fields)).ending_at_rest(), "5h", launch_one);
    assert_breaks(&run(""), &[Rule::NoWaste]);
    assert_breaks(&run("disruption: {consolidateAfter: Never}"), &[]);
}

#[test]
fn a_roll_that_moves_a_pod_twice_is_caught_once_it_has_an_up_to_date_node() {
    let web = scenario().with(deployment("web", 1, "cpu=1")).ending_at_rest();
    let roll = |has_new_node| {
        run_script(&web, "20m", move |client| async move {
            let (one, two) = (launch(&client, "one", &[]).await, launch(&client, "two", &[]).await);
            disrupt(&client, one.0, &one.2, DisruptionReason::Drifted).await;
            if has_new_node {
                // Its taint makes the scheduler choose the other drifted node.
                let mut request = request("new");
                request.node.taints.push(Taint::no_schedule("example.com/busy"));
                launch_as(&client, "new", MachineSpec { decided_at: START + time("7m"), ..spec_of(request) }).await;
            }
            evict_one(&client).await;
            disrupt(&client, two.0, &two.2, DisruptionReason::Drifted).await;
            evict_one(&client).await;
        })
    };
    assert!(breaks(&roll(true), Rule::MovedOnce));
    assert!(!breaks(&roll(false), Rule::MovedOnce));
}

#[test]
fn an_expired_or_a_dead_node_that_is_not_replaced_is_caught() {
    let cluster = |fields| scenario().with(provisioner("default", fields)).ending_at_rest();
    assert_breaks(&run_script(&cluster("disruption: {maxAge: 1h}"), "3h", launch_one), &[Rule::MaxAge]);
    let dies = |fields| run_script(&cluster(fields).at("5m", "notReady: {}"), "2h", launch_one);
    assert_breaks(&dies(""), &[Rule::Repair]);
    assert_breaks(&dies("disruption: {repairAfter: Never}"), &[]);
}

#[test]
fn an_interruption_that_is_ignored_is_caught() {
    let run = run_script(&scenario().ending_at_rest().at("10m", "interrupt: {}"), "15m", async |client| {
        launch_as(&client, "one", spec_of(LaunchRequest { capacity_type: CapacityType::Spot, ..request("one") })).await;
    });
    assert!(breaks(&run, Rule::Interruption));
}
