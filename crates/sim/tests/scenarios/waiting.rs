//! A node is given time to empty by itself before consolidation evicts its pods.

use tenon_model::EventReason;
use tenon_sim::State;

use crate::builder::{Builder, deployment, provisioner, scenario, types};

fn general(instance_types: &str, disruption: &str) -> String {
    provisioner("general", &format!("requirements: [{}], disruption: {{{disruption}}}", types(instance_types)))
}

fn tainted(state: &State) -> usize {
    state.nodes.values().filter(|node| node.removal_candidate_since().is_some()).count()
}

/// Two nodes, each left with one pod at 10m. Removing one saves $0.096 an hour, which is 1.2 times what it must.
fn half_empty(disruption: &str) -> Builder {
    scenario()
        .with(general("m5.large", &format!("minSavingPerPod: 0.08, {disruption}")))
        .with(deployment("filler", 2, "cpu=1200m"))
        .with(deployment("web", 2, "cpu=600m"))
        .scale("10m", "filler", 0)
}

#[test]
fn a_node_waits_for_less_time_the_more_its_removal_saves() {
    for (disruption, minutes) in [("waitToEmpty: 0s", 15.0), ("", 35.0), ("waitToEmpty: 1h", 60.0)] {
        let run = half_empty(disruption).run("90m");
        let evicted = run.evictions[0].0.as_secs_f64() / 60.0;
        assert!((minutes..minutes + 2.0).contains(&evicted), "{disruption}: {evicted}");
    }
}

#[test]
fn a_rollout_empties_a_waiting_node_with_no_eviction() {
    let run = half_empty("").at("20m", "rollout: {workload: web}").ending_at_rest().run("1h");
    assert!(run.said(EventReason::RemovalCandidate, "gets a PreferNoSchedule taint"));
    assert_eq!((tainted(&run.state("19m")), run.end.nodes.len(), run.evictions.len()), (1, 1, 0));
}

#[test]
fn a_waiting_node_takes_the_pods_that_fit_nowhere_else_and_loses_its_taint_in_time() {
    let run = half_empty("").scale("20m", "filler", 2).run("90m");
    assert_eq!((run.instances.len(), run.evictions.len(), run.pending(), tainted(&run.end)), (2, 0, 0, 0));
}

#[test]
fn a_budget_of_zero_or_turning_consolidation_off_removes_the_taint() {
    for disruption in ["budgets: [{nodes: '0'}]", "consolidateAfter: Never"] {
        let run = half_empty("").apply("20m", general("m5.large", disruption)).run("22m");
        assert_eq!([tainted(&run.state("19m")), tainted(&run.end)], [1, 0], "{disruption}");
    }
}

#[test]
fn a_recurring_job_does_not_keep_a_large_node() {
    for (run_time, every) in [("1m", "5m"), ("20s", "1m"), ("3m", "2m")] {
        let cluster = scenario().with(general("m5.large, m5.2xlarge", "")).with(deployment("big", 1, "cpu=6"));
        let cluster = cluster.with(deployment("web", 1, "cpu=1")).with(deployment("cron", 0, "cpu=50m").kind("Job"));
        let job = format!("runJob: {{workload: cron, runTime: {run_time}, every: {every}}}");
        let run = cluster.at("2m", job).scale("10m", "big", 0).run("2h");
        assert_eq!(run.dollars("2h"), 0.096, "{run_time} every {every}");
        assert!(run.evictions.iter().all(|(_, pod)| pod.shape.workload.key.name == "web"));
    }
}

#[test]
fn a_cordon_against_jobs_is_reported_and_is_lifted_for_pods_that_get_no_node() {
    let cluster = scenario().with(general("m5.large, m5.2xlarge", "")).with(deployment("big", 1, "cpu=6"));
    let cluster = cluster.with(deployment("web", 1, "cpu=1")).with(deployment("cron", 0, "cpu=50m").kind("Job"));
    let cluster = cluster.at("2m", "runJob: {workload: cron, runTime: 20m, every: 2m}").scale("10m", "big", 0);
    let run = cluster.at("35m", "noCapacity: {}").scale("42m", "web", 3).run("50m");
    assert!(run.said(EventReason::RemovalCandidate, "new Jobs keep starting on it"));
    assert_eq!([run.ready("web", "42m5s"), run.ready("web", "45m")], [1, 3]);
}
