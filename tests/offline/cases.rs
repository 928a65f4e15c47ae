//! One rule at a time, from a manifest to the nodes that are bought. An m5.large leaves 1930m to pods.

use itertools::Itertools;
use serde_json::Value;

use crate::{provisioner, tenon, web, workload};

const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";

struct PlanJson(Value);

impl PlanJson {
    fn of(files: &[String]) -> Self {
        let run = tenon("plan -f - -o json", &files.concat());
        Self(serde_json::from_str(&run.out).expect(&run.err))
    }

    fn each(&self, list: &str, field: &str) -> String {
        let values = self.0[list].as_array().into_iter().flatten().map(|entry| &entry[field]);
        values.map(|value| value.as_str().map_or_else(|| value.to_string(), String::from)).sorted().join(" ")
    }

    /// The types that are bought, if every pod has a place.
    #[track_caller]
    fn types(&self) -> String {
        assert_eq!(self.each("unschedulable", "reason"), "");
        self.each("nodes", "instanceType")
    }

    #[track_caller]
    fn assert_waiting(&self, pods: &str, words: &str) {
        assert_eq!(self.each("unschedulable", "pods"), pods);
        assert!(self.each("unschedulable", "reason").contains(words), "{}", self.0);
    }
}

fn object(kind: &str, name: &str, fields: &str) -> String {
    format!("---\n{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}}}, {fields}}}\n")
}

/// A node with room for two CPUs.
fn node(spec: &str, ready: &str) -> String {
    let status = format!("{{allocatable: {{cpu: 2, pods: 9}}, conditions: [{{type: Ready, status: '{ready}'}}]}}");
    object(
        "Node",
        &format!("old, labels: {{{HOST}: old, {ZONE}: us-east-1a}}"),
        &format!("spec: {{{spec}}}, status: {status}"),
    )
}

/// A pod of 1500m.
fn pod(name: &str, spec: &str, status: &str) -> String {
    let containers = "[{name: main, resources: {requests: {cpu: 1500m}}}]";
    object("Pod", name, &format!("spec: {{containers: {containers}, {spec}}}, status: {{{status}}}"))
}

fn affinity(kind: &str, terms: &str) -> String {
    format!("affinity: {{{kind}: {{requiredDuringSchedulingIgnoredDuringExecution: {terms}}}}}")
}

fn node_affinity(terms: &[&str]) -> String {
    let terms = terms.iter().map(|requirement| format!("{{matchExpressions: [{{{requirement}}}]}}")).join(", ");
    affinity("nodeAffinity", &format!("{{nodeSelectorTerms: [{terms}]}}"))
}

fn to_web(key: &str) -> String {
    format!("[{{topologyKey: {key}, labelSelector: {{matchLabels: {{app: web}}}}}}]")
}

fn spread(fields: &str) -> String {
    format!(
        "topologySpreadConstraints: [{{topologyKey: {ZONE}, maxSkew: 1, labelSelector: {{matchLabels: {{app: web}}}}, {fields}}}]"
    )
}

#[test]
fn a_daemon_takes_room_only_where_it_would_run() {
    let types = |taints, fields: &str| {
        let tolerant = web(1, "1500m", "tolerations: [{operator: Exists}]");
        PlanJson::of(&[provisioner(taints), tolerant, workload("DaemonSet", "agent", 1, "1", fields)]).types()
    };
    assert_eq!(types("", ""), "m5.xlarge");
    assert_eq!(types("", "nodeSelector: {kubernetes.io/arch: arm64}"), "m5.large");
    assert_eq!(types("taints: [{key: batch, effect: NoSchedule}]", ""), "m5.large");
}

#[test]
fn daemons_take_pod_slots_too() {
    let files = |replicas| {
        [provisioner("kubelet: {maxPods: 5}"), web(replicas, "1m", ""), workload("DaemonSet", "agent", 1, "0", "")]
    };
    assert_eq!([4, 5].map(|replicas| PlanJson::of(&files(replicas)).types()), ["m5.large", "m5.large m5.large"]);
}

#[test]
fn a_daemons_host_port_is_taken_on_every_node() {
    let with_port = |text: String| text.replace("name: main", "name: main, ports: [{containerPort: 80, hostPort: 80}]");
    assert_eq!(PlanJson::of(&[provisioner(""), with_port(web(2, "1m", ""))]).types(), "m5.large m5.large");
    let daemon = with_port(workload("DaemonSet", "proxy", 1, "1m", ""));
    PlanJson::of(&[provisioner(""), with_port(web(2, "1m", "")), daemon]).assert_waiting("2", "80");
}

#[test]
fn a_larger_disk_makes_room_for_ephemeral_storage() {
    let scratch = web(1, "1, ephemeral-storage: 30Gi", "");
    PlanJson::of(&[provisioner(""), scratch.clone()]).assert_waiting("1", "aws.volumeSize");
    assert_eq!(PlanJson::of(&[provisioner("aws: {volumeSize: 50Gi}"), scratch]).types(), "m5.large");
}

#[test]
fn a_gpu_is_bought_for_a_limit_alone() {
    let trainer = web(1, "1", "").replace("requests:", "limits: {nvidia.com/gpu: 1}, requests:");
    assert_eq!(PlanJson::of(&[trainer]).types(), "g4dn.xlarge");
}

#[test]
fn any_term_may_hold_and_numbers_compare_strictly() {
    let terms = ["key: absent, operator: Exists", "key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ['2']"];
    assert_eq!(PlanJson::of(&[provisioner(""), web(1, "1m", &node_affinity(&terms))]).types(), "m5.xlarge");
}

#[test]
fn old_labels_stand_for_the_new() {
    let old = "nodeSelector: {failure-domain.beta.kubernetes.io/zone: us-east-1c, beta.kubernetes.io/os: linux}";
    assert_eq!(PlanJson::of(&[provisioner(""), web(1, "1m", old)]).each("nodes", "zone"), "us-east-1c");
}

#[test]
fn only_lasting_hard_taints_need_a_toleration_with_their_effect() {
    let pod = web(1, "1m", "tolerations: [{key: batch, operator: Exists, effect: NoExecute}]");
    let plan = |taints| PlanJson::of(&[provisioner(taints), pod.clone()]);
    plan("taints: [{key: batch, effect: NoSchedule}]").assert_waiting("1", "batch");
    assert_eq!(
        plan("taints: [{key: batch, effect: NoExecute}, {key: soft, effect: PreferNoSchedule}]").types(),
        "m5.large"
    );
    assert_eq!(plan("startupTaints: [{key: cni, effect: NoSchedule}]").types(), "m5.large");
}

#[test]
fn a_heavier_provisioner_is_used_up_to_its_limit() {
    let heavy = provisioner("weight: 1, limits: {nodes: 1}")
        .replace("general", "heavy")
        .replace("m5.large, m5.xlarge, m5.2xlarge", "r5.large");
    assert_eq!(PlanJson::of(&[provisioner(""), heavy.clone(), web(2, "1500m", "")]).types(), "m5.large r5.large");
    PlanJson::of(&[heavy, web(2, "1500m", "")]).assert_waiting("1", "limit");
}

#[test]
fn spread_fills_each_zone_and_stops_at_too_few_domains() {
    let plan = |fields| PlanJson::of(&[provisioner(""), web(5, "1m", &spread(fields))]);
    assert_eq!(plan("whenUnsatisfiable: DoNotSchedule").each("nodes", "zone"), "us-east-1a us-east-1b us-east-1c");
    plan("whenUnsatisfiable: DoNotSchedule, minDomains: 4").assert_waiting("2", "minDomains");
}

#[test]
fn a_preference_that_cannot_be_met_leaves_no_pod_waiting() {
    let preferred = "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution:
        [{weight: 1, preference: {matchExpressions: [{key: absent, operator: Exists}]}}]}}";
    let soft = spread("whenUnsatisfiable: ScheduleAnyway").replace(ZONE, "absent");
    assert_eq!(PlanJson::of(&[provisioner(""), web(2, "1m", &format!("{preferred}, {soft}"))]).types(), "m5.large");
}

#[test]
fn affinity_follows_another_workload_and_anti_affinity_binds_both() {
    let pinned = web(1, "1m", &format!("nodeSelector: {{{ZONE}: us-east-1b}}"));
    let plan = |kind, key| {
        PlanJson::of(&[
            provisioner(""),
            pinned.clone(),
            workload("Deployment", "cache", 1, "1m", &affinity(kind, &to_web(key))),
        ])
    };
    assert_eq!(plan("podAffinity", ZONE).each("nodes", "zone"), "us-east-1b");
    assert_eq!(plan("podAffinity", HOST).types(), "m5.large");
    assert_eq!(plan("podAntiAffinity", HOST).types(), "m5.large m5.large");
}

#[test]
fn volumes_run_out_before_cpu_does() {
    let set = |replicas| {
        workload("StatefulSet", "db", replicas, "1m", "")
            .replace("template:", "volumeClaimTemplates: [{metadata: {name: a}}, {metadata: {name: b}}], template:")
    };
    assert_eq!(
        [10, 20].map(|replicas| PlanJson::of(&[provisioner(""), set(replicas)]).types()),
        ["m5.large", "m5.large m5.large"]
    );
}

#[test]
fn a_node_in_the_files_is_filled_first_if_it_can_take_pods() {
    let bought =
        |node: String, other: String| PlanJson::of(&[provisioner(""), node, other, pod("new", "", "")]).types();
    assert_eq!(bought(node("", "True"), pod("done", "nodeName: old", "phase: Succeeded")), "");
    assert_eq!(bought(node("", "True"), pod("running", "nodeName: old", "phase: Running")), "m5.large");
    assert_eq!(bought(node("", "True"), pod("preempting", "", "nominatedNodeName: old")), "m5.large");
    assert_eq!(bought(node("unschedulable: true", "True"), String::new()), "m5.large");
    assert_eq!(bought(node("", "False"), String::new()), "m5.large");
}

#[test]
fn gated_and_departing_pods_buy_nothing() {
    let departing = pod("b, deletionTimestamp: '2026-07-01T00:00:00Z'", "", "");
    assert_eq!(PlanJson::of(&[pod("a", "schedulingGates: [{name: quota}]", ""), departing]).types(), "");
}

#[test]
fn what_no_node_would_mend_is_reported_and_buys_nothing() {
    for (fields, words) in [
        ("volumes: [{name: a, persistentVolumeClaim: {claimName: gone}}]", "PersistentVolumeClaim gone"),
        ("resourceClaims: [{name: gpu}]", "does not model"),
    ] {
        let plan = PlanJson::of(&[web(2, "1", fields)]);
        plan.assert_waiting("2", words);
        assert_eq!(plan.each("nodes", "instanceType"), "");
    }
}

#[test]
fn a_node_whose_driver_reports_too_little_storage_takes_no_new_volume() {
    let types = |is_reported: bool, capacity: &str| {
        let storage = |kind, fields: &str| object(kind, "local", fields).replace("v1", "storage.k8s.io/v1");
        let report =
            format!("storageClassName: local, capacity: {capacity}, nodeTopology: {{matchLabels: {{{HOST}: old}}}}");
        PlanJson::of(&[
            provisioner(""),
            node("", "True"),
            storage("StorageClass", "provisioner: local, volumeBindingMode: WaitForFirstConsumer"),
            storage("CSIDriver", &format!("spec: {{storageCapacity: {is_reported}}}")),
            storage("CSIStorageCapacity", &report),
            object(
                "PersistentVolumeClaim",
                "data",
                "spec: {storageClassName: local, resources: {requests: {storage: 8Gi}}}",
            ),
            web(1, "1", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"),
        ])
        .types()
    };
    assert_eq!([types(true, "7Gi"), types(true, "8Gi"), types(false, "7Gi")], ["m5.large", "", ""]);
}
