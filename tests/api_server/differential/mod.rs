//! Plans for random clusters, checked against the real kube-scheduler.
//!
//! It must accept each planned pod on its planned node, agree with `SchedulerFilters` about further pods on random
//! nodes, and find no node that a Provisioner could make for a pod that the plan calls unschedulable.
//! `TENON_SEEDS=0..1000` chooses the clusters. `TENON_SEEDS=7..8` also prints that one's manifests.

mod generate;
mod scheduler;

use std::mem::discriminant;
use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, stream};
use itertools::Itertools;
use jiff::Timestamp;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::{IteratorRandom, SliceRandom};
use serde_json::Value;
use tenon_api::Manifests;
use tenon_model::{Choice, Host, Pool, Resource, Resources, Shape, Snapshot};
use tenon_policy::{Preview, preview};
use tenon_solver::{Effort, PlannedNode, SchedulerFilters, check};
use tenon_testbed::{Components, ControlPlane};

use generate::RandomCluster;
use scheduler::{RealScheduler, STEERING, text};

const SETTINGS: &str = include_str!("settings.yaml");
const DEFAULT_SEEDS: Range<u64> = 0..40;
/// Rare corners: `matchLabelKeys` where a template's only pod is terminating, and a spread that honours a cordon.
const CORNERS: [u64; 2] = [435, 744];
/// How many pods beyond the plan are tried in each cluster.
const PROBES: usize = 4;

/// How many times the scheduler agreed, by the kind of question.
#[derive(Debug, Default)]
struct Agreements {
    planned: u32,
    unschedulable: u32,
    probes_accepted: u32,
    probes_refused: u32,
}

#[tokio::test]
async fn the_scheduler_agrees_with_plans_for_random_clusters() {
    let seeds = std::env::var("TENON_SEEDS").map_or(DEFAULT_SEEDS, |range| {
        let (from, to) = range.split_once("..").expect("TENON_SEEDS is a range such as 0..1000");
        from.parse().unwrap()..to.parse().unwrap()
    });
    let plane = ControlPlane::start(Components::Scheduler).await;
    plane.apply(SETTINGS).await;
    let scheduler = RealScheduler::new(plane.client());

    let mut agreed = Agreements::default();
    let mut disagreements = Vec::new();
    for seed in seeds.clone().chain(CORNERS.into_iter().filter(|_| seeds == DEFAULT_SEEDS)) {
        let cluster = generate::cluster(seed);
        let files = set_up(&scheduler, &cluster).await;
        if seeds.clone().count() == 1 {
            println!("{files}");
        }
        let preview = plan(&files);
        let filters = SchedulerFilters::new(preview.hosts.clone());
        let comparison = ClusterCheck {
            scheduler: &scheduler,
            agreed: &mut agreed,
            seed,
            cluster: &cluster,
            preview: &preview,
            filters,
        };
        disagreements.extend(comparison.run().await.err().map(|what| format!("seed {seed}: {what}")));
        scheduler.clear().await;
    }
    println!("seeds {seeds:?}: {agreed:?}");
    assert!(disagreements.is_empty(), "{} disagreements:\n{}", disagreements.len(), disagreements.join("\n"));
    if seeds == DEFAULT_SEEDS {
        let Agreements { planned, unschedulable, probes_accepted, probes_refused } = agreed;
        assert!([planned, unschedulable, probes_accepted, probes_refused].iter().all(|&count| count >= 10));
    }
}

/// Creates the objects that exist already. Returns a dump of that, followed by the manifests that are yet to come.
async fn set_up(scheduler: &RealScheduler, cluster: &RandomCluster) -> String {
    let mut objects = [&cluster.provisioners[..], &cluster.daemons, &cluster.workloads].concat();
    for object in &cluster.storage {
        objects.push(scheduler.create(object).await);
    }
    for (node, ebs_slots) in &cluster.nodes {
        objects.extend(scheduler.add_node(node.clone(), (*ebs_slots).into()).await);
    }
    let files = |objects: &[Value]| format!("{SETTINGS}---\n{}\n", objects.iter().join("\n---\n"));
    let so_far = Manifests::parse("cluster", &files(&objects)).unwrap();
    for (node, daemon) in so_far.nodes.iter().cartesian_product(&so_far.daemons) {
        if daemon.may_run_on(&Host::of(node), &node.taints) {
            objects.push(scheduler.run(source(&cluster.daemons, daemon), &node.meta.name, false).await);
        }
    }
    for pod in &cluster.running {
        let node = text(&cluster.nodes[pod.node].0["metadata"]["name"]);
        objects.push(scheduler.run(&cluster.workloads[pod.workload], &node, pod.terminating).await);
    }
    files(&objects)
}

fn plan(files: &str) -> Preview {
    let manifests = Manifests::parse("cluster", files).unwrap();
    let mut snapshot = Snapshot::default();
    for change in manifests.changes() {
        snapshot.apply(change, Timestamp::UNIX_EPOCH);
    }
    snapshot.catalog = Some(Arc::new(generate::catalog()));
    preview(&snapshot, &manifests.missing_pods(), Effort::Fast)
}

/// The manifest that `shape` was read from.
fn source<'a>(manifests: &'a [Value], shape: &Shape) -> &'a Value {
    manifests.iter().find(|manifest| manifest["metadata"]["name"] == *shape.workload.key.name).unwrap()
}

/// One cluster, put to the scheduler. `filters` is kept in step with it.
struct ClusterCheck<'a> {
    scheduler: &'a RealScheduler,
    agreed: &'a mut Agreements,
    seed: u64,
    cluster: &'a RandomCluster,
    preview: &'a Preview,
    filters: SchedulerFilters,
}

impl ClusterCheck<'_> {
    async fn run(mut self) -> Result<(), String> {
        self.schedule_planned_pods().await?;
        self.try_unschedulable_pods().await?;
        self.probe().await
    }

    async fn schedule_planned_pods(&mut self) -> Result<(), String> {
        let Preview { plan, pools, .. } = self.preview;
        let steps = check(&self.preview.problem(), plan)
            .map_err(|faults| format!("the plan fails its own check: {faults:?}"))?;
        let host = |(index, node): (usize, &PlannedNode)| {
            self.host(&format!("planned-{index}"), &pools[node.pool], &pools[node.pool].choices[node.choice])
        };
        self.launch(plan.nodes.iter().enumerate().map(host).collect()).await;
        for step in steps {
            let node = self.filters.hosts()[step.host].name.clone();
            let (result, pod) = self.scheduler.submit(source(&self.cluster.workloads, &step.shape), Some(&node)).await;
            result.map_err(|why| format!("{:?} is planned for {node}, and refused: {why}", step.shape))?;
            compare_admission(&step.shape, &pod)?;
            self.filters.place(&step.shape, step.host);
            self.agreed.planned += 1;
        }
        Ok(())
    }

    /// Launches all that the limits still allow. But further nodes bring further domains, which can break a spread
    /// that one node alone would meet: so if `filters` accepts such a node, only that is launched.
    async fn try_unschedulable_pods(&mut self) -> Result<(), String> {
        let left = &self.preview.plan.unschedulable;
        if left.is_empty() {
            return Ok(());
        }
        let mut candidates = self.candidates();
        let takes_any = |filters: &SchedulerFilters, host| {
            left.iter()
                .any(|pods| pods.shape.obstacle.is_none() && filters.pre_filter(&pods.shape).failure(host).is_none())
        };
        let serves = |candidate: &&Host| {
            let mut filters = self.filters.clone();
            let host = filters.add_host((*candidate).clone());
            takes_any(&filters, host)
        };
        // tenon buys no node just so that its DaemonSet pod draws a waiting pod to some other node.
        let attracts = |candidate: &Host| {
            let mut terms = left.iter().flat_map(|pods| &pods.shape.affinity);
            terms.any(|term| candidate.pods.iter().any(|(daemon, _)| term.selector.matches(daemon)))
        };
        if (0..self.filters.hosts().len()).any(|host| takes_any(&self.filters, host)) {
            candidates.clear();
        } else if let Some(best) = candidates.iter().find(serves) {
            candidates = vec![best.clone()];
        } else {
            candidates.retain(|candidate| !attracts(candidate));
        }
        self.launch(candidates).await;
        for pods in left {
            if let (Ok(node), _) = self.scheduler.submit(source(&self.cluster.workloads, &pods.shape), None).await {
                return Err(format!("{:?} runs on {node}, though the plan says: {}", pods.shape, pods.reason));
            }
            self.agreed.unschedulable += 1;
        }
        Ok(())
    }

    /// Draws the kind of filter failure first, then a pod and a node, so that rare kinds are tried as often as others.
    async fn probe(&mut self) -> Result<(), String> {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        for _ in 0..PROBES {
            let mut pairs = Vec::new();
            for (shape, _) in &self.preview.demand {
                let pre_filter = self.filters.pre_filter(shape);
                pairs.extend((0..self.filters.hosts().len()).map(|host| (shape, host, pre_filter.failure(host))));
            }
            pairs.shuffle(&mut rng);
            let kinds = pairs.into_iter().unique_by(|(.., failure)| failure.as_ref().map(discriminant));
            let Some((shape, host, failure)) = kinds.choose(&mut rng) else { break };
            let node = self.filters.hosts()[host].name.clone();
            let failure = shape.obstacle.as_ref().map(ToString::to_string).or(failure.map(|it| it.to_string()));
            match (self.scheduler.submit(source(&self.cluster.workloads, shape), Some(&node)).await.0, failure) {
                (Err(_), Some(_)) => self.agreed.probes_refused += 1,
                (Ok(_), None) => {
                    self.filters.place(shape, host);
                    self.agreed.probes_accepted += 1;
                }
                (real, ours) => {
                    return Err(format!("{shape:?} on {node}: the scheduler says {real:?}, tenon {ours:?}"));
                }
            }
        }
        Ok(())
    }

    /// Every node that a Provisioner could make after the plan's.
    fn candidates(&self) -> Vec<Host> {
        let mut hosts = Vec::new();
        for (index, pool) in self.preview.pools.iter().enumerate() {
            let mut usage = pool.usage.clone();
            for node in self.preview.plan.nodes.iter().filter(|node| node.pool == index) {
                usage.add(&pool.choices[node.choice].template.capacity);
            }
            let allowed = |choice: &&Choice| pool.spec.limits.broken_by(&usage, &choice.template.capacity).is_none();
            for choice in pool.choices.iter().filter(allowed) {
                hosts.push(self.host(&format!("possible-{}", hosts.len()), pool, choice));
            }
        }
        hosts
    }

    /// A new node with its DaemonSets' pods.
    fn host(&self, name: &str, pool: &Pool, choice: &Choice) -> Host {
        let mut host = choice.host(format!("{name}-of-{}", self.seed).into(), &pool.spec);
        let daemons = self.preview.daemons.iter().filter(|daemon| daemon.may_run_on(&host, &host.taints));
        host.pods = daemons.map(|daemon| (daemon.clone(), 1)).collect();
        host
    }

    async fn launch(&mut self, hosts: Vec<Host>) {
        let launch = async |host: &Host| {
            self.scheduler.add_host(host).await;
            for (daemon, _) in &host.pods {
                self.scheduler.run(source(&self.cluster.daemons, daemon), &host.name, false).await;
            }
        };
        stream::iter(&hosts).for_each_concurrent(8, launch).await;
        self.scheduler.catch_up().await;
        for host in hosts {
            self.filters.add_host(host);
        }
    }
}

/// A fit shows only that a request is not too low. This shows that it is what the API server made of the template.
fn compare_admission(foreseen: &Shape, admitted: &Value) -> Result<(), String> {
    let real = Manifests::parse("pod", &admitted.to_string()).unwrap().pods.remove(0).shape;
    let asked = |shape: &Shape| {
        let is_own =
            |resource: &Resource| *resource != Resource::VolumeAttachments && !resource.name().starts_with(STEERING);
        (shape.requests.iter().filter(|(resource, _)| is_own(resource)).collect::<Resources>(), shape.priority)
    };
    if asked(foreseen) == asked(&real) { Ok(()) } else { Err(format!("{foreseen:?} is admitted as {real:?}")) }
}
