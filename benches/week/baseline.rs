//! The autoscaler to compare with, after Karpenter's documented defaults. It knows resources and nothing else.
//!
//! It plans first-fit-decreasing, and buys the cheapest type that holds each node's pods. It consolidates at once for
//! any saving, N nodes to at most one, those with the fewest pods first, within the same budget of 10%. It leaves the
//! placing of pods to the scheduler.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use itertools::Itertools;
use tenon_engine::{Clock, Cloud, Cluster};
use tenon_model::provisioner::Resolved;
use tenon_model::{
    Choice, InstanceId, LaunchRequest, Node, NodePatch, NodeSettings, Override, Pod, Pool, Price, Provisioner,
    Resources, Snapshot, Taint,
};
use tenon_sim::SimClient;

use crate::first_fit::FirstFitPacker;

const TICK: Duration = Duration::from_secs(2);

struct Baseline {
    client: Arc<SimClient>,
    pool: Pool,
    resolved: Resolved,
    snapshot: Snapshot,
    /// Each instance's index among the pool's choices.
    instances: BTreeMap<InstanceId, usize>,
    launches: u64,
    /// The nodes of the consolidation under way.
    leaving: Vec<InstanceId>,
}

pub(crate) async fn run(client: Arc<SimClient>, provisioner: Provisioner, clock: Clock) {
    let spec = provisioner.spec.expect("the benchmark's Provisioner is valid");
    let (catalog, resolved) =
        (client.catalog().await.expect("no faults"), client.resolve(&spec.aws).await.expect("no faults"));
    let mut changes = client.watch();
    let pool = Pool::new(&provisioner.meta.name, &spec, &catalog);
    let mut baseline = Baseline {
        client,
        pool,
        resolved,
        snapshot: Snapshot::default(),
        instances: BTreeMap::new(),
        launches: 0,
        leaving: Vec::new(),
    };
    while let Some(first) = changes.next().await {
        tokio::time::sleep(TICK).await;
        for change in [first].into_iter().chain(std::iter::from_fn(|| changes.next().now_or_never().flatten())) {
            baseline.snapshot.apply(change, clock.now());
        }
        let busy = baseline.provision().await;
        if baseline.instances.keys().all(|id| baseline.node(id).is_some_and(|node| node.ready)) {
            if !baseline.leaving.is_empty() {
                baseline.drain().await;
            } else if !busy {
                baseline.consolidate().await;
            }
        }
    }
}

impl Baseline {
    fn node(&self, id: &InstanceId) -> Option<&Arc<Node>> {
        self.snapshot.node_on(id)
    }

    fn pods<'a>(&'a self, id: &InstanceId) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        let on_node = self.node(id).into_iter().flat_map(|node| self.snapshot.pods.on(&node.meta.name));
        on_node.filter(|pod| !pod.shape.is_node_bound())
    }

    fn room(&self, choice: &Choice) -> Resources {
        self.snapshot
            .daemon_sets
            .shapes()
            .fold(choice.template.allocatable.clone(), |room, daemon| room - &daemon.requests)
    }

    fn price(&self, choice: usize) -> Price {
        self.pool.choices[choice].price
    }

    /// The choices that have more room of some kind than any cheaper one, each with that room.
    fn sizes(&self) -> Vec<(usize, Resources)> {
        let mut sizes = Vec::<(usize, Resources)>::new();
        for (index, room) in self.pool.choices.iter().map(|choice| self.room(choice)).enumerate() {
            if !sizes.iter().any(|(_, cheaper)| room.fits_in(cheaper)) {
                sizes.push((index, room));
            }
        }
        sizes
    }

    fn first_fit(&self) -> FirstFitPacker<'_> {
        let pods = self.snapshot.pods.iter().filter(|pod| !pod.shape.is_node_bound());
        let requests = pods.map(|pod| &pod.shape).unique().map(|shape| &shape.requests).collect_vec();
        let free = self.instances.iter().map(|(id, &choice)| {
            (id, self.pods(id).fold(self.room(&self.pool.choices[choice]), |room, pod| room - &pod.shape.requests))
        });
        let rooms = free.filter(|(_, room)| requests.iter().any(|it| it.fits_in(room))).collect();
        FirstFitPacker { rooms, sizes: self.sizes() }
    }

    /// What the pending pods and those of `leaving` request.
    fn requests<'a>(&'a self, leaving: &'a [InstanceId]) -> impl Iterator<Item = &'a Resources> {
        let pending = self.snapshot.pods.unbound().map(|unbound| &unbound.pod).filter(|pod| !pod.shape.is_node_bound());
        let pods = pending.chain(leaving.iter().flat_map(|id| self.pods(id))).filter(|pod| !pod.is_deleting());
        pods.map(|pod| &pod.shape.requests)
    }

    /// Buys for the pending pods, and says whether there are any.
    async fn provision(&mut self) -> bool {
        let pending = self.snapshot.pods.unbound().any(|unbound| !unbound.pod.shape.is_node_bound());
        if pending {
            let bought = self.first_fit().buy(self.requests(&self.leaving), &self.leaving, usize::MAX);
            for choice in bought.unwrap_or_default() {
                self.launch(choice).await;
            }
        }
        pending
    }

    async fn launch(&mut self, index: usize) {
        let Choice { offering, template, .. } = &self.pool.choices[index];
        let subnet =
            self.resolved.subnets.iter().find(|subnet| subnet.zone == offering.zone).expect("a subnet in each zone");
        let only = Override {
            instance_type: offering.instance_type.clone(),
            zone: offering.zone.clone(),
            subnet: subnet.id.clone(),
            image: self.resolved.image_for(&template.instance_type).expect("an image for each type").id.clone(),
            ..Override::default()
        };
        self.launches += 1;
        let request = LaunchRequest {
            token: self.launches.to_string().into(),
            count: 1,
            provisioner: self.pool.name.clone(),
            capacity_type: offering.capacity_type,
            overrides: vec![only],
            node: NodeSettings::default(),
        };
        let outcome = self.client.launch(&request).await.expect("no faults");
        self.instances.extend(outcome.instances.into_iter().map(|(id, _)| (id, index)));
    }

    async fn consolidate(&mut self) {
        let budget = self.instances.len().div_ceil(10);
        let nodes = self.instances.keys().sorted_by_cached_key(|id| self.pods(id).count()).cloned().collect_vec();
        let empty = nodes.iter().take_while(|id| self.pods(id).next().is_none()).count().min(budget);
        let runs = (2..=budget).rev().map(|length| &nodes[..length]);
        let sets = [&nodes[..empty]].into_iter().filter(|set| !set.is_empty()).chain(runs).chain(nodes.chunks(1));
        let first_fit = self.first_fit();
        let mut with_one_node = sets.filter_map(|set| Some((set, first_fit.buy(self.requests(set), set, 1)?)));
        let found = with_one_node.find(|(set, bought)| {
            let before: Price = set.iter().map(|id| self.price(self.instances[id])).sum();
            bought.iter().all(|&choice| self.price(choice) < before)
        });
        if let Some((set, bought)) = found {
            self.leaving = set.to_vec();
            for node in set.iter().filter_map(|id| self.node(id)) {
                let patch = NodePatch { add_taints: vec![Taint::leaving()], ..NodePatch::default() };
                self.client.patch_node(node, &patch).await.expect("the watch is up to date");
            }
            for choice in bought {
                self.launch(choice).await;
            }
        }
    }

    async fn drain(&mut self) {
        for id in self.leaving.clone() {
            for pod in self.pods(&id).filter(|pod| !pod.is_deleting()) {
                self.client.evict(pod).await.expect("no budgets");
            }
            if let Some(node) = self.node(&id).filter(|_| self.pods(&id).next().is_none()) {
                self.client.terminate(std::slice::from_ref(&id)).await.expect("no faults");
                self.client.remove_node(node).await.expect("no faults");
                self.instances.remove(&id);
                self.leaving.retain(|other| *other != id);
            }
        }
    }
}
