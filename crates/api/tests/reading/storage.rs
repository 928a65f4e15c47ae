//! Claims, volumes and classes.

use tenon_model::{Resource, Shape};

use crate::{read, shape, workload};

const MOUNT: &str = "volumes: [{name: a, persistentVolumeClaim: {claimName: data}}]";
const TEMPLATES: &str = "volumeClaimTemplates: [{metadata: {name: data}, spec: {}}]";

fn claim(name: &str, spec: &str) -> String {
    format!("{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {name}}}, spec: {{{spec}}}}}")
}

fn volume(labels: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: disk, labels: {{{labels}}}}},
          spec: {{csi: {{driver: ebs.csi.aws.com}}, {spec}}}}}"
    )
}

fn default_class(mode: &str) -> String {
    format!(
        "{{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: ebs.csi.aws.com, volumeBindingMode: {mode},
          metadata: {{name: gp3, annotations: {{storageclass.kubernetes.io/is-default-class: 'true'}}}},
          allowedTopologies: [{{matchLabelExpressions: [{{key: zone, values: [b]}}]}}]}}"
    )
}

/// Where it may run, its EBS slots, and whether only the scheduler may bind it.
fn needs(pod: &Shape) -> (String, i64, bool) {
    assert_eq!(pod.obstacle, None);
    let topology = Vec::from_iter(pod.volumes.topology.iter().map(ToString::to_string)).join("; ");
    (topology, pod.requests.get(&Resource::VolumeAttachments), pod.volumes.unbound)
}

#[test]
fn a_bound_volume_holds_its_pod_by_affinity_or_by_label() {
    let bound = claim("data", "volumeName: disk");
    let affinity =
        "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [c]}]}]}}";
    assert_eq!(needs(&shape(MOUNT, &[&bound, &volume("", affinity)])), ("zone=c".into(), 1, false));
    let labelled = volume("failure-domain.beta.kubernetes.io/zone: a__b", "claimRef: {namespace: default, name: data}");
    assert_eq!(needs(&shape(MOUNT, &[&claim("data", ""), &labelled])).0, "topology.kubernetes.io/zone In [a, b]");
}

#[test]
fn an_unbound_claim_goes_where_its_class_allows() {
    let class = default_class("WaitForFirstConsumer");
    assert_eq!(needs(&shape(MOUNT, &[&claim("data", ""), &class])), ("zone=b".into(), 1, true));
    let ephemeral = "volumes: [{name: a, ephemeral: {volumeClaimTemplate: {spec: {}}}},
                               {name: b, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: gp3}}}}]";
    assert_eq!(needs(&shape(ephemeral, &[&class])), ("zone=b".into(), 2, true));
}

#[test]
fn a_chart_that_leaves_the_class_to_the_cluster_is_planned_as_if_on_ebs() {
    let set = read(&[&workload("StatefulSet", TEMPLATES, "")]).workloads.remove(0);
    assert_eq!(needs(&set.shape), (String::new(), 1, true));
}

#[test]
fn a_pod_waits_for_a_claim_that_no_node_would_mend() {
    let why = |others: &[&str]| shape(MOUNT, others).obstacle.as_ref().unwrap().to_string();
    assert_eq!(why(&[]), "waits for the PersistentVolumeClaim data, which does not exist");
    assert!(why(&[&claim("data", "volumeName: disk")]).ends_with("whose volume disk does not exist"));
    assert!(why(&[&claim("data", ""), &default_class("Immediate")]).ends_with("binds immediately"));
}

#[test]
fn a_stateful_sets_pod_returns_to_the_volume_that_it_left() {
    let set = workload("StatefulSet", &format!("replicas: 3, {TEMPLATES}"), "");
    let kept = [claim("data-web-1", "volumeName: disk"), volume("topology.kubernetes.io/zone: c", "")];
    let set = read(&[&set, &kept[0], &kept[1]]).workloads.remove(0);
    assert_eq!(needs(set.replica(1)).0, "topology.kubernetes.io/zone=c");
    assert!(set.missing.contains(&(set.replica(1).clone(), 1)) && set.missing.contains(&(set.shape.clone(), 2)));
}

#[test]
fn the_users_of_a_claim_for_one_pod_repel_each_other() {
    let pod = shape(MOUNT, &[&claim("data", "volumeName: disk, accessModes: [ReadWriteOncePod]"), &volume("", "")]);
    assert!(pod.anti_affinity[0].selector.matches(&pod));
    assert!(!pod.anti_affinity[0].selector.matches(&shape("", &[])));
}
