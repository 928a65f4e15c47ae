//! Instances that the cloud interrupts, and nodes that fail.

use itertools::Itertools;
use tenon_model::{EventReason, fixture};
use tenon_sim::Call;

use crate::builder::{Builder, SPOT_TOO, budget, deployment, provisioner, scenario, types};
use crate::run::time;

/// Spot nodes with one replica each.
fn spot_nodes(count: u32) -> Builder {
    let requirements = format!("requirements: [{SPOT_TOO}, {}]", types("m5.large"));
    scenario().with(provisioner("general", &requirements)).with(deployment("web", count, "cpu=1"))
}

#[test]
fn a_spot_notice_is_recorded_then_deleted_and_the_drain_and_a_replacement_from_another_pool_start_at_once() {
    let run = spot_nodes(1).at("10m", "interrupt: {nodes: 1}").ending_at_rest().run("40m");
    let (evicted, acknowledged) = (run.times_of(Call::Evict)[0], run.times_of(Call::Acknowledge)[0]);
    let recorded = run.series(|state| state.machines.values().any(|machine| machine.status.disruption.is_some()))[1].0;
    assert!(recorded.as_secs_f64() < acknowledged && evicted < 602.0 && run.launches()[1] < 603.0);
    assert_eq!(run.launches().len(), 2);
    assert_ne!(run.instances[0].offering, run.instances[1].offering);
    assert!(run.said(EventReason::Interrupted, "spot interruption warning"));
}

#[test]
fn interruptions_wait_for_no_budget() {
    let run = spot_nodes(5).at("10m", "interrupt: {nodes: 3}").run("14m");
    assert_eq!((run.evictions.len(), run.ready("web", "11m30s"), run.launches().len()), (3, 5, 8));
}

#[test]
fn a_notice_that_leaves_time_gets_its_replacement_ready_first() {
    for kind in ["rebalance", "scheduledChange"] {
        let run = spot_nodes(1).at("10m", format!("{kind}: {{}}")).ending_at_rest().run("40m");
        assert!(run.launches()[1] < 603.0 && run.times_of(Call::Evict)[0] > 640.0, "{kind}");
        assert_eq!(run.endings().len(), 1, "{kind}");
    }
}

#[test]
fn an_instance_that_is_stopped_or_vanishes_is_replaced_and_cleaned_up() {
    for action in ["stop", "vanish"] {
        let run = spot_nodes(2).at("10m", format!("{action}: {{nodes: 1}}")).ending_at_rest().run("1h");
        assert_eq!((run.end.machines.len(), run.end.nodes.len(), run.ready("web", "1h")), (2, 2, 2), "{action}");
    }
}

#[test]
fn an_instance_that_ec2_has_forgotten_while_the_daemon_was_down_is_cleaned_up() {
    let run = spot_nodes(1).at("9m", "restart: {for: 2h}").at("10m", "vanish: {}").ending_at_rest().run("150m");
    assert!(run.said(EventReason::Terminated, "is gone, and tenon did not terminate it"));
}

#[test]
fn unreadable_and_foreign_messages_are_deleted_and_hold_up_nothing() {
    let run = spot_nodes(2).at("10m", "strayMessages: {}").at("10m", "interrupt: {nodes: 1}").run("20m");
    assert_eq!((run.evictions.len(), run.launches().len()), (1, 3));
    assert!(run.times_of(Call::Acknowledge).iter().filter(|&&at| at < 605.0).count() >= 4);
}

#[test]
fn a_notice_that_a_crash_interrupts_comes_again_and_is_acted_on_once() {
    for call in ["updateMachine", "acknowledge"] {
        let run = spot_nodes(1)
            .at("10m", format!("trip: {{fault: crashBefore, call: {call}}}"))
            .at("10m", "interrupt: {}")
            .run("20m");
        assert_eq!((run.evictions.len(), run.launches().len()), (1, 2), "{call}");
    }
}

#[test]
fn lists_that_lag_or_come_back_short_delete_nothing() {
    let run = spot_nodes(5).at("0s", "laggingReads: {delay: 5m}").at("10m", "partialReads: {for: 1h}").run("2h");
    assert_eq!((run.launches().len(), run.endings().len(), run.end.machines.len()), (5, 0, 5));
}

#[test]
fn a_node_that_stays_not_ready_is_replaced_and_one_that_comes_back_is_not() {
    let run = spot_nodes(4).at("10m", "notReady: {nodes: 1}").ending_at_rest().run("1h");
    assert!(run.said(EventReason::Disrupting, "NotReady for 10 minutes"));
    assert_eq!((run.endings().len(), run.ready("web", "1h")), (1, 4));

    assert!(spot_nodes(4).at("10m", "notReady: {nodes: 1, for: 3m}").run("1h").endings().is_empty());
}

#[test]
fn in_a_zone_outage_nothing_is_removed_and_scale_up_goes_on_elsewhere() {
    let run = spot_nodes(9).at("10m", "zoneOutage: {zone: us-east-1b, for: 1h}").scale("20m", "web", 12).run("69m");
    assert_eq!(run.zones("5m"), [3, 3, 3]);
    assert!(run.endings().is_empty() && run.said(EventReason::DisruptionBlocked, "so many nodes are NotReady"));
    let added = run.running(time("69m")).skip(9).map(|instance| instance.offering.zone.as_str()).collect_vec();
    assert!(!added.contains(&fixture::ZONES[1]), "{added:?}");
    assert_eq!(run.ready("web", "69m"), 12);
}

#[test]
fn when_most_nodes_fail_at_once_none_is_removed() {
    let run = spot_nodes(6).at("10m", "notReady: {nodes: 5, for: 1h}").run("69m");
    assert!(run.endings().is_empty());
}

#[test]
fn a_rebalance_recommendation_evicts_nothing_while_no_replacement_can_be_bought() {
    let run = spot_nodes(3).at("10m", "noCapacity: {}").at("10m", "rebalance: {}").run("1h");
    assert_eq!((run.evictions.len(), run.endings().len()), (0, 0));
}

#[test]
fn an_instance_that_ec2_stops_before_it_joins_backs_its_provisioner_off() {
    let run = spot_nodes(1).at("10s", "stop: {}").run("4m");
    assert!(run.said(EventReason::BackingOff, "before its node was Ready"));
    assert_eq!(run.launches().len(), 1);
}

#[test]
fn a_dead_node_that_comes_back_once_its_termination_is_asked_for_is_not_put_back_in_service() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1")).with(budget("web", "web", "maxUnavailable: 1"));
    let run = cluster.at("2m", "notReady: {for: 20m}").at("2m", "failTerminations: {for: 25m}").run("30m");
    assert!(run.endings().len() == 1 && !run.said(EventReason::DisruptionBlocked, "disruption cancelled"));
}
