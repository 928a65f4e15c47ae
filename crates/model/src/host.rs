//! A place where pods are or could be.

use crate::{Labelled, Labels, Name, Node, NodeSelector, Resource, Resources, Shape, Taint, label};

/// A node, or a launch in flight as the node that it will become, with the pods that count on it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Host {
    /// The node's name, or else the Machine's.
    pub name: Name,
    /// Its labels.
    pub labels: Labels,
    /// Its taints.
    pub taints: Vec<Taint>,
    /// What pods may use in all.
    pub allocatable: Resources,
    /// The pods on it or expected on it, DaemonSets' included.
    pub pods: Vec<(Shape, u32)>,
    /// Pods that are being deleted. They hold room and ports and bear on affinity, but spread does not count them.
    pub terminating: Vec<Shape>,
    /// It takes no further pods, whatever they tolerate. It still forms a topology domain.
    pub closed: bool,
}

impl Host {
    /// `node`, with no pods.
    pub fn of(node: &Node) -> Self {
        Self {
            name: node.meta.name.clone(),
            labels: node.labels.clone(),
            taints: node.taints.clone(),
            allocatable: node.allocatable.clone(),
            ..Self::default()
        }
    }

    /// Every shape that takes room here, with its count.
    pub fn occupants(&self) -> impl Iterator<Item = (&Shape, u32)> {
        self.pods.iter().map(|(shape, count)| (shape, *count)).chain(self.terminating.iter().map(|shape| (shape, 1)))
    }

    /// What is left for further pods.
    pub fn room(&self) -> Resources {
        let less = |room: Resources, (shape, count): (&Shape, u32)| {
            if count == 1 { room - &shape.requests } else { room - &(&shape.requests * count) }
        };
        self.occupants().fold(self.allocatable.clone(), less)
    }

    /// The millicores that its pods request.
    pub fn requested_cpu(&self) -> i64 {
        self.occupants().map(|(shape, count)| shape.requests.get(&Resource::Cpu).saturating_mul(count.into())).sum()
    }

    /// Puts `count` more pods of `shape` here.
    pub fn add(&mut self, shape: &Shape, count: u32) {
        match self.pods.iter_mut().find(|(present, _)| present == shape) {
            Some((_, present)) => *present += count,
            None => self.pods.push((shape.clone(), count)),
        }
    }

    /// Takes one pod of `shape` away.
    pub fn remove(&mut self, shape: &Shape) {
        match self.pods.iter().position(|(present, _)| present == shape) {
            Some(index) if self.pods[index].1 > 1 => self.pods[index].1 -= 1,
            Some(index) => drop(self.pods.remove(index)),
            None => {}
        }
    }
}

impl Labelled for Host {
    fn label(&self, key: &str) -> Option<&str> {
        if key == NodeSelector::NAME_FIELD {
            return Some(&self.name);
        }
        self.labels.label(key).or_else(|| self.labels.label(label::canonical(key)))
    }
}
