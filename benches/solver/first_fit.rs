//! The baseline: first-fit decreasing, pod by pod, with the price considered last.
//!
//! A new node may still be any choice that holds its pods so far, and becomes the cheapest of them at the end. It
//! respects selectors, taints, a workload's own spread and affinity over zones, and spread and anti-affinity over new
//! nodes. It ignores the other rules.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;
use tenon_model::{Choice, Host, Labelled, Price, Resource, Resources, Shape, Taint, label};
use tenon_solver::Problem;

/// One choice, with the room that its DaemonSets leave.
struct NodeOption<'a> {
    choice: &'a Choice,
    taints: &'a [Taint],
    room: Resources,
}

impl NodeOption<'_> {
    /// Whether a pod of `shape` may go on it, if that brings its pods' requests to `used`.
    fn holds(&self, shape: &Shape, zone: Option<&str>, used: &Resources) -> bool {
        used.fits_in(&self.room)
            && zone.is_none_or(|zone| self.choice.offering.zone == zone)
            && shape.may_run_on(self.choice, self.taints)
    }
}

/// A node to buy.
#[derive(Clone)]
struct OpenNode<'a> {
    used: Resources,
    /// The cheapest first.
    options: Vec<&'a NodeOption<'a>>,
    /// The most that any option has of each resource. One comparison with this rejects most pods.
    largest_room: Resources,
    pods: Vec<Shape>,
    /// Whether any of them has anti-affinity.
    has_anti_affinity: bool,
}

impl<'a> OpenNode<'a> {
    fn new(options: Vec<&'a NodeOption<'a>>) -> Self {
        let largest_room = largest_room(&options);
        Self { used: Resources::default(), options, largest_room, pods: Vec::new(), has_anti_affinity: false }
    }

    fn conflicts_with(&self, shape: &Shape) -> bool {
        (self.has_anti_affinity || !shape.anti_affinity.is_empty())
            && self.pods.iter().any(|pod| has_anti_affinity_to(pod, shape) || has_anti_affinity_to(shape, pod))
    }

    fn try_add(&mut self, shape: &Shape, zone: Option<&str>) -> bool {
        let used = self.used.clone() + &shape.requests;
        let holds = |it: &&NodeOption| it.holds(shape, zone, &used);
        if !used.fits_in(&self.largest_room) || self.conflicts_with(shape) || !self.options.iter().any(holds) {
            return false;
        }
        self.options.retain(holds);
        (self.used, self.largest_room) = (used, largest_room(&self.options));
        self.pods.push(shape.clone());
        self.has_anti_affinity |= !shape.anti_affinity.is_empty();
        true
    }
}

fn largest_room(options: &[&NodeOption]) -> Resources {
    options.iter().fold(Resources::default(), |most, it| most.max(&it.room))
}

/// The hosts, and after them the nodes to buy.
struct FirstFit<'a> {
    hosts: Vec<(&'a Host, Resources)>,
    new: Vec<OpenNode<'a>>,
    empty: OpenNode<'a>,
}

impl FirstFit<'_> {
    fn len(&self) -> usize {
        self.hosts.len() + self.new.len()
    }

    /// Puts a pod on the host or node at `index`, if it fits there.
    fn try_add(&mut self, index: usize, shape: &Shape, zone: Option<&str>) -> bool {
        let hosts = self.hosts.len();
        let Some((host, room)) = self.hosts.get_mut(index) else { return self.new[index - hosts].try_add(shape, zone) };
        let fits = shape.requests.fits_in(room)
            && zone.is_none_or(|_| host.label(label::ZONE) == zone)
            && shape.may_run_on(*host, &host.taints);
        if fits {
            *room -= &shape.requests;
        }
        fits
    }

    /// Puts a pod on a new node, and returns that node's index.
    fn open(&mut self, shape: &Shape, zone: Option<&str>) -> usize {
        let mut node = self.empty.clone();
        assert!(node.try_add(shape, zone), "{shape:?} fits no node");
        self.new.push(node);
        self.len() - 1
    }
}

/// The price of each node that it buys.
pub(crate) fn pack(problem: &Problem) -> Vec<Price> {
    let options = options(problem);
    let mut nodes = FirstFit {
        hosts: problem.hosts.iter().map(|host| (host, host.room())).collect(),
        new: Vec::new(),
        empty: OpenNode::new(options.iter().collect()),
    };
    let size = |shape: &Shape| Reverse([Resource::Cpu, Resource::Memory].map(|it| shape.requests.get(&it)));
    for (shape, count) in problem.demand.iter().sorted_by_key(|(shape, _)| size(shape)) {
        let zones = zones_of(shape, &options);
        let most = most_on_a_node(shape);
        let mut placed = vec![0; nodes.len() + *count as usize];
        // A node that rejects a pod rejects its replicas too, so each zone's search resumes where it ended.
        let mut latest = vec![0; zones.len()];
        for (turn, &zone) in zones.iter().enumerate().cycle().take(*count as usize) {
            let first =
                (latest[turn]..nodes.len()).find(|&index| placed[index] < most && nodes.try_add(index, shape, zone));
            latest[turn] = first.unwrap_or_else(|| nodes.open(shape, zone));
            placed[latest[turn]] += 1;
        }
    }
    nodes.new.iter().map(|node| node.options[0].choice.price).collect()
}

/// Whether `one` will not share a node with `other`.
fn has_anti_affinity_to(one: &Shape, other: &Shape) -> bool {
    one.anti_affinity.iter().any(|term| term.key == label::HOSTNAME && term.selector.matches(other))
}

/// How many of a workload's pods one node may hold. Some other node may hold none, so its count is its skew.
fn most_on_a_node(shape: &Shape) -> u32 {
    let spreads = shape.spreads.iter().filter(|it| it.key == label::HOSTNAME && it.selector.matches(shape));
    spreads
        .map(|spread| spread.max_skew)
        .chain(has_anti_affinity_to(shape, shape).then_some(1))
        .min()
        .unwrap_or(u32::MAX)
}

fn options<'a>(problem: &Problem<'a>) -> Vec<NodeOption<'a>> {
    let all = problem.pools.iter().flat_map(|pool| pool.choices.iter().map(|choice| (choice, &pool.spec.taints)));
    let all = all.map(|(choice, taints)| {
        let daemons = problem.daemons.iter().filter(|daemon| daemon.may_run_on(choice, taints));
        let room = daemons.fold(choice.template.allocatable.clone(), |room, daemon| room - &daemon.requests);
        NodeOption { choice, taints, room }
    });
    all.sorted_by_key(|it| it.choice.price).collect()
}

/// The zones that a workload's pods go to in turn. `None` is any.
fn zones_of<'a>(shape: &Shape, options: &[NodeOption<'a>]) -> Vec<Option<&'a str>> {
    let is_spread = shape.spreads.iter().any(|spread| spread.key == label::ZONE);
    if !is_spread && shape.affinity.is_empty() {
        return vec![None];
    }
    let holding = options.iter().filter(|it| it.holds(shape, None, &shape.requests));
    let zones: BTreeSet<_> = holding.map(|it| it.choice.offering.zone.as_str()).collect();
    let zones = zones.into_iter().take(if is_spread { usize::MAX } else { 1 }).map(Some).collect_vec();
    if zones.is_empty() { vec![None] } else { zones }
}
