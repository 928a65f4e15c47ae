//! Short ways to write a problem and to read its plan.

use itertools::Itertools;
use serde_json::{Value, json};
use tenon_model::{
    AffinityTerm, Choice, Host, LabelSelector, NodeSelector, PodSpec, Pool, ReplicaCounts, Requirement, Shape, Spread,
    fixture, label,
};
use tenon_solver::{Plan, PlannedNode, solve, solve_resilient};

use crate::problem::TestProblem;

/// A pool over the c5, m5 and r5 families.
pub(crate) fn pool(name: &str, spec: Value) -> Pool {
    Pool::new(&name.into(), &fixture::spec(spec), &fixture::catalog())
}

/// A Provisioner's requirements, for one label.
pub(crate) fn only(key: &str, values: &[&str]) -> Value {
    json!([{"key": key, "operator": "In", "values": values}])
}

/// An empty host with 4 CPUs.
pub(crate) fn host(name: &str, zone: &str) -> Host {
    let labels = fixture::labels(&format!("{}={name} {}={zone}", label::HOSTNAME, label::ZONE));
    Host { name: name.into(), labels, allocatable: fixture::resources("cpu=4 memory=16Gi pods=50"), ..Host::default() }
}

pub(crate) fn selecting(key: &str, value: &str) -> NodeSelector {
    NodeSelector(vec![LabelSelector(vec![Requirement::equals(key, value)])])
}

pub(crate) fn spread(key: &str, app: &str) -> Spread {
    let (key, selector) = (key.into(), fixture::pods_of(app));
    Spread { key, selector, max_skew: 1, min_domains: 1, honor_node_affinity: true, honor_taints: false }
}

pub(crate) fn term(key: &str, app: &str) -> AffinityTerm {
    AffinityTerm { key: key.into(), selector: fixture::pods_of(app) }
}

/// These pods, no hosts, and a default pool called `general`.
pub(crate) fn cluster(demand: impl IntoIterator<Item = (PodSpec, u32)>) -> TestProblem {
    let demand = demand.into_iter().map(|(pod, count)| (pod.into(), count)).collect();
    TestProblem { demand, pools: vec![pool("general", json!({}))], ..TestProblem::default() }
}

/// A plan that has passed the scheduler's filters.
pub(crate) struct Solved {
    pub(crate) cluster: TestProblem,
    pub(crate) plan: Plan,
}

impl TestProblem {
    #[track_caller]
    pub(crate) fn solved(self) -> Solved {
        let plan = solve(&self.problem());
        self.with_plan(plan)
    }

    /// Solved with the premium of these pods alone.
    #[track_caller]
    pub(crate) fn solved_with_resilience(self) -> Solved {
        let plan = solve_resilient(&self.problem(), &|_, limit| limit);
        self.with_plan(plan)
    }

    #[track_caller]
    pub(crate) fn with_plan(self, plan: Plan) -> Solved {
        assert_eq!(self.faults(&plan), [""; 0]);
        Solved { cluster: self, plan }
    }
}

impl Solved {
    pub(crate) fn choice(&self, node: &PlannedNode) -> &Choice {
        &self.cluster.pools[node.pool].choices[node.choice]
    }

    /// The instance type of each new node, in alphabetical order.
    pub(crate) fn types(&self) -> Vec<&str> {
        self.plan.nodes.iter().map(|node| self.choice(node).offering.instance_type.as_str()).sorted().collect()
    }

    /// How many pods of `app` each new node has.
    pub(crate) fn per_node(&self, app: &str) -> Vec<u32> {
        let own = |node: &PlannedNode| {
            node.pods.iter().filter(|(shape, _)| shape.workload.key.name == app).map(|(_, count)| count).sum()
        };
        self.plan.nodes.iter().map(own).collect()
    }

    /// How many pods of `app` are on new nodes in each of the three zones.
    pub(crate) fn per_zone(&self, app: &str) -> [u32; 3] {
        fixture::ZONES.map(|zone| {
            let nodes = self.plan.nodes.iter().zip(self.per_node(app));
            nodes.filter(|(node, _)| self.choice(node).offering.zone == zone).map(|(_, count)| count).sum()
        })
    }

    /// The replicas of `app` by failure domain: those that run, and those that are planned.
    pub(crate) fn replicas(&self, app: &str) -> ReplicaCounts<'_> {
        let is_own = |shape: &Shape| shape.workload.key.name == app && shape.is_replica();
        let own = |pods: &[(Shape, u32)]| pods.iter().filter(|(it, _)| is_own(it)).map(|(_, count)| count).sum::<u32>();
        let mut counts = ReplicaCounts::default();
        for (index, host) in self.cluster.hosts.iter().enumerate() {
            let placed = self.plan.placed.iter().filter(|placed| placed.host == index && is_own(&placed.shape));
            counts.add_node(host, own(&host.pods) + placed.map(|placed| placed.count).sum::<u32>());
        }
        for node in &self.plan.nodes {
            counts.add_node(self.choice(node), own(&node.pods));
        }
        counts
    }

    pub(crate) fn on_hosts(&self) -> u32 {
        self.plan.placed.iter().map(|placed| placed.count).sum()
    }

    pub(crate) fn waiting(&self) -> u32 {
        self.plan.unschedulable.iter().map(|left| left.count).sum()
    }

    /// Why the one shape that waits does so.
    pub(crate) fn reason(&self) -> String {
        self.plan.unschedulable.iter().exactly_one().expect("one waiting shape").reason.to_string()
    }
}
