//! The settings that Karpenter's users bring along.

use itertools::Itertools;
use tenon_model::label;

use crate::builder::{daemon_set, deployment, provisioner, scenario, types};

fn fixed(replicas: u32) -> String {
    provisioner("fixed", &format!("replicas: {replicas}, requirements: [{}]", types("m5.large")))
}

#[test]
fn a_roll_ends_at_the_replicas_though_pods_are_pending() {
    let run = scenario().with(fixed(3)).with(deployment("web", 6, "cpu=1500m")).at("10m", "newImage: {}").run("90m");
    assert_eq!((run.instances.len(), run.end.nodes.len(), run.pending()), (6, 3, 3));
}

#[test]
fn fewer_replicas_remove_nodes_whose_pods_have_nowhere_to_go() {
    let run = scenario().with(fixed(3)).with(deployment("web", 3, "cpu=1500m")).apply("10m", fixed(1)).run("40m");
    assert_eq!((run.instances.len(), run.end.nodes.len(), run.pending()), (3, 1, 2));
}

#[test]
fn replicas_are_kept_through_a_roll_and_follow_the_setting_but_not_the_pods() {
    let cluster = scenario().with(fixed(3)).with(deployment("web", 1, "cpu=1")).at("20m", "newImage: {}");
    let run = cluster.scale("50m", "web", 9).scale("55m", "web", 1).apply("1h", fixed(1)).ending_at_rest().run("2h");
    assert_eq!(run.zones("15m"), [1, 1, 1]);
    assert_eq!(["45m", "54m", "2h"].map(|when| run.offerings(when).len()), [3, 3, 1]);
    assert_eq!((run.instances.len(), run.pending()), (6, 0));
}

#[test]
fn a_label_that_only_has_to_exist_gets_the_value_that_the_pods_select() {
    let tenant = |name| deployment(name, 1, "cpu=100m").pod(format!("nodeSelector: {{tenant: {name}}}"));
    let cluster = scenario().with(provisioner("general", "requirements: [{key: tenant, operator: Exists}]"));
    let run = cluster.with(tenant("red")).apply("2m", tenant("blue")).at("5m", "newImage: {}").run("30m");
    let values = run.end.nodes.values().map(|node| node.labels["tenant"].as_str()).sorted().collect_vec();
    assert_eq!((values, run.instances.len(), run.pending()), (vec!["blue", "red"], 4, 0));
}

#[test]
fn min_values_widens_a_launch_beyond_the_usual_prices() {
    let offered = |spec| {
        let run = scenario().with(provisioner("general", spec)).with(deployment("web", 1, "cpu=1")).run("10s");
        run.instances[0].request.overrides.iter().map(|it| &it.instance_type).unique().count()
    };
    assert_eq!(["", "minValues: {node.kubernetes.io/instance-type: 5}"].map(offered), [2, 5]);
}

#[test]
fn an_overlays_price_changes_what_is_bought() {
    let spec = format!("overlays: [{{requirements: [{}], priceFactor: 0.5}}]", types("r5.large"));
    let run = scenario().with(provisioner("general", &spec)).with(deployment("web", 1, "cpu=1")).run("10s");
    assert_eq!(run.instances[0].offering.instance_type, "r5.large");
}

#[test]
fn a_daemon_set_that_selects_initialized_nodes_runs_and_annotations_protect() {
    let agent = daemon_set("agent", "cpu=500m").pod("nodeSelector: {karpenter.sh/initialized: 'true'}");
    let cluster = scenario().with(provisioner("general", "annotations: {karpenter.sh/do-not-disrupt: 'true'}"));
    let run = cluster.with(agent).with(deployment("web", 1, "cpu=1800m")).scale("3m", "web", 0).run("20m");
    assert_eq!((run.ready("web", "2m"), run.ready("agent", "2m"), run.end.nodes.len()), (1, 1, 1));
    let is_early = |node: &tenon_model::Node| !node.ready && node.labels.contains_key(label::INITIALIZED);
    assert!(run.series(|state| state.nodes.values().any(|node| is_early(node))).iter().all(|(_, early)| !early));
}
