//! Seeded random clusters that mix every rule.

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tenon_model::fixture::{self, ZONES};
use tenon_model::{
    AffinityTerm, Catalog, Effect, Host, HostPort, LabelSelector, NodeSelector, Operator, PodSelector, PodSpec, Pool,
    Requirement, Shape, Shortage, Spread, Taint, Toleration, Weighted, label,
};

use crate::problem::TestProblem;

const APPS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const KEYS: [&str; 7] =
    [label::ZONE, label::ZONE, label::ZONE, label::HOSTNAME, label::HOSTNAME, label::CAPACITY_TYPE, "rack"];

pub(crate) struct ProblemGenerator {
    rng: ChaCha8Rng,
    catalog: Catalog,
}

impl ProblemGenerator {
    pub(crate) fn new(seed: u64) -> Self {
        let mut catalog = fixture::catalog();
        catalog.instance_types.retain(|it| ["c5.large", "r5.large", "m5.xlarge", "c5.2xlarge"].contains(&&*it.name));
        Self { rng: ChaCha8Rng::seed_from_u64(seed), catalog }
    }

    /// Up to six workloads of up to `replicas` pods each, a few hosts and a few pools.
    pub(crate) fn cluster(&mut self, replicas: u32) -> TestProblem {
        let pools: Vec<_> = (0..self.rng.random_range(1..=2)).map(|index| self.pool(index)).collect();
        let mut cluster = TestProblem { pools, ..TestProblem::default() };
        for index in 0..self.pick(&[0, 0, 1, 2]) {
            cluster.daemons.push(self.daemon(index).into());
        }
        let shapes = APPS.map(|app| Shape::from(self.pod(app)));
        for index in 0..self.pick(&[0, 0, 1, 3, 5]) {
            cluster.hosts.push(self.host(index, &shapes));
        }
        for shape in &shapes[..self.rng.random_range(1..=APPS.len())] {
            cluster.demand.push((shape.clone(), self.rng.random_range(1..=replicas)));
        }
        cluster
    }

    /// Many small workloads with no rules, whose replicas call for several swaps on each node.
    pub(crate) fn plain(&mut self) -> TestProblem {
        let pool = Pool::new(&"general".into(), &fixture::spec(json!({})), &self.catalog);
        let demand = (0..12).map(|index| (self.sized(&format!("app-{index}")).into(), self.rng.random_range(2..=5)));
        TestProblem { demand: demand.collect(), pools: vec![pool], ..TestProblem::default() }
    }

    /// At most six pods whose rules all look at one node only, with one pool and perhaps a host.
    pub(crate) fn tiny(&mut self) -> TestProblem {
        let pool = Pool::new(&"general".into(), &fixture::spec(json!({})), &self.catalog);
        let mut cluster = TestProblem { pools: vec![pool], ..TestProblem::default() };
        cluster.daemons.extend(self.chance(0.5).then(|| self.daemon(0).into()));
        cluster.hosts.extend(self.chance(0.3).then(|| self.host(0, &[])));
        for app in &APPS[..3] {
            let mut pod = self.sized(app);
            if self.chance(0.2) {
                pod.node_selector = self.node_selector();
            }
            if self.chance(0.2) {
                let selector = fixture::pods_of(self.pick(&APPS[..3]));
                pod.anti_affinity.push(AffinityTerm { key: label::HOSTNAME.into(), selector });
            }
            cluster.demand.push((pod.into(), self.rng.random_range(1..=2)));
        }
        cluster
    }

    pub(crate) fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        *options.choose(&mut self.rng).expect("options")
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability)
    }

    fn pool(&mut self, index: usize) -> Pool {
        let mut requirements = Vec::new();
        let mut sometimes = |generator: &mut Self, key: &str, values: &[&str]| {
            requirements
                .extend(generator.chance(0.35).then(|| json!({"key": key, "operator": "In", "values": values})));
        };
        sometimes(self, label::ZONE, &ZONES[index..index + 2]);
        sometimes(self, label::CAPACITY_TYPE, &["spot", "on-demand"]);
        sometimes(self, "rack", &["1", "2"]);
        let limits = [json!({}), json!({}), json!({}), json!({"cpu": "12"}), json!({"nodes": "3"})];
        let limits = limits.choose(&mut self.rng).cloned();
        let mut spec = fixture::spec(json!({"requirements": requirements, "limits": limits}));
        spec.weight = self.pick(&[0, 0, 10]);
        spec.taints = self.taints();
        let mut pool = Pool::new(&format!("pool-{index}").into(), &spec, &self.catalog);
        let short_zone = self.chance(0.15).then(|| self.pick(&ZONES));
        for choice in &mut pool.choices {
            let short = self.chance(0.05) || short_zone == Some(&choice.offering.zone);
            choice.shortage = short.then(|| Box::new(Shortage::Addresses));
        }
        pool
    }

    fn taints(&mut self) -> Vec<Taint> {
        let effect = self.pick(&[Effect::NoSchedule, Effect::NoExecute, Effect::PreferNoSchedule]);
        self.chance(0.2).then(|| Taint { effect, ..Taint::no_schedule("dedicated") }).into_iter().collect()
    }

    fn host(&mut self, index: usize, shapes: &[Shape]) -> Host {
        let name = format!("old-{index}");
        let mut labels = fixture::labels(&format!("{}={name}", label::HOSTNAME));
        let zone = self.pick(&[ZONES[0], ZONES[0], ZONES[1], ZONES[2], "us-east-1d"]);
        for (key, value) in [(label::ZONE, zone), (label::CAPACITY_TYPE, "on-demand"), ("rack", self.pick(&["1", "3"]))]
        {
            labels.extend(self.chance(0.85).then(|| (key.into(), value.into())));
        }
        let allocatable = fixture::resources(&format!("cpu={} memory=12Gi pods=12", self.pick(&[2, 4, 8])));
        let (taints, closed) = (self.taints(), self.chance(0.15));
        let mut host = Host { name: name.into(), labels, taints, allocatable, closed, ..Host::default() };
        for shape in shapes {
            match self.rng.random_range(0..16) {
                0 => host.terminating.push(shape.clone()),
                count @ 1..=2 => host.add(shape, count),
                _ => {}
            }
        }
        host
    }

    fn daemon(&mut self, index: usize) -> PodSpec {
        let mut daemon = fixture::pod(&format!("daemon-{index}"), "cpu=200m memory=200Mi");
        daemon.labels.extend(self.chance(0.15).then(|| ("tier".into(), "front".into())));
        daemon.tolerations.extend(self.chance(0.7).then(Toleration::default));
        daemon.host_ports.extend(self.chance(0.15).then(|| self.port()));
        if self.chance(0.3) {
            daemon.node_selector = self.node_selector();
        }
        if self.chance(0.1) {
            let selector = fixture::pods_of(self.pick(&APPS));
            daemon.anti_affinity.push(AffinityTerm { key: self.pick(&KEYS).into(), selector });
        }
        daemon
    }

    fn sized(&mut self, app: &str) -> PodSpec {
        let (cpu, memory) = (self.pick(&[100, 500, 500, 900, 1500, 3000]), self.pick(&[128, 1024, 1024, 2500, 6000]));
        fixture::pod(app, &format!("cpu={cpu}m memory={memory}Mi"))
    }

    fn pod(&mut self, app: &str) -> PodSpec {
        let mut pod = self.sized(app);
        pod.labels.insert("tier".into(), self.pick(&["front", "back"]).into());
        pod.priority = self.pick(&[0, 0, 0, 100]);
        pod.tolerations.extend(self.chance(0.4).then(Toleration::default));
        pod.host_ports.extend(self.chance(0.1).then(|| self.port()));
        if self.chance(0.25) {
            pod.node_selector = self.node_selector();
        }
        pod.volumes.topology.extend(self.chance(0.08).then(|| self.node_selector()));
        for _ in 0..self.pick(&[0, 0, 0, 1, 1, 2]) {
            let spread = self.spread(app);
            if pod.spreads.iter().all(|other| other.key != spread.key) {
                pod.spreads.push(spread);
            }
        }
        for _ in 0..self.pick(&[0, 0, 0, 0, 0, 0, 1, 1, 2]) {
            pod.affinity.push(self.term(app));
        }
        pod.anti_affinity.extend(self.chance(0.25).then(|| self.term(app)));

        let preferences = &mut pod.preferences;
        preferences.spreads.extend(self.chance(0.15).then(|| self.spread(app)));
        preferences.affinity.extend(self.chance(0.1).then(|| Weighted { weight: 50, term: self.term(app) }));
        preferences.anti_affinity.extend(self.chance(0.1).then(|| Weighted { weight: 50, term: self.term(app) }));
        preferences.nodes.extend(self.chance(0.1).then(|| Weighted { weight: 10, term: self.node_term() }));
        pod
    }

    fn port(&mut self) -> HostPort {
        let address = self.pick(&[None, Some([10, 0, 0, 1].into()), Some([10, 0, 0, 2].into())]);
        HostPort { port: 80, protocol: self.pick(&["TCP", "TCP", "UDP"]).into(), address }
    }

    fn node_selector(&mut self) -> NodeSelector {
        NodeSelector((0..self.pick(&[1, 1, 2])).map(|_| self.node_term()).collect())
    }

    fn node_term(&mut self) -> LabelSelector {
        LabelSelector(vec![match self.rng.random_range(0..6) {
            0 | 1 => Requirement::equals(label::ZONE, self.pick(&ZONES)),
            2 => Requirement::new("topology.ebs.csi.aws.com/zone", Operator::NotIn, [self.pick(&ZONES)]),
            3 => Requirement::new(format!("{}cpu", label::INSTANCE_PREFIX), Operator::Gt, ["2"]),
            4 => Requirement::equals(label::CAPACITY_TYPE, "on-demand"),
            _ => Requirement::new("rack", self.pick(&[Operator::Exists, Operator::DoesNotExist]), [""; 0]),
        }])
    }

    fn pods(&mut self, own: &str) -> PodSelector {
        let with = |requirements| PodSelector { labels: Some(LabelSelector(requirements)), ..fixture::pods_of(own) };
        match self.rng.random_range(0..20) {
            0 => with(Vec::new()),
            1 => with(vec![Requirement::new("app", Operator::NotIn, [own])]),
            2..=4 => with(vec![Requirement::equals("tier", self.pick(&["front", "back"]))]),
            5..=9 => fixture::pods_of(self.pick(&APPS[..3])),
            _ => fixture::pods_of(own),
        }
    }

    fn term(&mut self, own: &str) -> AffinityTerm {
        AffinityTerm { key: self.pick(&KEYS).into(), selector: self.pods(own) }
    }

    fn spread(&mut self, own: &str) -> Spread {
        Spread {
            key: self.pick(&KEYS).into(),
            selector: self.pods(own),
            max_skew: self.pick(&[1, 1, 2]),
            min_domains: self.pick(&[1, 1, 1, 3, 4]),
            honor_node_affinity: self.chance(0.8),
            honor_taints: self.chance(0.3),
        }
    }
}
