//! What a pass and a survey cost in a large cluster at rest.
//!
//! `cargo bench --no-default-features --bench scale`

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use jiff::SignedDuration;
use serde_json::{Value, json};
use tenon_api::Manifests;
use tenon_model::snapshot::Resolution;
use tenon_model::{Change, Key, Machine, Name, Node, Pod, PodSpec, Scheduling, Shape, Snapshot, Workload, label};
use tenon_policy::{decide, survey};
use tenon_sim::{START, Simulation, State};

/// Thirty fill a node.
const PODS: usize = 15_000;
const REPLICAS: usize = 100;

fn main() -> Result<()> {
    println!("| Nodes | Pods | Idle pass, ms | Survey, ms | Survey with a fifth of the pods gone, ms |");
    println!("|---|---|---|---|---|");
    let original = scaled_up()?;
    for copies in [1, 10] {
        let mut snapshot = multiplied(&original, copies)?;
        let now = START + SignedDuration::from_hours(1);
        let (nodes, pods) = (snapshot.nodes().len(), snapshot.pods.iter().count());
        let pass = median(|| drop(decide(&snapshot, now, 0)));
        let at_rest = median(|| drop(survey(&snapshot, now, 0)));

        for pod in snapshot.pods.iter().step_by(5).cloned().collect_vec() {
            snapshot.apply(Change::PodRemoved(pod.key.clone(), pod.uid.clone()), START);
        }
        let thinned = median(|| drop(survey(&snapshot, now, 0)));
        ensure!(!survey(&snapshot, now, 0).proposals.is_empty(), "the survey found nothing to consolidate");
        println!(
            "| {nodes} | {pods} | {:.1} | {} | {} |",
            pass.as_secs_f64() * 1e3,
            at_rest.as_millis(),
            thinned.as_millis()
        );
    }
    Ok(())
}

fn median(mut work: impl FnMut()) -> Duration {
    let time = |_| {
        let started = Instant::now();
        work();
        started.elapsed()
    };
    (0..3).map(time).sorted().nth(1).unwrap_or_default()
}

fn object(api_version: &str, kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A simulated cluster that the daemon has itself scaled up to full nodes.
fn scaled_up() -> Result<State> {
    let tenon = |kind, spec| object("tenon.sh/v1alpha1", kind, "general", &spec);
    let deployment = |index: usize| {
        let labels = json!({"app": format!("web-{index}")});
        let requests = json!({"cpu": "260m", "memory": format!("{}Mi", 128 << (index % 3))});
        let pod = json!({"containers": [{"name": "main", "resources": {"requests": requests}}]});
        let template = json!({"metadata": {"labels": labels}, "spec": pod});
        let spec = json!({"replicas": REPLICAS, "selector": {"matchLabels": labels}, "template": template});
        object("apps/v1", "Deployment", &format!("web-{index}"), &spec)
    };
    let eight_cores = json!({"key": "karpenter.k8s.aws/instance-cpu", "operator": "In", "values": ["8"]});
    let settings =
        [tenon("Provisioner", json!({"requirements": [eight_cores]})), tenon("Scenario", json!({"duration": "5m"}))];
    let objects = (0..PODS / REPLICAS).map(deployment).chain(settings);
    let manifests = Manifests::parse("scale.yaml", &objects.map(|object| format!("---\n{object}\n")).join(""))?;
    let outcome = Simulation::new(manifests, Arc::new(tenon_api::built_in_catalog()))?.run(0);
    ensure!(outcome.violations.is_empty() && outcome.end.pending().next().is_none(), "the scale-up failed");
    Ok(outcome.end)
}

/// The daemon's view of so many copies of `original`, each with nodes and a namespace of its own.
fn multiplied(original: &State, copies: usize) -> Result<Snapshot> {
    let provisioner = original.provisioners.values().next().context("no Provisioner")?;
    let mut changes = vec![Change::Provisioner(provisioner.clone()), Change::Synced];
    for copy in 0..copies {
        let rename = |name: &mut Name| *name = format!("{name}-{copy}").into();
        for mut node in original.nodes.values().map(|node| Node::clone(node)) {
            let hostname = node.labels.get_mut(label::HOSTNAME);
            [&mut node.meta.name, &mut node.meta.uid].into_iter().chain(hostname).for_each(rename);
            node.instance.iter_mut().for_each(|id| rename(&mut id.0));
            changes.push(Change::Node(node.into()));
        }
        for mut machine in original.machines.values().map(|machine| Machine::clone(machine)) {
            let instance = machine.status.instance.as_mut().map(|instance| &mut instance.id.0);
            [&mut machine.meta.name].into_iter().chain(instance).chain(&mut machine.status.node).for_each(rename);
            changes.push(Change::Machine(machine.into()));
        }
        let mut shapes = BTreeMap::<Shape, Shape>::new();
        for mut pod in original.pods.values().map(|pod| Pod::clone(pod)) {
            rename(&mut pod.key.namespace);
            if let Scheduling::Bound(node) = &mut pod.scheduling {
                rename(node);
            }
            let workload = Workload {
                key: Key::new(pod.key.namespace.clone(), pod.shape.workload.key.name.clone()),
                ..pod.shape.workload
            };
            let moved = |shape: &Shape| PodSpec { workload, ..PodSpec::clone(shape) }.into();
            pod.shape = shapes.entry(pod.shape).or_insert_with_key(moved).clone();
            changes.push(Change::Pod(pod.into()));
        }
    }

    let mut snapshot = Snapshot::default();
    changes.into_iter().for_each(|change| snapshot.apply(change, START));
    let result = provisioner.status.resolved.clone().ok_or_else(String::new);
    let resolution = Resolution { settings: provisioner.spec.clone()?.aws, at: START, result };
    snapshot.cloud.resolutions.insert(provisioner.meta.name.clone(), resolution.into());
    snapshot.catalog = Some(Arc::new(tenon_api::built_in_catalog()));
    Ok(snapshot)
}
