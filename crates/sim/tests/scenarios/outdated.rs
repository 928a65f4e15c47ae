//! A node that has expired or drifted takes no new pods, unless that would close the cluster.

use itertools::Itertools;
use tenon_model::{Taint, label};
use tenon_sim::State;

use crate::builder::{Builder, daemon_set, deployment, provisioner, scenario, types};
use crate::run::seconds;

fn general(fields: &str) -> String {
    provisioner("general", &format!("requirements: [{}], {fields}", types("m5.xlarge")))
}

fn cordoned(state: &State) -> usize {
    state.nodes.values().filter(|node| node.is_cordoned() && !node.is_held()).count()
}

/// Four nodes with room to spare, which all drift at 10m.
fn drifting(fields: &str) -> Builder {
    let cluster = scenario().with(general(fields)).with(deployment("web", 16, "cpu=900m"));
    cluster.scale("5m", "web", 9).at("10m", "newImage: {}")
}

#[test]
fn a_roll_moves_each_pod_once() {
    for seed in 0..3 {
        let run = drifting("disruption: {consolidateAfter: Never}").seed(seed).ending_at_rest().run("1h");
        assert_eq!((run.endings().len(), run.evictions.len()), (4, 9), "seed {seed}");
    }
}

#[test]
fn no_node_is_cordoned_for_an_image_that_never_boots_or_under_a_budget_of_zero() {
    let broken = drifting("disruption: {consolidateAfter: Never}").at("10m", "neverRegister: {}");
    for cluster in [broken, drifting("disruption: {budgets: [{nodes: '0'}]}")] {
        let run = cluster.scale("20m", "web", 14).run("1h");
        assert_eq!(run.series(cordoned).into_iter().map(|(_, count)| count).collect_vec(), [0]);
        assert_eq!(run.ready("web", "20m10s"), 14);
    }
}

#[test]
fn reverting_a_change_lifts_the_cordons_and_taints() {
    let cluster =
        scenario().with(general("")).with(deployment("web", 4, "cpu=3").pods_annotated("tenon.sh/do-not-disrupt"));
    let cluster = cluster.apply("5m", general("labels: {team: web}")).scale("6m", "web", 5);
    let run = cluster.apply("10m", general("")).run("12m");
    let outdated = run.end.nodes.values().filter(|node| node.taints.contains(&Taint::outdated()));
    assert_eq!(cordoned(&run.state("9m")), 4);
    assert!(outdated.map(|node| node.labels.contains_key("team")).eq([true]) && cordoned(&run.end) == 1);
}

#[test]
fn a_pod_for_which_no_node_can_be_launched_is_let_onto_a_cordoned_one() {
    let pinned = deployment("db", 1, "cpu=1").pods_annotated("tenon.sh/do-not-disrupt");
    let cluster = scenario().with(general("disruption: {maxAge: 1h}")).with(pinned).with(deployment("web", 0, "cpu=1"));
    let run = cluster.at("60m", "noCapacity: {}").scale("61m", "web", 1).run("70m");
    assert_eq!((cordoned(&run.state("60m")), run.ready("web", "62m"), run.ready("web", "64m")), (1, 0, 1));
}

#[test]
fn an_expired_node_goes_although_protected_jobs_overlap() {
    // Nodes that are slow to start must not let the next Job onto the expired one.
    for boot_time in ["40s", "4m"] {
        let job = deployment("build", 0, "cpu=500m").kind("Job").pods_annotated("tenon.sh/do-not-disrupt");
        let cluster = scenario().with(general("disruption: {maxAge: 2h}")).with(job);
        let cluster = cluster.at("0s", format!("bootTime: {{time: {boot_time}}}"));
        let run = cluster.at("0s", "runJob: {workload: build, runTime: 45m, every: 30m}").run("3h");
        let (ended, _) = run.instances[0].ended.unwrap();
        assert!(seconds(ended) < 170.0 * 60.0 && run.evictions.is_empty(), "{boot_time}");
    }
}

#[test]
fn a_surplus_replica_that_no_zone_can_take_holds_up_no_roll() {
    let term = "{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: db}}}";
    let apart = format!("affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}");
    let cluster = scenario().with(general("")).with(deployment("db", 4, "cpu=1").pod(apart));
    let run = cluster.at("10m", "newImage: {}").run("1h");
    assert_eq!((run.instances.len(), run.endings().len(), run.ready("db", "1h")), (6, 3, 3));
}

#[test]
fn a_node_that_a_pod_keeps_for_good_loses_its_cordon_after_a_day() {
    let db = deployment("db", 1, "cpu=1").pods_annotated(label::DO_NOT_DISRUPT);
    let run = scenario().with(general("disruption: {maxAge: 2h}")).with(db).run("25h");
    assert_eq!([cordoned(&run.state("23h")), cordoned(&run.end)], [1, 0]);
}

#[test]
fn a_daemon_set_that_fits_no_node_closes_none() {
    let cluster = scenario().with(general("")).with(deployment("web", 4, "cpu=1500m"));
    let run = cluster.apply("5m", daemon_set("agent", "cpu=30")).at("20m", "rollout: {workload: web}").run("40m");
    assert!(run.series(cordoned).iter().all(|&(_, nodes)| nodes == 0));
}
