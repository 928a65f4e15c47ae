//! Rules between a pod and its node, and what pools allow.

use std::sync::Arc;

use serde_json::json;
use tenon_model::fixture::{self, ZONES, pod};
use tenon_model::{Host, HostPort, Obstacle, PodSpec, Pool, Shortage, Toleration, Weighted, label};
use tenon_solver::{Effort, Problem, fallbacks, lower_bound};

use crate::problem::TestProblem;
use crate::setup::{cluster, host, only, pool, selecting, spread};

#[test]
fn each_kind_of_pod_gets_the_family_that_suits_it() {
    assert_eq!(cluster([(pod("web", "cpu=900m memory=1Gi"), 2)]).solved().types(), ["c5.large"]);
    assert_eq!(cluster([(pod("db", "cpu=900m memory=7Gi"), 2)]).solved().types(), ["r5.large"]);
}

#[test]
fn open_hosts_are_filled_before_anything_is_bought() {
    let hosts = vec![Host { closed: true, ..host("leaving", ZONES[0]) }, host("old", ZONES[0])];
    let solved = TestProblem { hosts, ..cluster([(pod("web", "cpu=1"), 5)]) }.solved();
    assert_eq!((solved.on_hosts(), solved.plan.placed[0].host, solved.types()), (4, 1, vec!["c5.large"]));
}

#[test]
fn large_pods_get_the_large_gaps() {
    let mut small = host("small", ZONES[0]);
    small.add(&pod("resident", "cpu=3").into(), 1);
    let demand = cluster([(pod("little", "cpu=1"), 1), (pod("big", "cpu=4"), 1)]);
    let solved = TestProblem { hosts: vec![host("large", ZONES[0]), small], pools: Vec::new(), ..demand }.solved();
    assert_eq!(solved.waiting(), 0);
}

#[test]
fn a_daemon_set_takes_room_only_where_it_runs() {
    let agent = PodSpec { node_selector: selecting(label::INSTANCE_TYPE, "c5.large"), ..pod("agent", "cpu=1") };
    let solved = TestProblem { daemons: vec![agent.into()], ..cluster([(pod("web", "cpu=1500m"), 1)]) }.solved();
    assert_eq!(solved.types(), ["m5.large"]);
}

#[test]
fn a_host_port_is_held_once_on_a_node_and_by_daemon_sets_too() {
    let host_ports = vec![HostPort { port: 80, protocol: "TCP".into(), address: None }];
    let web = cluster([(PodSpec { host_ports: host_ports.clone(), ..pod("web", "cpu=100m") }, 3)]);
    assert_eq!(web.clone().solved().per_node("web"), [1, 1, 1]);
    let solved = TestProblem { daemons: vec![PodSpec { host_ports, ..pod("proxy", "") }.into()], ..web }.solved();
    assert_eq!(
        solved.reason(),
        "needs host port 80, which a DaemonSet uses on the nodes of Provisioner general; change the port"
    );
}

#[test]
fn a_volume_keeps_its_pod_in_its_zone() {
    let mut db = pod("db", "cpu=1");
    db.volumes.topology.push(selecting("topology.ebs.csi.aws.com/zone", ZONES[2]));
    assert_eq!(cluster([(db, 1)]).solved().per_zone("db"), [0, 0, 1]);
}

#[test]
fn a_pool_at_its_limit_still_names_the_taint_or_every_zone_that_it_has() {
    let taints = json!([{"key": "dedicated", "effect": "NoSchedule"}]);
    let reason = |zone| {
        let pools = vec![pool("general", json!({"taints": taints, "limits": {"cpu": "1"}}))];
        let web = PodSpec { node_selector: selecting(label::ZONE, zone), ..pod("web", "cpu=1") };
        TestProblem { pools, ..cluster([(web, 1)]) }.solved().reason()
    };
    assert!(reason("us-east-1c").starts_with("does not tolerate the taint"), "{}", reason("us-east-1c"));
    assert!(["us-east-1a", "us-east-1b", "us-east-1c"].iter().all(|zone| reason("elsewhere").contains(zone)));
}

#[test]
fn taints_need_a_toleration_and_startup_taints_do_not() {
    let taints = json!([{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}]);
    let tolerant = PodSpec { tolerations: vec![Toleration::default()], ..pod("batch", "cpu=1") };
    let demand = cluster([(pod("web", "cpu=1"), 1), (tolerant, 1)]);
    let tainted = TestProblem { pools: vec![pool("general", json!({"taints": taints}))], ..demand.clone() }.solved();
    assert!(
        tainted.reason().starts_with("does not tolerate the taint dedicated=batch:NoSchedule of Provisioner general")
    );
    let starting = TestProblem { pools: vec![pool("general", json!({"startupTaints": taints}))], ..demand }.solved();
    assert_eq!(starting.waiting(), 0);
}

#[test]
fn a_reason_names_the_rule_the_value_and_the_fix() {
    let reason = |pod| cluster([(pod, 1)]).solved().reason();
    assert_eq!(
        reason(pod("web", "ephemeral-storage=30Gi")),
        "needs 30 GiB of ephemeral-storage; Provisioner general offers at most 17 GiB (see aws.volumeSize)"
    );
    assert_eq!(
        reason(pod("web", "nvidia.com/gpu=1")),
        "needs 1 nvidia.com/gpu; Provisioner general offers none (see spec.requirements and spec.resources)"
    );
    assert_eq!(
        reason(PodSpec { node_selector: selecting(label::ARCH, "arm64"), ..pod("web", "") }),
        "needs a node that matches kubernetes.io/arch=arm64; \
         Provisioner general offers only amd64 (see spec.requirements)"
    );
    assert_eq!(
        reason(PodSpec { obstacle: Some(Obstacle::Unmodelled("resource claims".into())), ..pod("web", "") }),
        "uses resource claims, which tenon does not model"
    );
}

#[test]
fn the_pool_of_higher_weight_is_used_up_to_its_limit_whatever_it_costs() {
    let requirements = only(label::INSTANCE_TYPE, &["r5.large"]);
    let reserved = pool("reserved", json!({"requirements": requirements, "weight": 10, "limits": {"cpu": "4"}}));
    let pools = vec![pool("general", json!({})), reserved];
    let solved = TestProblem { pools, ..cluster([(pod("web", "cpu=1500m"), 3)]) }.solved();
    assert_eq!(solved.types(), ["c5.large", "r5.large", "r5.large"]);
}

#[test]
fn a_limit_on_the_node_count_leads_to_large_nodes() {
    let pools = vec![pool("general", json!({"limits": {"nodes": "2"}}))];
    let solved = TestProblem { pools, ..cluster([(pod("web", "cpu=1900m"), 10)]) }.solved();
    assert_eq!((solved.types(), solved.waiting()), (vec!["c5.2xlarge"; 2], 2));
    assert_eq!(
        solved.reason(),
        "needs a new node, which would take Provisioner general over its limit of 2 nodes (see spec.limits)"
    );
}

#[test]
fn the_higher_priority_goes_first_at_a_limit() {
    let urgent = PodSpec { priority: 10, ..pod("urgent", "cpu=1200m memory=9Gi") };
    let pools = vec![pool("general", json!({"limits": {"cpu": "8"}}))];
    let solved = TestProblem { pools, ..cluster([(pod("batch", "cpu=1900m"), 8), (urgent, 4)]) }.solved();
    assert_eq!(solved.per_node("urgent").iter().sum::<u32>(), 4);
}

#[test]
fn a_limit_reduces_each_zone_of_a_spread_equally() {
    let web = PodSpec { spreads: vec![spread(label::ZONE, "web")], ..pod("web", "cpu=1900m") };
    let pools = vec![pool("general", json!({"limits": {"cpu": "24"}}))];
    assert_eq!(TestProblem { pools, ..cluster([(web, 60)]) }.solved().per_zone("web"), [4, 4, 4]);
}

#[test]
fn a_shortage_falls_back_to_other_types_but_not_to_accelerators() {
    let mut catalog = fixture::catalog();
    catalog.instance_types.push(Arc::new(fixture::instance_type("g5.xlarge", 4, 16, 1.006)));
    let short_of = |prefixes: &[&str]| {
        let mut pool = Pool::new(&"general".into(), &fixture::spec(json!({})), &catalog);
        for choice in &mut pool.choices {
            let short = prefixes.iter().any(|prefix| choice.offering.instance_type.starts_with(prefix));
            choice.shortage = short.then(|| Box::new(Shortage::Addresses));
        }
        TestProblem { pools: vec![pool], ..cluster([(pod("web", "cpu=1"), 1)]) }
    };
    assert_eq!(short_of(&["c5"]).solved().types(), ["m5.large"]);
    let plan = tenon_solver::solve(&short_of(&["c5", "m5", "r5"]).problem());
    assert_eq!(plan.unschedulable[0].reason.shortages(), [("general".into(), Shortage::Addresses)]);
}

#[test]
fn a_preferred_node_is_bought_if_there_is_one() {
    let preferring = |value| {
        let mut web = pod("web", "cpu=1");
        web.preferences.nodes.push(Weighted { weight: 1, term: selecting(label::INSTANCE_TYPE, value).0.remove(0) });
        cluster([(web, 1)]).solved()
    };
    assert_eq!(preferring("r5.large").types(), ["r5.large"]);
    assert_eq!(preferring("x9.large").types(), ["c5.large"]);
}

#[test]
fn a_prefer_no_schedule_taint_is_avoided_while_there_is_another_pool() {
    let tainted = pool("tainted", json!({"taints": [{"key": "spare", "effect": "PreferNoSchedule"}]}));
    let costly = pool("costly", json!({"requirements": only(label::INSTANCE_TYPE, &["r5.large"])}));
    let among = |pools| TestProblem { pools, ..cluster([(pod("web", "cpu=1"), 1)]) }.solved();
    assert_eq!(among(vec![tainted.clone(), costly]).types(), ["r5.large"]);
    assert_eq!(among(vec![tainted]).types(), ["c5.large"]);
}

#[test]
fn equal_prices_go_to_the_emptiest_zone() {
    let hosts = [ZONES[0], ZONES[2]].map(|zone| Host { closed: true, ..host(zone, zone) }).into();
    assert_eq!(TestProblem { hosts, ..cluster([(pod("web", "cpu=1"), 1)]) }.solved().per_zone("web"), [0, 1, 0]);
}

#[test]
fn replicas_are_spread_over_the_nodes_that_are_bought_anyway() {
    let pools = vec![pool("general", json!({"requirements": only(label::INSTANCE_TYPE, &["m5.xlarge"])}))];
    let demand = [(pod("web", "cpu=1200m memory=1Gi"), 3), (pod("api", "cpu=1200m memory=2Gi"), 3)];
    let solved = TestProblem { pools, ..cluster(demand) }.solved();
    assert_eq!(solved.plan.nodes.len(), 2);
    for app in ["web", "api"] {
        assert_eq!(solved.per_zone(app).iter().filter(|&&count| count > 0).count(), 2, "{app}");
    }
}

#[test]
fn fallbacks_span_the_zones_unless_a_rule_ties_the_node_to_one() {
    let count = |pod| {
        let solved = cluster([(pod, 1)]).solved();
        fallbacks(&solved.cluster.problem(), &solved.plan)[0].len()
    };
    assert_eq!(count(pod("web", "cpu=3")), 6 * 3);
    assert_eq!(count(PodSpec { spreads: vec![spread(label::ZONE, "web")], ..pod("web", "cpu=3") }), 6);
}

#[test]
fn the_bound_is_close_to_the_plan_on_a_large_mix() {
    let demand = [(pod("web", "cpu=500m memory=512Mi"), 200), (pod("db", "cpu=250m memory=3Gi"), 100)];
    let solved = cluster(demand).solved();
    let (bound, cost) = (lower_bound(&solved.cluster.problem(), &solved.plan), solved.plan.cost());
    assert!(cost.percent(93) <= bound && bound <= cost, "{bound} against {cost}");
}

#[test]
fn the_bound_allows_for_room_that_no_whole_pod_can_use() {
    let pools = vec![pool("general", json!({"requirements": only(label::INSTANCE_TYPE, &["m5.2xlarge"])}))];
    let demand = [(pod("large", "cpu=5"), 30), (pod("larger", "cpu=5500m"), 30), (pod("medium", "cpu=3"), 40)];
    let solved = TestProblem { pools, ..cluster(demand) }.solved();
    let (bound, cost) = (lower_bound(&solved.cluster.problem(), &solved.plan), solved.plan.cost());
    assert_eq!(solved.plan.nodes.len(), 80);
    assert!(cost.percent(99) <= bound && bound <= cost, "{bound} against {cost}");
}

#[test]
fn a_thorough_bound_allows_for_the_unused_part_of_the_last_node() {
    let pools = vec![pool("general", json!({"requirements": only(label::INSTANCE_TYPE, &["m5.2xlarge"])}))];
    let solved = TestProblem { pools, ..cluster([(pod("web", "cpu=500m"), 32)]) }.solved();
    let bound = |effort| lower_bound(&Problem { effort, ..solved.cluster.problem() }, &solved.plan);
    let cost = solved.plan.cost();
    assert!(bound(Effort::Fast) < cost.percent(75));
    assert!((cost.percent(99)..=cost).contains(&bound(Effort::Thorough)));
}

#[test]
fn every_one_of_many_resources_is_packed_for() {
    let pools = vec![pool("general", json!({"resources": {"example.com/a": "8", "example.com/z": "2"}}))];
    let web = pod("web", "cpu=100m memory=1Mi ephemeral-storage=1Mi example.com/a=1 example.com/z=1");
    let solved = TestProblem { pools, ..cluster([(web, 6)]) }.solved();
    assert_eq!(solved.per_node("web"), [2, 2, 2]);
}

#[test]
fn more_sizes_than_a_pass_looks_at_together_are_all_packed_closely() {
    let job = |index: u32| {
        let requests = format!("cpu={}m memory={}Mi", 100 + index, 100 + index * 37 % 2000);
        (pod(&format!("job-{index}"), &requests), 1)
    };
    let solved = cluster((0..1100).map(job)).solved();
    let (bound, cost) = (lower_bound(&solved.cluster.problem(), &solved.plan), solved.plan.cost());
    assert!(solved.waiting() == 0 && cost <= bound.percent(105), "{cost} against {bound}");
}
