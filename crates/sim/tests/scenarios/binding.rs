//! Pods end up on the nodes that were bought for them.

use itertools::Itertools;
use tenon_model::Catalog;
use tenon_sim::{Call, State};

use crate::builder::{Builder, STORAGE, daemon_set, deployment, provisioner, scenario};
use crate::run::{Run, pods};

/// How many instances were launched after the first plan, for pods that it had room for.
fn extra_launches(run: &Run) -> usize {
    run.launches().into_iter().filter(|&at| at > 10.0).count()
}

fn held(state: &State) -> usize {
    state.nodes.values().filter(|node| node.is_held()).count()
}

/// Pods of many sizes, on nodes that come up in any order.
fn mixed(seating: bool, seed: u64) -> Builder {
    scenario()
        .seed(seed)
        .with(provisioner("general", &format!("seating: {seating}")))
        .with(deployment("a-small", 30, "cpu=250m memory=512Mi"))
        .with(deployment("b-medium", 12, "cpu=1 memory=2Gi"))
        .with(deployment("c-hungry", 6, "cpu=500m memory=12Gi"))
        .with(deployment("d-large", 6, "cpu=6 memory=8Gi"))
        .at("0s", "bootTime: {time: 30s, jitter: 20s}")
}

#[test]
fn pods_that_tenon_binds_need_no_extra_launches_where_pods_left_to_the_scheduler_do() {
    for seed in 0..3 {
        let [on, off] = [true, false].map(|seating| mixed(seating, seed).run("4m"));
        assert_eq!((on.pending(), off.pending()), (0, 0));
        assert!(extra_launches(&on) == 0 && !on.times_of(Call::Bind).is_empty());
        assert!(extra_launches(&off) > 0 && off.times_of(Call::Bind).is_empty());
        assert!(on.dollars("4m") < off.dollars("4m"));
    }
}

#[test]
fn spread_pods_wait_for_the_other_zones_nodes_and_keep_their_skew() {
    for seed in 0..5 {
        let cluster = scenario().seed(seed).with(deployment("web", 21, "cpu=500m").spread_over_zones());
        let run = cluster
            .with(deployment("lone", 4, "cpu=250m").one_per_node())
            .at("0s", "bootTime: {time: 30s, jitter: 40s}");
        let run = run.run("3m");
        let zone = |pod: &std::sync::Arc<tenon_model::Pod>| {
            &run.end.nodes[pod.node().unwrap()].labels[tenon_model::label::ZONE]
        };
        assert_eq!(pods(&run.end, "web").counts_by(zone).into_values().collect_vec(), [7, 7, 7]);
        assert_eq!((extra_launches(&run), run.pending(), held(&run.end)), (0, 0, 0));
    }
}

fn held_after_last_binding(run: &Run, seconds: f64) -> usize {
    let bound = run.times_of(Call::Bind).last().copied().unwrap();
    held(&run.state(&format!("{}ms", ((bound + seconds) * 1e3) as u64)))
}

#[test]
fn a_hold_outlasts_the_last_binding_so_that_the_scheduler_sees_the_pods_first() {
    let run = scenario().with(deployment("web", 3, "cpu=500m")).run("2m");
    assert_eq!([4.5, 5.5].map(|seconds| held_after_last_binding(&run, seconds)), [1, 0]);
}

#[test]
fn no_pod_is_bound_to_a_node_whose_hold_is_about_to_end() {
    let cluster = scenario().with(deployment("web", 3, "cpu=500m")).at("0s", "bootTime: {time: 30s, jitter: 0s}");
    let cluster = cluster.at("0s", "trip: {fault: crashBefore, call: bind}");
    for seconds in (40..62).step_by(2) {
        let run = cluster.clone().at("31500ms", format!("apiOutage: {{for: {seconds}s}}")).run("3m");
        assert_eq!(held_after_last_binding(&run, 4.5), 1, "after an outage of {seconds} s");
        assert_eq!((run.ready("web", "3m"), run.instances.len()), (3, 1));
    }
}

#[test]
fn a_hold_ends_a_minute_after_ready_at_the_latest() {
    // The node in one zone comes up too late for the pods of the others to be bound within their skew.
    let cluster =
        scenario().with(deployment("web", 9, "cpu=500m").spread_over_zones()).at("0s", "bootTime: {time: 1m}");
    let run = cluster.at("57s", "notReady: {nodes: 1, for: 4m}").run("7m");
    assert_eq!((held(&run.state("70s")), held(&run.state("123s"))), (3, 1));
    assert_eq!(run.pending(), 0);
}

#[test]
fn a_daemon_set_that_does_not_tolerate_the_hold_has_its_room_kept() {
    let run = scenario().with(daemon_set("agent", "cpu=600m")).with(deployment("web", 23, "cpu=500m")).run("2m");
    assert_eq!((run.ready("agent", "2m"), run.ready("web", "2m"), extra_launches(&run)), (run.end.nodes.len(), 23, 0));
}

#[test]
fn pods_are_bound_only_once_the_startup_taints_are_gone() {
    let general = provisioner("general", "startupTaints: [{key: example.com/cni, effect: NoSchedule}]");
    for tolerations in ["[{operator: Exists}]", "[{key: example.com/cni, operator: Exists}]"] {
        let cni = daemon_set("cni", "cpu=100m").pod(format!("tolerations: {tolerations}"));
        let run = scenario().with(&general).with(cni).with(deployment("web", 6, "cpu=1")).run("2m");
        assert_eq!(
            (run.ready("web", "45s"), run.ready("web", "55s"), extra_launches(&run)),
            (0, 6, 0),
            "{tolerations}"
        );
    }
}

fn with_gpus() -> Catalog {
    let mut catalog = tenon_api::built_in_catalog();
    catalog.instance_types.retain(|instance_type| ["g4dn.xlarge", "m5.large"].contains(&&*instance_type.name));
    catalog
}

#[test]
fn a_gpu_node_whose_device_plugin_is_still_starting_counts_as_having_its_gpus() {
    for tolerations in ["[{operator: Exists}]", "[{key: nvidia.com/gpu, operator: Exists}]"] {
        let plugin = daemon_set("nvidia-device-plugin", "cpu=50m").pod(format!("tolerations: {tolerations}"));
        let cluster =
            scenario().catalog(with_gpus()).with(plugin).with(deployment("train", 2, "cpu=1 nvidia.com/gpu=1"));
        let run = cluster.ending_at_rest().run("20m");
        assert_eq!(
            (run.ready("train", "55s"), run.ready("train", "65s"), run.instances.len()),
            (0, 2, 2),
            "{tolerations}"
        );
    }
}

#[test]
fn a_pod_with_an_unbound_volume_is_left_to_the_scheduler() {
    let run = scenario().with(STORAGE).with(deployment("db", 2, "cpu=1500m").with_volume()).run("2m");
    assert_eq!((run.ready("db", "50s"), run.times_of(Call::Bind).len(), extra_launches(&run)), (2, 0, 0));
}

#[test]
fn a_daemon_that_restarts_during_a_hold_binds_the_same_plan_and_lifts_the_hold() {
    for restart in ["restart: {for: 20s}", "trip: {fault: crashAfter, call: bind, skip: 3}"] {
        let run = mixed(true, 0).at("35s", restart).run("2m");
        assert_eq!((run.pending(), extra_launches(&run), held(&run.end)), (0, 0, 0), "{restart}");
    }
}

#[test]
fn a_hold_ends_at_once_if_its_pods_are_gone() {
    let run = scenario().with(deployment("web", 3, "cpu=1")).scale("20s", "web", 0).run("45s");
    assert_eq!((held(&run.state("40s")), held(&run.end)), (run.instances.len(), 0));
}
