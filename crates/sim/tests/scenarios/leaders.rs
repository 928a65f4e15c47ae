//! Leader election, and safety while two daemons both act as the leader.

use tenon_model::EventReason;
use tenon_sim::Call;

use crate::builder::{Builder, budget, deployment, node, provisioner, scenario, types};

#[test]
fn a_standby_does_nothing_until_the_leader_dies_and_then_takes_over_within_twenty_seconds() {
    let cluster = scenario().with(deployment("web", 1, "cpu=7")).at("0s", "standby: {}");
    let run = cluster.at("5m", "restart: {for: 1h}").scale("5m", "web", 2).run("7m");
    assert!(matches!(run.launches()[..], [_, second] if (305.0..320.0).contains(&second)), "{:?}", run.launches());
}

#[test]
fn two_leaders_overshoot_no_limit() {
    for seed in 0..10 {
        let cluster = scenario()
            .seed(seed)
            .with(provisioner("general", "limits: {nodes: 5}"))
            .with(deployment("web", 0, "cpu=7"));
        let run = cluster.at("0s", "splitBrain: {}").scale("1m", "web", 4).scale("62s", "web", 9).run("10m");
        assert_eq!(run.ready("web", "10m"), 5);
    }
}

#[test]
fn two_leaders_do_not_both_fill_one_node() {
    let cluster = scenario().with(deployment("web", 0, "cpu=1500m").spread_over_zones());
    let cluster = cluster.at("1m", "splitBrain: {}").at("1m", "noCapacity: {zone: us-east-1b, for: 1m}");
    for seed in 0..8 {
        assert_eq!(cluster.clone().scale("2m", "web", 7).seed(seed).run("5m").ready("web", "5m"), 7);
    }
}

/// Three nodes in three zones, each with room for one pod.
fn one_pod_a_zone() -> Builder {
    let general = provisioner("general", &format!("requirements: [{}]", types("c5.large")));
    scenario().with(general).with(deployment("web", 0, "cpu=1500m").spread_over_zones())
}

#[test]
fn a_second_leader_whose_clock_is_ahead_lifts_no_hold_while_the_first_binds() {
    let cluster = one_pod_a_zone().at("10s", "restart: {clockBehind: 1m}").at("30s", "splitBrain: {}");
    let run = cluster.at("2m", "bootTime: {time: 90s}").scale("2m", "web", 3).run("5m");
    assert_eq!((run.ready("web", "5m"), run.times_of(Call::Bind).len()), (3, 3));
}

#[test]
fn a_leader_takes_over_the_binding_of_a_node_only_once_it_has_seen_the_pods_that_were_bound() {
    let cluster = one_pod_a_zone().scale("0s", "web", 3).at("0s", "neverRegister: {instances: 1}");
    let run = cluster.at("10s", "splitBrain: {}").at("30s", "watchLag: {of: pods, delay: 1m, for: 1m}").run("3m");
    assert_eq!(run.ready("web", "3m"), 2);
}

#[test]
fn two_leaders_do_not_overwrite_each_others_status_in_a_loop() {
    let cluster = scenario().with(deployment("web", 0, "cpu=1")).at("1m", "splitBrain: {}");
    let run = cluster.at("90s", "noCapacity: {instanceType: c5.large}").scale("2m", "web", 1).run("4m");
    assert!(run.times_of(Call::UpdateProvisioner).len() < 200);
}

#[test]
fn a_second_leader_with_a_lagging_watch_untaints_no_node_that_the_first_drains() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1")).at("1m", "splitBrain: {}");
    let run = cluster.at("2m", "watchLag: {of: machines, delay: 2m}").at("3m", "scheduledChange: {}").run("10m");
    assert!(run.times_of(Call::PatchNode).len() < 20 && run.endings().len() == 1);
}

#[test]
fn a_second_leader_with_a_lagging_watch_taints_no_node_whose_disruption_was_cancelled() {
    let budgets = |nodes| provisioner("general", &format!("disruption: {{budgets: [{{nodes: '{nodes}'}}]}}"));
    let cluster = scenario().with(budgets(1)).with(deployment("web", 1, "cpu=1")).at("5s", "standby: {}");
    let cluster = cluster.apply("1m", node("spare", "us-east-1a")).at("1m", "newImage: {}");
    let cluster =
        cluster.at("1m", "trip: {fault: stall, call: patchNode}").at("305s", "watchLag: {of: machines, delay: 2m}");
    let run = cluster.apply("306s", budgets(0)).apply("310s", budgets(1)).at("312s", "splitBrain: {}").run("8m");
    assert!(
        run.said(EventReason::DisruptionBlocked, "disruption cancelled") && run.times_of(Call::PatchNode).len() < 20
    );
}

#[test]
fn a_second_leader_with_a_lagging_watch_adopts_nothing_that_the_first_has_recorded() {
    let cluster = scenario().with(deployment("web", 0, "cpu=1")).at("1m", "splitBrain: {}");
    let run = cluster.at("1m", "watchLag: {of: machines, delay: 5m}").scale("2m", "web", 1).run("6m");
    assert!(run.events_of(EventReason::LeakFound).is_empty() && !run.times_of(Call::MachineVersions).is_empty());
}

#[test]
fn two_leaders_keep_to_the_budget_of_a_deleted_provisioner() {
    let cluster = scenario().with(provisioner("old", "weight: 1")).with(provisioner("new", ""));
    let cluster =
        cluster.with(deployment("web", 1, "cpu=1").one_per_node()).scale("20s", "web", 2).scale("40s", "web", 3);
    let cluster = cluster.at("90s", "restart: {clockAhead: 2m}").at("100s", "splitBrain: {}");
    for seed in 0..6 {
        let run = cluster.clone().at("130s", "delete: {kind: Provisioner, name: old}").seed(seed).run("10m");
        assert!(run.end.machines.values().all(|machine| machine.provisioner() == "new"));
    }
}

#[test]
fn a_second_leader_with_a_lagging_watch_disrupts_no_further_node_of_a_deleted_provisioner() {
    let cluster = scenario().with(provisioner("old", "weight: 1")).with(provisioner("new", ""));
    let cluster = cluster.with(deployment("a", 1, "cpu=1500m")).with(deployment("b", 0, "cpu=1500m"));
    let cluster = cluster.scale("20s", "b", 1).at("80s", "standby: {}");
    let cluster = cluster.at("90s", "watchLag: {of: machines, delay: 2m, for: 1m}");
    let cluster = cluster.at("100s", "delete: {kind: Provisioner, name: old}").at("120s", "splitBrain: {}");
    // The first leader has to pass over the node that the second will pick, whichever of the two that is.
    for pinned in ["a", "b"] {
        let cluster = cluster.clone().with(budget("pin", pinned, "maxUnavailable: 0"));
        let run = cluster.apply("115s", budget("pin", pinned, "maxUnavailable: 1")).run("10m");
        assert!(run.end.machines.values().all(|machine| machine.provisioner() == "new"));
    }
}
