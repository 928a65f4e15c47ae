//! Budgets for some reasons only, paces, and the grace period that ends a blocked drain.

use itertools::Itertools;
use tenon_model::EventReason;

use crate::builder::{Builder, budget, deployment, provisioner, scenario, types};

/// Four nodes with a pod each.
fn four_nodes(disruption: &str) -> Builder {
    let spec = format!("requirements: [{}], disruption: {{consolidateAfter: 1m, {disruption}}}", types("m5.large"));
    scenario().with(provisioner("general", &spec)).with(deployment("web", 4, "cpu=1500m"))
}

#[test]
fn a_budget_of_zero_for_drift_lets_empty_nodes_go() {
    let cluster = four_nodes("budgets: [{nodes: 2}, {nodes: 0, reasons: [Drifted]}]");
    let run = cluster.scale("5m", "web", 1).at("20m", "newImage: {}").run("1h");
    assert_eq!((run.instances.len(), run.end.nodes.len()), (4, 1));
    assert!(run.said(EventReason::DisruptionBlocked, "the disruption budget allows no node"));
}

#[test]
fn a_pace_holds_across_a_restart() {
    let run = four_nodes("budgets: [{nodes: 2, per: 1h}]").at("5m", "newImage: {}").at("30m", "restart: {}").run("90m");
    let starts = run.events_of(EventReason::Disrupting).into_iter().map(|(at, _)| at as u32).dedup().collect_vec();
    assert_eq!(run.endings().len(), 4);
    assert_eq!(run.endings().iter().filter(|&&at| at < 3600.0).count(), 2, "{starts:?}");
}

#[test]
fn only_a_grace_period_takes_a_roll_past_a_closed_pod_disruption_budget() {
    let run = |settings| {
        four_nodes(settings).with(budget("web", "web", "maxUnavailable: 0")).at("5m", "newImage: {}").run("1h")
    };
    assert!(run("").deletions.is_empty());
    let forced = run("terminationGracePeriod: 30m");
    let (at, _) = forced.deletions.iter().exactly_one().unwrap();
    assert!((35..45).contains(&at.as_mins()), "{at:#}");
}
