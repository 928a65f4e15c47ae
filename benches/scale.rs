//! What a pass and a survey cost in a large cluster at rest.
//!
//! `cargo bench --no-default-features --bench scale`

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use jiff::SignedDuration;
use serde_json::json;
use tenon_api::Manifests;
use tenon_model::snapshot::Resolution;
use tenon_model::{Change, Snapshot};
use tenon_policy::{decide, survey};
use tenon_sim::{START, Simulation};

const PODS_PER_NODE: usize = 30;
const REPLICAS: usize = 100;

fn main() -> Result<()> {
    println!(
        "| Nodes | Pods | Idle pass, ms | Survey, ms | Survey with a fifth of the pods gone, ms |\n|---|---|---|---|---|"
    );
    for nodes in [500, 5000] {
        let mut snapshot = cluster(nodes)?;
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

/// The daemon's view of a simulated cluster that it has itself scaled up to `nodes` full nodes.
fn cluster(nodes: usize) -> Result<Snapshot> {
    let tenon = |kind, spec| json!({"apiVersion": "tenon.sh/v1alpha1", "kind": kind, "metadata": {"name": "general"}, "spec": spec});
    let deployment = |index: usize| {
        let labels = json!({"app": format!("web-{index}")});
        let requests = json!({"cpu": "260m", "memory": format!("{}Mi", 128 << (index % 3))});
        let pod = json!({"containers": [{"name": "main", "resources": {"requests": requests}}]});
        let spec = json!({"replicas": REPLICAS, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": format!("web-{index}")}, "spec": spec})
    };
    let eight_cores = json!({"key": "karpenter.k8s.aws/instance-cpu", "operator": "In", "values": ["8"]});
    let settings =
        [tenon("Provisioner", json!({"requirements": [eight_cores]})), tenon("Scenario", json!({"duration": "5m"}))];
    let objects = (0..nodes * PODS_PER_NODE / REPLICAS).map(deployment).chain(settings);
    let manifests = Manifests::parse("scale.yaml", &objects.map(|object| format!("---\n{object}\n")).join(""))?;
    let catalog = Arc::new(tenon_api::built_in_catalog());
    let outcome = Simulation::new(manifests, catalog.clone())?.run(0);
    ensure!(outcome.violations.is_empty() && outcome.end.pending().next().is_none(), "the scale-up failed");

    let mut snapshot = Snapshot::default();
    for (at, change) in outcome.journal.into_iter().chain([(outcome.duration, Change::Synced)]) {
        snapshot.apply(change, START + at);
    }
    let provisioner = snapshot.provisioner("general").context("no Provisioner")?.clone();
    let result = provisioner.status.resolved.clone().ok_or_else(String::new);
    let resolution = Resolution { settings: provisioner.spec.clone()?.aws, at: START, result };
    snapshot.cloud.resolutions.insert(provisioner.meta.name.clone(), resolution.into());
    snapshot.catalog = Some(catalog);
    Ok(snapshot)
}
