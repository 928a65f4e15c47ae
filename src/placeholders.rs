//! `tenon placeholders`: pods that make another autoscaler buy room for a Provisioner's pods, before those move.

use std::iter::once;
use std::process::ExitCode;

use anyhow::Context;
use itertools::Itertools;
use serde_json::{Value, json};
use tenon_model::{Name, Node, Operator, Pod, Requirement, Resource, Resources, Snapshot, Taint, label};

use crate::cluster::ClusterTarget;
use crate::output;

const PRIORITY_CLASS: &str = "tenon-placeholder";
/// A placeholder that nothing has preempted ends by itself after this many seconds.
const LIFE: u32 = 6 * 3600;

#[derive(clap::Args)]
pub(crate) struct PlaceholdersArguments {
    /// The Provisioner whose pods are to move
    provisioner: Name,
    /// The placeholders' image, which only has to keep running
    #[arg(long, value_name = "IMAGE", default_value = "registry.k8s.io/pause:3.10")]
    image: String,
    #[command(flatten)]
    target: ClusterTarget,
}

pub(crate) fn run(arguments: &PlaceholdersArguments) -> anyhow::Result<ExitCode> {
    output::print(format_args!("{:#}\n", manifests(&arguments.target.connect()?.snapshot()?, arguments)?))?;
    Ok(ExitCode::SUCCESS)
}

fn manifests(
    snapshot: &Snapshot,
    PlaceholdersArguments { provisioner, image, .. }: &PlaceholdersArguments,
) -> anyhow::Result<Value> {
    let stored = snapshot.provisioner(provisioner).with_context(|| format!("there is no Provisioner {provisioner}"))?;
    let taints = &stored.spec.as_ref().map_err(Clone::clone)?.taints;
    // Any other pod preempts them, and Cluster Autoscaler still buys for them.
    let class = json!({
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": PRIORITY_CLASS, "labels": {label::PLACEHOLDER: provisioner}},
        "value": -1,
        "preemptionPolicy": "Never",
    });
    let nodes = snapshot.nodes().filter(|node| node.labels.get(label::PROVISIONER) == Some(provisioner));
    let pods = nodes.flat_map(|node| snapshot.workload_on(node).map(move |pod| (pod, node)));
    let pods = pods.map(|(pod, node)| placeholder(pod, node, provisioner, taints, image));
    Ok(json!({"apiVersion": "v1", "kind": "List", "items": once(class).chain(pods).collect_vec()}))
}

/// It has none of the pod's labels, which Services select on. Staying in the pod's zone keeps its spread and volumes.
fn placeholder(pod: &Pod, node: &Node, provisioner: &Name, taints: &[Taint], image: &str) -> Value {
    let shape = &pod.shape;
    let mut requests = shape.requests.clone();
    [Resource::Pods, Resource::VolumeAttachments].iter().for_each(|implied| requests.set(implied, 0));
    let devices: Resources = requests.extended().collect();

    let zone = node.labels.get(label::ZONE).map(|zone| Requirement::equals(label::ZONE, zone.clone()));
    let elsewhere = Requirement::new::<Name>(label::PROVISIONER, Operator::DoesNotExist, []);
    let terms = shape
        .node_selector
        .0
        .iter()
        .map(|term| json!({"matchExpressions": term.0.iter().chain(&zone).chain([&elsewhere]).collect_vec()}));
    let mut affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms.collect_vec()}}});
    let alike = json!({"tenon.sh/shape": shape.digest()});
    if !shape.host_ports.is_empty() || shape.anti_affinity.iter().any(|term| term.key == label::HOSTNAME) {
        let apart = json!({"topologyKey": label::HOSTNAME, "labelSelector": {"matchLabels": alike}});
        affinity["podAntiAffinity"] = json!({"requiredDuringSchedulingIgnoredDuringExecution": [apart]});
    }
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": format!("placeholder-{}", pod.uid),
            "labels": {label::PLACEHOLDER: provisioner, "tenon.sh/shape": shape.digest()},
            "annotations": {label::KARPENTER_DO_NOT_DISRUPT: "true"},
        },
        "spec": {
            "priorityClassName": PRIORITY_CLASS,
            "activeDeadlineSeconds": LIFE,
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": false,
            "affinity": affinity,
            "tolerations": taints.iter().map(|taint| json!({"key": taint.key, "operator": "Exists"})).collect_vec(),
            "containers": [{"name": "placeholder", "image": image, "resources": {"requests": requests, "limits": devices}}],
        },
    })
}
