//! Replacing nodes for their age.

use itertools::Itertools;
use tenon_model::{EventReason, Phase};

use crate::builder::{Builder, budget, deployment, provisioner, scenario, types};
use crate::run::Run;

const HOUR: f64 = 3600.0;

fn general(disruption: &str) -> String {
    provisioner("general", &format!("requirements: [{}], disruption: {{{disruption}}}", types("m5.large")))
}

/// Three nodes with one replica each, of which two must stay up.
fn three_nodes() -> Builder {
    scenario().with(general("")).with(deployment("web", 3, "cpu=1")).with(budget("web", "web", "minAvailable: 2"))
}

fn closest_endings(run: &Run) -> f64 {
    run.endings().into_iter().tuple_windows().map(|(early, late)| late - early).fold(f64::INFINITY, f64::min)
}

#[test]
fn nodes_that_are_21_hours_old_when_a_max_age_of_24_is_set_leave_apart_and_in_time() {
    let run = three_nodes().apply("21h", general("maxAge: 24h")).run("26h");
    let endings = run.endings();
    assert_eq!(endings.len(), 3);
    assert!(endings[0] > 21.0 * HOUR + 600.0 && endings[2] < 24.0 * HOUR, "{endings:?}");
    assert!(closest_endings(&run) >= 1800.0, "{endings:?}");
    assert_eq!(run.fewest_ready("web", "5m"), 2);
}

#[test]
fn expiry_times_are_stored_on_the_nodes_and_survive_a_restart() {
    let run =
        three_nodes().apply("1h", general("maxAge: 24h")).at("2h", "restart: {}").apply("4h", general("")).run("5h");
    let deadlines = |when| run.state(when).nodes.values().map(|node| node.expires_at).collect_vec();
    assert!(deadlines("90m").iter().all(Option::is_some) && deadlines("90m").iter().all_unique());
    assert_eq!(deadlines("3h"), deadlines("90m"));
    assert_eq!(deadlines("5h"), [None; 3]);
}

#[test]
fn nodes_that_are_overdue_already_leave_one_after_another() {
    let run = three_nodes().apply("10h", general("maxAge: 8h, budgets: [{nodes: 100%}]")).run("13h");
    assert_eq!(run.endings().len(), 3);
    assert!(closest_endings(&run) > 1500.0, "{:?}", run.endings());
}

#[test]
fn expiry_keeps_to_the_disruption_budget() {
    let frozen = general("maxAge: 1h, budgets: [{nodes: \"0\"}]");
    let run = three_nodes().apply("1m", frozen).apply("2h", general("maxAge: 1h")).run("2h20m");
    let leaving = run.series(|state| state.machines.values().filter(|it| it.status.phase > Phase::Running).count());
    assert!(leaving.iter().all(|&(at, count)| count <= usize::from(at.as_hours() >= 2)));
    assert_eq!(run.endings().len(), 3);
}

#[test]
fn a_pod_disruption_budget_overrides_the_max_age_and_an_event_says_so() {
    let run =
        three_nodes().apply("1m", general("maxAge: 1h")).apply("1m", budget("web", "web", "minAvailable: 3")).run("3h");
    assert!(run.evictions.is_empty() && run.instances.iter().take(3).all(|it| it.ended.is_none()));
    assert!(run.said(EventReason::DisruptionBlocked, "it expired at"));
}
