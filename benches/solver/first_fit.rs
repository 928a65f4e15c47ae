//! The baseline: first-fit decreasing, pod by pod, with the price asked last.
//!
//! A new node stays open to every choice that holds its pods so far, and becomes the cheapest of them at the end. It
//! keeps selectors, taints and a workload's own spread and affinity over zones and hostnames, and no other rule.

use std::cmp::Reverse;

use itertools::Itertools;
use tenon_model::{Choice, Host, Labelled, Price, Resource, Resources, Shape, Taint, label};
use tenon_solver::Problem;

/// One choice, with what its DaemonSets leave.
struct Candidate<'a> {
    choice: &'a Choice,
    taints: &'a [Taint],
    room: Resources,
}

struct Node<'a> {
    used: Resources,
    /// The cheapest first.
    candidates: Vec<&'a Candidate<'a>>,
    /// The most that any candidate has of each resource, which turns most pods away at a glance.
    ceiling: Resources,
}

impl<'a> Node<'a> {
    fn take(&mut self, shape: &Shape, zone: Option<&str>) -> bool {
        let used = self.used.clone() + &shape.requests;
        let holds = |it: &&Candidate| {
            used.fits_in(&it.room)
                && zone.is_none_or(|zone| it.choice.offering.zone == zone)
                && shape.may_run_on(it.choice, it.taints)
        };
        if !used.fits_in(&self.ceiling) || !self.candidates.iter().any(holds) {
            return false;
        }
        self.candidates.retain(holds);
        *self = Self::new(used, std::mem::take(&mut self.candidates));
        true
    }

    fn new(used: Resources, candidates: Vec<&'a Candidate<'a>>) -> Self {
        let ceiling = candidates.iter().fold(Resources::default(), |most, it| most.max(&it.room));
        Self { used, candidates, ceiling }
    }
}

/// The price of each node that it buys.
pub(crate) fn pack(problem: &Problem) -> Vec<Price> {
    let candidates = candidates(problem);
    let empty = Node::new(Resources::default(), candidates.iter().collect());
    let zones = candidates.iter().map(|it| it.choice.offering.zone.as_str()).sorted().dedup().collect_vec();
    let mut rooms = problem.hosts.iter().map(Host::room).collect_vec();
    let mut nodes: Vec<Node> = Vec::new();
    let size = |shape: &Shape| Reverse([Resource::Cpu, Resource::Memory].map(|it| shape.requests.get(&it)));
    for (shape, count) in problem.demand.iter().sorted_by_key(|(shape, _)| size(shape)) {
        let zones = zones_of(shape, &zones);
        let mut keys = shape.spreads.iter().map(|it| &it.key).chain(shape.anti_affinity.iter().map(|it| &it.key));
        let alone = keys.any(|key| key == label::HOSTNAME);
        // Hosts, then new nodes.
        let mut occupied = vec![false; rooms.len() + nodes.len() + *count as usize];
        for &zone in zones.iter().cycle().take(*count as usize) {
            let is_free = |index: usize| !(alone && occupied[index]);
            let on_host = problem.hosts.iter().zip(&rooms).enumerate().position(|(index, (host, room))| {
                let admitted =
                    || zone.is_none_or(|_| host.label(label::ZONE) == zone) && shape.may_run_on(host, &host.taints);
                is_free(index) && shape.requests.fits_in(room) && admitted()
            });
            let index = on_host.inspect(|&host| rooms[host] -= &shape.requests).unwrap_or_else(|| {
                let mut open = (rooms.len()..).zip(&mut nodes);
                open.find_map(|(index, node)| (is_free(index) && node.take(shape, zone)).then_some(index))
                    .unwrap_or_else(|| {
                        let mut node = Node {
                            candidates: empty.candidates.clone(),
                            ceiling: empty.ceiling.clone(),
                            used: Resources::default(),
                        };
                        assert!(node.take(shape, zone), "{shape:?} fits no node");
                        nodes.push(node);
                        rooms.len() + nodes.len() - 1
                    })
            });
            occupied[index] = true;
        }
    }
    nodes.iter().map(|node| node.candidates[0].choice.price).collect()
}

fn candidates<'a>(problem: &Problem<'a>) -> Vec<Candidate<'a>> {
    let all = problem.pools.iter().flat_map(|pool| pool.choices.iter().map(|choice| (choice, &pool.spec.taints)));
    let all = all.map(|(choice, taints)| {
        let daemons = problem.daemons.iter().filter(|daemon| daemon.may_run_on(choice, taints));
        let room = daemons.fold(choice.blueprint.allocatable.clone(), |room, daemon| room - &daemon.requests);
        Candidate { choice, taints, room }
    });
    all.sorted_by_key(|it| it.choice.price).collect()
}

/// The zones that a workload's pods go to in turn. `None` is any.
fn zones_of<'a>(shape: &Shape, zones: &[&'a str]) -> Vec<Option<&'a str>> {
    if shape.spreads.iter().any(|spread| spread.key == label::ZONE) {
        zones.iter().copied().map(Some).collect()
    } else {
        vec![zones.first().copied().filter(|_| !shape.affinity.is_empty())]
    }
}
