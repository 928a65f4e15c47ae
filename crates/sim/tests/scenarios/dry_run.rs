//! Dry runs that last too long to be tested against a real control plane.

use std::sync::Arc;

use tenon_engine::{Monitor, Settings};

use crate::builder::{Builder, deployment, provisioner, scenario, types};

/// How many nodes a dry run says that it would launch in three hours.
fn launches(scenario: &Builder) -> Option<u32> {
    let monitor = Arc::<Monitor>::default();
    let outcome = scenario.simulation("3h").expect("a valid scenario").run_with(0, |client, settings, stop| {
        tenon_engine::run(
            client.clone(),
            client,
            Settings { dry_run: true, monitor: monitor.clone(), ..settings },
            stop,
        )
    });
    assert_eq!((outcome.instances.len(), outcome.events.len(), outcome.end.machines.len()), (0, 0, 0));
    let series = r#"tenon_dry_run_launches_total{capacity_type="on-demand"} "#;
    monitor.metrics().lines().find_map(|line| line.strip_prefix(series)?.parse().ok())
}

/// Three pods that take a node each.
fn web(limits: &str) -> Builder {
    let spec = format!("requirements: [{}], limits: {{{limits}}}", types("m5.large"));
    scenario().with(provisioner("general", &spec)).with(deployment("web", 3, "cpu=1"))
}

#[test]
fn a_launch_is_reported_once_however_long_its_pods_wait() {
    assert_eq!(["", "nodes: 10", "nodes: 2"].map(|limits| launches(&web(limits))), [3, 3, 2].map(Some));
}

#[test]
fn later_pods_add_only_their_own_nodes() {
    assert_eq!(launches(&web("").scale("10m", "web", 5)), Some(5));
}

#[test]
fn pods_that_stop_waiting_give_their_share_of_the_limits_back() {
    assert_eq!(launches(&web("nodes: 3").scale("10m", "web", 0).scale("20m", "web", 3)), Some(6));
}
