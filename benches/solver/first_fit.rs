//! The baseline: first-fit decreasing, pod by pod, with the price asked last.
//!
//! A new node stays open to every choice that holds its pods so far, and becomes the cheapest of them at the end. It
//! keeps selectors, taints, a workload's own spread and affinity over zones, and spread and anti-affinity over new
//! nodes. It knows no other rule.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;
use tenon_model::{Choice, Host, Labelled, Price, Resource, Resources, Shape, Taint, label};
use tenon_solver::Problem;

/// One choice, with what its DaemonSets leave.
struct Candidate<'a> {
    choice: &'a Choice,
    taints: &'a [Taint],
    room: Resources,
}

impl Candidate<'_> {
    /// Whether a pod of `shape` may go on it, if that brings its pods' requests to `used`.
    fn holds(&self, shape: &Shape, zone: Option<&str>, used: &Resources) -> bool {
        used.fits_in(&self.room)
            && zone.is_none_or(|zone| self.choice.offering.zone == zone)
            && shape.may_run_on(self.choice, self.taints)
    }
}

/// A node to buy.
#[derive(Clone)]
struct Node<'a> {
    used: Resources,
    /// The cheapest first.
    candidates: Vec<&'a Candidate<'a>>,
    /// The most that any candidate has of each resource, which turns most pods away at a glance.
    ceiling: Resources,
    residents: Vec<Shape>,
    /// Whether any of them has anti-affinity.
    wary: bool,
}

impl<'a> Node<'a> {
    fn new(candidates: Vec<&'a Candidate<'a>>) -> Self {
        let ceiling = ceiling(&candidates);
        Self { used: Resources::default(), candidates, ceiling, residents: Vec::new(), wary: false }
    }

    fn repels(&self, shape: &Shape) -> bool {
        (self.wary || !shape.anti_affinity.is_empty())
            && self.residents.iter().any(|resident| shuns(resident, shape) || shuns(shape, resident))
    }

    fn take(&mut self, shape: &Shape, zone: Option<&str>) -> bool {
        let used = self.used.clone() + &shape.requests;
        let holds = |it: &&Candidate| it.holds(shape, zone, &used);
        if !used.fits_in(&self.ceiling) || self.repels(shape) || !self.candidates.iter().any(holds) {
            return false;
        }
        self.candidates.retain(holds);
        (self.used, self.ceiling) = (used, ceiling(&self.candidates));
        self.residents.push(shape.clone());
        self.wary |= !shape.anti_affinity.is_empty();
        true
    }
}

fn ceiling(candidates: &[&Candidate]) -> Resources {
    candidates.iter().fold(Resources::default(), |most, it| most.max(&it.room))
}

/// The hosts, and after them the nodes to buy.
struct Cluster<'a> {
    hosts: Vec<(&'a Host, Resources)>,
    nodes: Vec<Node<'a>>,
    empty: Node<'a>,
}

impl Cluster<'_> {
    fn len(&self) -> usize {
        self.hosts.len() + self.nodes.len()
    }

    /// Puts a pod on the host or node at `index`, if it fits there.
    fn take(&mut self, index: usize, shape: &Shape, zone: Option<&str>) -> bool {
        let hosts = self.hosts.len();
        let Some((host, room)) = self.hosts.get_mut(index) else { return self.nodes[index - hosts].take(shape, zone) };
        let fits = shape.requests.fits_in(room)
            && zone.is_none_or(|_| host.label(label::ZONE) == zone)
            && shape.may_run_on(*host, &host.taints);
        if fits {
            *room -= &shape.requests;
        }
        fits
    }

    /// Puts a pod on a further node, and returns that node's index.
    fn open(&mut self, shape: &Shape, zone: Option<&str>) -> usize {
        let mut node = self.empty.clone();
        assert!(node.take(shape, zone), "{shape:?} fits no node");
        self.nodes.push(node);
        self.len() - 1
    }
}

/// The price of each node that it buys.
pub(crate) fn pack(problem: &Problem) -> Vec<Price> {
    let candidates = candidates(problem);
    let mut cluster = Cluster {
        hosts: problem.hosts.iter().map(|host| (host, host.room())).collect(),
        nodes: Vec::new(),
        empty: Node::new(candidates.iter().collect()),
    };
    let size = |shape: &Shape| Reverse([Resource::Cpu, Resource::Memory].map(|it| shape.requests.get(&it)));
    for (shape, count) in problem.demand.iter().sorted_by_key(|(shape, _)| size(shape)) {
        let zones = zones_of(shape, &candidates);
        let most = most_on_a_node(shape);
        let mut placed = vec![0; cluster.len() + *count as usize];
        // A node that has turned a pod away turns its replicas away too, so each zone's search goes on where it ended.
        let mut latest = vec![0; zones.len()];
        for (turn, &zone) in zones.iter().enumerate().cycle().take(*count as usize) {
            let first =
                (latest[turn]..cluster.len()).find(|&index| placed[index] < most && cluster.take(index, shape, zone));
            latest[turn] = first.unwrap_or_else(|| cluster.open(shape, zone));
            placed[latest[turn]] += 1;
        }
    }
    cluster.nodes.iter().map(|node| node.candidates[0].choice.price).collect()
}

/// Whether `one` will not share a node with `other`.
fn shuns(one: &Shape, other: &Shape) -> bool {
    one.anti_affinity.iter().any(|term| term.key == label::HOSTNAME && term.selector.matches(other))
}

/// How many of a workload's pods one node may hold. Some other node may hold none, so its count is its skew.
fn most_on_a_node(shape: &Shape) -> u32 {
    let spreads = shape.spreads.iter().filter(|it| it.key == label::HOSTNAME && it.selector.matches(shape));
    spreads.map(|spread| spread.max_skew).chain(shuns(shape, shape).then_some(1)).min().unwrap_or(u32::MAX)
}

fn candidates<'a>(problem: &Problem<'a>) -> Vec<Candidate<'a>> {
    let all = problem.pools.iter().flat_map(|pool| pool.choices.iter().map(|choice| (choice, &pool.spec.taints)));
    let all = all.map(|(choice, taints)| {
        let daemons = problem.daemons.iter().filter(|daemon| daemon.may_run_on(choice, taints));
        let room = daemons.fold(choice.template.allocatable.clone(), |room, daemon| room - &daemon.requests);
        Candidate { choice, taints, room }
    });
    all.sorted_by_key(|it| it.choice.price).collect()
}

/// The zones that a workload's pods go to in turn. `None` is any.
fn zones_of<'a>(shape: &Shape, candidates: &[Candidate<'a>]) -> Vec<Option<&'a str>> {
    let is_spread = shape.spreads.iter().any(|spread| spread.key == label::ZONE);
    if !is_spread && shape.affinity.is_empty() {
        return vec![None];
    }
    let holding = candidates.iter().filter(|it| it.holds(shape, None, &shape.requests));
    let zones: BTreeSet<_> = holding.map(|it| it.choice.offering.zone.as_str()).collect();
    let zones = zones.into_iter().take(if is_spread { usize::MAX } else { 1 }).map(Some).collect_vec();
    if zones.is_empty() { vec![None] } else { zones }
}
