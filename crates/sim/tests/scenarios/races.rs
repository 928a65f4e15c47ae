//! What drawn faults have found, each cut down to its cause.

use std::sync::Arc;

use tenon_api::Manifests;
use tenon_model::EventReason;
use tenon_sim::{Call, Simulation};

use crate::builder::{Builder, Workload, budget, daemon_set, deployment, node, provisioner, scenario, types};

/// A pod that the hold does not keep off a new node.
fn intruder() -> Workload {
    deployment("intruder", 1, "cpu=100m").pod("tolerations: [{key: tenon.sh/held, operator: Exists}]")
}

#[test]
fn a_daemon_whose_clock_is_ahead_still_lets_pods_finish() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1")).at("2m", "restart: {clockAhead: 2m}");
    let run = cluster.at("3m", "deleteNode: {}").at("3m", "trip: {fault: stall, call: evict}").run("6m");
    assert_eq!((run.evictions.len(), run.endings().len()), (1, 1));
}

#[test]
fn a_daemon_whose_clock_is_ahead_does_not_take_a_new_node_for_one_that_the_hold_keeps_from_starting() {
    let cluster = scenario().with(daemon_set("agent", "cpu=100m")).with(deployment("web", 0, "cpu=1"));
    let run = cluster.at("10s", "restart: {clockAhead: 2m}").scale("1m", "web", 1).run("3m");
    assert_eq!(run.times_of(Call::Bind).len(), 1);
}

#[test]
fn a_node_that_looks_empty_through_a_lagging_watch_is_not_terminated_under_its_pods() {
    let general = provisioner("general", "disruption: {consolidateAfter: 30s}");
    let cluster = scenario().with(general).with(deployment("web", 1, "cpu=1")).scale("2m", "web", 0);
    let run = cluster.at("130s", "watchLag: {of: pods, delay: 3m, for: 1m}").scale("131s", "web", 1).run("10m");
    assert_eq!((run.ready("web", "5m"), run.evictions.len(), run.ready("web", "10m")), (1, 1, 1));
}

#[test]
fn a_node_that_is_adopted_while_its_provisioner_is_invalid_has_not_drifted() {
    let cluster = scenario().with(provisioner("general", "")).with(deployment("web", 1, "cpu=1"));
    let cluster = cluster.at("2m", "invalidate: {provisioner: general}").at("2m", "loseMachine: {}");
    let run = cluster.apply("8m", provisioner("general", "")).run("15m");
    assert_eq!((run.state("7m").machines.len(), run.instances.len(), run.evictions.len()), (1, 1, 0));
}

#[test]
fn consolidation_does_not_circle_on_room_that_a_deployment_takes_before_a_stateful_set_can() {
    let fields = format!("disruption: {{consolidateAfter: 30s}}, requirements: [{}]", types("m5.large"));
    let cluster = scenario().with(provisioner("general", &fields)).with(deployment("web", 2, "cpu=250m memory=1Gi"));
    let cluster = cluster.with(deployment("api", 4, "cpu=250m memory=3Gi").kind("StatefulSet"));
    let run = cluster.scale("2m", "api", 5).ending_at_rest().run("25m");
    assert!(run.evictions.len() <= 3);
}

#[test]
fn consolidation_does_not_count_on_spare_room_that_a_pod_with_a_seat_would_take_first() {
    let filler = deployment("filler", 1, "cpu=2800m").pod("nodeSelector: {kubernetes.io/hostname: spare}");
    let cluster = scenario().with(deployment("busy", 1, "cpu=1").kind("StatefulSet"));
    let cluster = cluster.with(deployment("hungry", 1, "cpu=500m memory=5Gi").kind("StatefulSet"));
    let run = cluster.apply("1m", node("spare", "us-east-1a")).apply("1m", filler).run("10m");
    assert_eq!((run.instances.len(), run.evictions.len(), run.pending()), (1, 0, 0));
}

/// These take a history to set up, so they are files. Each says at its top what went round.
#[test]
fn clusters_that_went_in_circles_come_to_rest() {
    let catalog = Arc::new(tenon_api::built_in_catalog());
    for (name, text) in [
        ("new-zone", include_str!("circles/new-zone.yaml")),
        ("several-surging", include_str!("circles/several-surging.yaml")),
        ("small-replacement", include_str!("circles/small-replacement.yaml")),
        ("unheld-replacement", include_str!("circles/unheld-replacement.yaml")),
    ] {
        let simulation = Simulation::new(Manifests::parse(name, text).unwrap(), catalog.clone()).unwrap();
        for seed in 0..3 {
            assert_eq!(simulation.run(seed).violations, [], "{name}, seed {seed}");
        }
    }
}

#[test]
fn a_node_does_not_set_out_for_room_that_its_drain_would_let_a_pending_pod_take() {
    let zone = "{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a]}";
    let general = provisioner("general", &format!("limits: {{nodes: 1}}, requirements: [{zone}]"));
    let filler = deployment("filler", 1, "cpu=4").pod("nodeSelector: {kubernetes.io/hostname: full}");
    let cluster = scenario().with(general).with(node("full", "us-east-1b")).with(filler);
    let cluster = cluster.with(deployment("web", 0, "cpu=3").spread_over_zones()).scale("10s", "web", 2);
    let run = cluster.apply("2m", node("spare", "us-east-1a")).at("3m", "newImage: {}").run("10m");
    assert!(
        run.events_of(EventReason::Disrupting).is_empty() && run.said(EventReason::DisruptionBlocked, "nowhere to go")
    );
}

#[test]
fn nodes_that_have_room_only_one_at_a_time_do_not_turn_back_together_for_ever() {
    let general = |names| {
        let zone = "{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a]}";
        let disruption = "{consolidateAfter: Never, budgets: []}";
        let requirements = format!("[{zone}, {}]", types(names));
        provisioner("general", &format!("limits: {{nodes: 3}}, disruption: {disruption}, requirements: {requirements}"))
    };
    let cluster = scenario().with(general("c5.large, r5.large")).with(deployment("db", 1, "cpu=1 memory=12Gi"));
    let cluster = cluster.with(deployment("web", 2, "cpu=1500m").spread_over_zones());
    let cluster = cluster.apply("1m", node("b", "us-east-1b")).apply("1m", node("c", "us-east-1c"));
    let run = cluster.scale("70s", "web", 4).apply("2m", general("r5.large")).run("20m");
    assert!(run.said(EventReason::DisruptionBlocked, "no room came") && run.endings().len() == 2);
}

#[test]
fn an_instance_that_is_silent_and_hidden_at_once_keeps_its_machine_and_its_node() {
    let cluster = scenario().with(deployment("web", 2, "cpu=1").one_per_node());
    let run = cluster.at("15m", "notReady: {for: 8m}").at("15m", "partialReads: {for: 10m}").run("24m");
    assert_eq!((run.endings().len(), run.ready("web", "24m")), (0, 2));
}

#[test]
fn a_hidden_instance_that_never_joined_is_terminated_before_its_machine_goes() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1")).at("0s", "neverRegister: {instances: 1}");
    let run = cluster.at("1m", "partialReads: {}").at("1m", "failTerminations: {for: 19m}").run("25m");
    assert!(matches!(run.endings()[..], [at] if at >= 1200.0));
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
fn a_leader_takes_over_a_turn_only_once_it_has_seen_the_pods_that_were_bound() {
    let cluster = one_pod_a_zone().scale("0s", "web", 3).at("0s", "neverRegister: {instances: 1}");
    let run = cluster.at("10s", "splitBrain: {}").at("30s", "watchLag: {of: pods, delay: 1m, for: 1m}").run("3m");
    assert_eq!(run.ready("web", "3m"), 2);
}

#[test]
fn an_instance_whose_machine_could_not_be_stored_keeps_its_share_of_the_limits() {
    let zone = "{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a]}";
    let general = provisioner("general", &format!("limits: {{nodes: 2}}, requirements: [{zone}]"));
    let cluster = scenario().with(general).with(deployment("web", 2, "cpu=1").one_per_node());
    let run = cluster.at("0s", "trip: {fault: hang, call: createMachine}").run("8m");
    assert_eq!((run.instances.len(), run.ready("web", "8m")), (2, 2));
}

#[test]
fn two_leaders_do_not_overwrite_each_others_status_without_pause() {
    let cluster = scenario().with(deployment("web", 0, "cpu=1")).at("1m", "splitBrain: {}");
    let run = cluster.at("90s", "noCapacity: {instanceType: c5.large}").scale("2m", "web", 1).run("4m");
    assert!(run.times_of(Call::UpdateProvisioner).len() < 200);
}

#[test]
fn a_clock_that_jumps_ahead_during_a_drain_cuts_no_grace_period_short() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1")).apply("2m", node("spare", "us-east-1a"));
    let run = cluster.at("3m", "deleteMachine: {}").at("181s", "clockJump: {ahead: 2m}").run("5m");
    assert!(matches!(run.endings()[..], [at] if at > 183.0));
}

#[test]
fn a_ready_node_is_not_given_up_for_an_outage_that_kept_its_labels_from_it() {
    let cluster =
        scenario().with(provisioner("general", "registrationTimeout: 5m")).with(deployment("web", 1, "cpu=1"));
    let run = cluster.at("0s", "trip: {fault: stall, call: patchNode}").at("38s", "apiOutage: {for: 6m}").run("9m");
    assert_eq!((run.endings().len(), run.ready("web", "8m")), (0, 1));
}

#[test]
fn a_surging_pods_successor_gets_room_in_a_zone_that_their_spread_allows() {
    let zones = "{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a, us-east-1b]}";
    let web = deployment("web", 1, "cpu=5").spread_over_zones().annotated("tenon.sh/surge-before-evict");
    let cluster = scenario().with(provisioner("general", &format!("requirements: [{zones}]"))).with(web);
    let cluster = ["b", "c", "d"].iter().fold(cluster, |cluster, name| cluster.with(node(name, "us-east-1b")));
    let run = cluster.at("2m", "newImage: {}").run("10m");
    assert_eq!((run.launches().len(), run.endings().len(), run.fewest_ready("web", "2m")), (2, 1, 1));
}

#[test]
fn a_node_that_comes_up_while_its_termination_waits_is_drained_first() {
    let cluster = scenario()
        .with(provisioner("general", "seating: false, registrationTimeout: 2m"))
        .with(deployment("web", 1, "cpu=1"));
    let cluster =
        cluster.at("0s", "bootTime: {time: 4m, jitter: 0s, for: 10s}").at("0s", "failTerminations: {for: 8m}");
    let run = cluster.apply("200s", intruder()).at("200s", "trip: {fault: stall, call: patchNode}").run("12m");
    assert_eq!((run.evictions.len(), run.endings().len()), (1, 1));
}

#[test]
fn a_second_leader_with_a_lagging_watch_reopens_no_node_that_the_first_drains() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1")).at("1m", "splitBrain: {}");
    let run = cluster.at("2m", "watchLag: {of: machines, delay: 2m}").at("3m", "scheduledChange: {}").run("10m");
    assert!(run.times_of(Call::PatchNode).len() < 20 && run.endings().len() == 1);
}

#[test]
fn a_second_leader_with_a_lagging_watch_closes_no_node_that_stays_after_all() {
    let budgets = |nodes| provisioner("general", &format!("disruption: {{budgets: [{{nodes: '{nodes}'}}]}}"));
    let cluster = scenario().with(budgets(1)).with(deployment("web", 1, "cpu=1")).at("5s", "standby: {}");
    let cluster = cluster.apply("1m", node("spare", "us-east-1a")).at("1m", "newImage: {}");
    let cluster =
        cluster.at("1m", "trip: {fault: stall, call: patchNode}").at("305s", "watchLag: {of: machines, delay: 2m}");
    let run = cluster.apply("306s", budgets(0)).apply("310s", budgets(1)).at("312s", "splitBrain: {}").run("8m");
    assert!(run.said(EventReason::DisruptionBlocked, "stays after all") && run.times_of(Call::PatchNode).len() < 20);
}

#[test]
fn a_second_leader_with_a_lagging_watch_adopts_nothing_that_the_first_has_recorded() {
    let cluster = scenario().with(deployment("web", 0, "cpu=1")).at("1m", "splitBrain: {}");
    let run = cluster.at("1m", "watchLag: {of: machines, delay: 5m}").scale("2m", "web", 1).run("6m");
    assert!(run.events_of(EventReason::LeakFound).is_empty() && !run.times_of(Call::MachineVersions).is_empty());
}

#[test]
fn a_node_that_leaves_before_it_has_arrived_is_not_terminated_under_pods_that_a_watch_has_missed() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1")).at("10s", "apiOutage: {for: 40s}");
    let cluster = cluster.at("20s", "deleteMachine: {}").at("20s", "trip: {fault: stall, call: patchNode}");
    let run = cluster.at("51s", "watchLag: {of: pods, delay: 3m, for: 1m}").apply("55s", intruder()).run("6m");
    assert_eq!((run.evictions.len(), run.endings().len()), (1, 1));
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
fn a_second_leader_with_a_lagging_watch_takes_no_further_node_of_a_deleted_provisioner() {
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

#[test]
fn a_dead_node_that_comes_back_once_its_termination_is_asked_for_is_not_put_back_in_service() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1")).with(budget("web", "web", "maxUnavailable: 1"));
    let run = cluster.at("2m", "notReady: {for: 20m}").at("2m", "failTerminations: {for: 25m}").run("30m");
    assert!(run.endings().len() == 1 && !run.said(EventReason::DisruptionBlocked, "stays after all"));
}
