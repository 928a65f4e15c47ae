//! Seeded workloads on the built-in catalog: ordinary ones of several sizes, and the worst cases.

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tenon_model::fixture::{self, ZONES, pod, pods_of};
use tenon_model::{
    AffinityTerm, Host, LabelSelector, NodeSelector, PodSelector, PodSpec, Pool, ProvisionerSpec, Requirement, Shape,
    Spread, label,
};

use crate::BenchProblem;

type PodGenerator = fn(&mut ChaCha8Rng) -> (Vec<(PodSpec, u32)>, Vec<Host>);

/// How many workloads there are.
pub(crate) const COUNT: usize = 8;

const GENERATORS: [(&str, PodGenerator); COUNT] = [
    ("services-200", |rng| (services(rng, 200, 8), Vec::new())),
    ("services-2k", |rng| (services(rng, 2000, 16), Vec::new())),
    ("services-20k", |rng| (services(rng, 20_000, 32), Vec::new())),
    ("services-200k", |rng| (services(rng, 200_000, 100), Vec::new())),
    ("all-different", |rng| (different(rng, 10_000), Vec::new())),
    ("one-per-node", |_| (vec![(alone(pod("edge", "cpu=500m memory=1Gi")), 5000)], Vec::new())),
    ("one-per-node-all-different", |rng| {
        (different(rng, 5000).into_iter().map(|(pod, count)| (alone(pod), count)).collect(), Vec::new())
    }),
    ("part-full-nodes", |rng| (different(rng, 1000), part_full(rng, 5000))),
];

pub(crate) fn generate(index: usize) -> BenchProblem {
    let (name, generate) = GENERATORS[index];
    let (pods, hosts) = generate(&mut ChaCha8Rng::seed_from_u64(1));
    let demand = pods.into_iter().map(|(pod, count)| (pod.into(), count)).collect();
    let pools = vec![Pool::new(&"general".into(), &ProvisionerSpec::default(), &tenon_api::built_in_catalog())];
    let daemons = ["network", "proxy", "logs"].map(|name| pod(name, "cpu=75m memory=128Mi").into()).into();
    BenchProblem { name: name.into(), demand, hosts, pools, daemons }
}

/// Deployments of everyday sizes, half of them with a rule, and a few far larger than the `mean`.
fn services(rng: &mut ChaCha8Rng, mut pods: u32, mean: u32) -> Vec<(PodSpec, u32)> {
    let mut services = Vec::new();
    while pods > 0 {
        let name = format!("service-{}", services.len());
        let cpu = [50, 100, 100, 250, 250, 500, 500, 1000, 2000, 4000].choose(rng).expect("sizes");
        let memory = cpu * [1, 2, 2, 4, 4, 8, 16].choose(rng).expect("ratios");
        let mut service = pod(&name, &format!("cpu={cpu}m memory={memory}Mi"));
        let selector = pods_of(&name);
        let mut replicas = (f64::from(mean) / 2.0 / rng.random_range(0.001..1.0_f64).sqrt()) as u32;
        replicas = rng.random_range(1..=2 * replicas).min(pods);
        match rng.random_range(0..20) {
            0..7 => service.spreads.push(Spread {
                key: label::ZONE.into(),
                selector,
                max_skew: 1,
                min_domains: 1,
                honor_node_affinity: true,
                honor_taints: false,
            }),
            7..9 => service.anti_affinity.push(AffinityTerm { key: label::HOSTNAME.into(), selector }),
            9 => {
                let zone = Requirement::equals(label::ZONE, *ZONES.choose(rng).expect("zones"));
                service.node_selector = NodeSelector(vec![LabelSelector(vec![zone])]);
            }
            _ => {}
        }
        services.push((service, replicas));
        pods -= replicas;
    }
    services
}

/// Pods that each have a size of their own.
fn different(rng: &mut ChaCha8Rng, pods: u32) -> Vec<(PodSpec, u32)> {
    let one = |index| {
        let (cpu, memory) = (rng.random_range(50..4000), rng.random_range(64..16_000));
        (pod(&format!("job-{index}"), &format!("cpu={cpu}m memory={memory}Mi")), 1)
    };
    (0..pods).map(one).collect()
}

/// `pod`, on a node of its own.
fn alone(mut pod: PodSpec) -> PodSpec {
    pod.labels.insert("alone".into(), "yes".into());
    let labels = Some(LabelSelector(vec![Requirement::equals("alone", "yes")]));
    pod.anti_affinity
        .push(AffinityTerm { key: label::HOSTNAME.into(), selector: PodSelector { labels, ..pods_of("") } });
    pod
}

/// Nodes with 20 to 29 pods of 2,000 workloads, and a little room.
fn part_full(rng: &mut ChaCha8Rng, nodes: usize) -> Vec<Host> {
    let running: Vec<Shape> =
        (0..2000).map(|index| pod(&format!("old-{index}"), "cpu=250m memory=1Gi").into()).collect();
    let one = |index: usize| {
        let name = format!("node-{index}");
        let labels = fixture::labels(&format!("{}={name} {}={}", label::HOSTNAME, label::ZONE, ZONES[index % 3]));
        let allocatable = fixture::resources("cpu=8 memory=32Gi pods=58");
        let mut host = Host { name: name.into(), labels, allocatable, ..Host::default() };
        for _ in 0..rng.random_range(20..30) {
            host.add(running.choose(rng).expect("running"), 1);
        }
        host
    };
    (0..nodes).map(one).collect()
}
