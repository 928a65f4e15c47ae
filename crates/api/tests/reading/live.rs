//! Objects as a watch delivers them.

use k8s_openapi::api::core::v1 as core;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tenon_api::{Context, Stored, TrackedPod, disruption_budget, ebs_attachments, node};
use tenon_model::{
    Cordon, Key, Machine, NodeSelector, Obstacle, Pod, Provisioner, Resource, Scheduling, Taint, WorkloadKind,
};

fn object<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).expect("a well-formed object")
}

fn pod(metadata: &Value, spec: &Value, status: &Value) -> Option<Pod> {
    let pod: core::Pod = object(json!({"metadata": metadata, "spec": spec, "status": status}));
    TrackedPod::new(&pod, &Context::default()).map(|tracked| tracked.pod)
}

#[test]
fn a_pod_is_as_far_as_the_scheduler_has_got_with_it() {
    let refused = json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]);
    for (spec, status, expected) in [
        (json!({}), json!({}), Some(Scheduling::Queued)),
        (json!({"schedulingGates": [{"name": "g"}]}), json!({}), Some(Scheduling::Gated)),
        (json!({}), json!({"conditions": refused}), Some(Scheduling::Unschedulable)),
        (json!({}), json!({"conditions": refused, "nominatedNodeName": "n"}), Some(Scheduling::Nominated("n".into()))),
        (json!({"nodeName": "n"}), json!({"phase": "Running"}), Some(Scheduling::Bound("n".into()))),
        (json!({"nodeName": "n"}), json!({"phase": "Succeeded"}), None),
    ] {
        assert_eq!(pod(&json!({}), &spec, &status).map(|pod| pod.scheduling), expected);
    }
}

#[test]
fn a_daemons_pod_loses_its_pin_and_is_expected_on_that_node() {
    let metadata = json!({"ownerReferences": [{"kind": "DaemonSet", "name": "agent", "controller": true}]});
    let terms = json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]}]);
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
    let pod = pod(&metadata, &json!({"affinity": {"nodeAffinity": required}}), &json!({})).unwrap();
    assert_eq!((&pod.shape.node_selector, &pod.scheduling), (&NodeSelector::any(), &Scheduling::Nominated("n".into())));
}

#[test]
fn a_pods_workload_is_its_controller_or_that_ones_deployment() {
    let workload = |kind: &str, name: &str, controller: bool| {
        let owners = json!([{"kind": kind, "name": name, "controller": controller}]);
        let metadata = json!({"name": "p", "labels": {"pod-template-hash": "5d9"}, "ownerReferences": owners});
        let workload = pod(&metadata, &json!({}), &json!({})).unwrap().shape.workload.clone();
        (workload.kind, workload.key.name.to_string())
    };
    assert_eq!(workload("ReplicaSet", "web-5d9", true), (WorkloadKind::Deployment, "web".into()));
    assert_eq!(workload("ReplicaSet", "web-a", true), (WorkloadKind::ReplicaSet, "web-a".into()));
    assert_eq!(workload("Workflow", "build", true), (WorkloadKind::Other, "build".into()));
    assert_eq!(workload("Job", "build", false), (WorkloadKind::Pod, "p".into()));
    assert_eq!(workload("Node", "n", true), (WorkloadKind::Static, "p".into()));
}

#[test]
fn any_autoscalers_annotation_forbids_disruption() {
    let forbids = |key: &str, value| {
        pod(&json!({"annotations": {key: value}}), &json!({}), &json!({})).unwrap().protected_until().is_some()
    };
    assert!(forbids("tenon.sh/do-not-disrupt", "true") && !forbids("tenon.sh/do-not-disrupt", "false"));
    assert!(forbids("karpenter.sh/do-not-disrupt", "true"));
    let safe = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    assert!(forbids(safe, "false") && !forbids(safe, "true"));
}

#[test]
fn a_timed_annotation_counts_from_the_pods_start() {
    let until = |value| {
        let annotations = json!({"karpenter.sh/do-not-disrupt": value});
        let metadata = json!({"creationTimestamp": "2026-01-05T10:00:00Z", "annotations": annotations});
        pod(&metadata, &json!({}), &json!({"startTime": "2026-01-05T10:02:00Z"})).unwrap().protected_until()
    };
    assert_eq!(until("1h30m"), "2026-01-05T11:32:00Z".parse().ok());
    assert_eq!([until("soon"), until("false")], [Some(jiff::Timestamp::MAX), None]);
}

#[test]
fn a_pod_that_belongs_to_its_node_does_not_keep_it_for_being_unsafe_to_evict() {
    let of = |kind| {
        let annotations = json!({
            "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
            "cluster-autoscaler.kubernetes.io/daemonset-pod": (kind == "ExtendedDaemonSet").to_string(),
        });
        let owner = json!({"apiVersion": "v1", "kind": kind, "name": "agent", "uid": "1", "controller": true});
        let pod =
            pod(&json!({"annotations": annotations, "ownerReferences": [owner]}), &json!({}), &json!({})).unwrap();
        (pod.shape.is_node_bound(), pod.protected_until().is_some())
    };
    assert_eq!(["DaemonSet", "ExtendedDaemonSet", "Rollout"].map(of), [(true, false), (true, false), (false, true)]);
}

#[test]
fn only_fargates_scheduler_and_those_on_the_list_get_no_nodes() {
    let context = Context::ignoring(vec!["volcano".into()]);
    let is_ignored = |name| {
        let pod: core::Pod = object(json!({"metadata": {}, "spec": {"schedulerName": name}}));
        TrackedPod::new(&pod, &context).unwrap().pod.shape.obstacle.is_some()
    };
    assert_eq!(["fargate-scheduler", "volcano", "yunikorn"].map(is_ignored), [true, true, false]);
}

#[test]
fn a_pod_whose_rules_cannot_be_read_still_takes_its_room() {
    let spec =
        json!({"containers": [{"resources": {"requests": {"cpu": "2"}}}], "tolerations": [{"operator": "Novel"}]});
    let shape = pod(&json!({}), &spec, &json!({})).unwrap().shape;
    assert_eq!(shape.requests.get(&Resource::Cpu), 2000);
    assert!(
        matches!(&shape.obstacle, Some(Obstacle::Unmodelled(what)) if what.contains("spec.tolerations[0].operator"))
    );
}

#[test]
fn a_tracked_pod_follows_its_claim_there_and_back() {
    let mut context = Context::default();
    let pod = object(
        json!({"metadata": {"name": "p"}, "spec": {"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}}),
    );
    let waiting = TrackedPod::new(&pod, &context).unwrap();
    let claim = object(json!({"spec": {"volumeName": "disk", "accessModes": ["ReadWriteOncePod"]}}));
    let key = Key::new("default", "data");

    assert!(context.set_claim(key.clone(), Some(&claim)) && !context.set_claim(key.clone(), Some(&claim)));
    context.set_volume("disk".into(), Some(&object(json!({"spec": {"csi": {"driver": "ebs.csi.aws.com"}}}))));
    let mut tracked = waiting.clone();
    assert!(tracked.refresh(&context) && !tracked.refresh(&context));
    assert_eq!(Some(&tracked), TrackedPod::new(&pod, &context).as_ref());
    assert_eq!((&tracked.pod.shape.obstacle, tracked.pod.shape.requests.get(&Resource::VolumeAttachments)), (&None, 1));

    context.set_claim(key, None);
    tracked.refresh(&context);
    assert_eq!(tracked, waiting);
}

#[test]
fn a_node_has_its_instance_its_cordon_and_its_ebs_slots() {
    let csi = object(json!({"spec": {"drivers": [{"name": "ebs.csi.aws.com", "allocatable": {"count": 25}}]}}));
    let read = |id: &str| {
        node(&object(json!({"spec": {"providerID": id, "unschedulable": true}})), ebs_attachments(&csi)).unwrap()
    };
    let ec2 = read("aws:///us-east-1a/i-0abc");
    assert_eq!(ec2.instance.unwrap().as_str(), "i-0abc");
    assert_eq!((ec2.taints, ec2.allocatable.get(&Resource::VolumeAttachments)), (vec![Taint::cordoned()], 25));
    assert_eq!(read("aws:///us-east-1a/7f3/fargate-ip-10-0-0-1").instance, None);
}

#[test]
fn a_cordon_is_tenons_only_with_a_mark_that_it_knows() {
    for (unschedulable, mark, expected) in [
        (true, Some("held"), Some(Cordon::Held)),
        (true, Some("removal"), Some(Cordon::Removal)),
        (true, Some("unheard-of"), None),
        (true, None, None),
        (false, Some("held"), None),
    ] {
        let annotations = mark.map(|mark| json!({"tenon.sh/cordoned": mark}));
        let stored = json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": unschedulable}});
        let node = node(&object(stored), None).unwrap();
        assert_eq!((node.is_cordoned(), node.cordon()), (unschedulable, expected), "{mark:?}");
        assert_eq!(node.is_held(), expected == Some(Cordon::Held), "{mark:?}");
    }
}

#[test]
fn a_cordon_follows_the_field_and_not_the_taint_that_mirrors_it() {
    let taints = |unschedulable: bool| {
        let spec = json!({"unschedulable": unschedulable, "taints": [Taint::cordoned()]});
        node(&object(json!({"spec": spec})), None).unwrap().taints
    };
    assert_eq!([true, false].map(taints), [vec![Taint::cordoned()], vec![]]);
}

#[test]
fn a_budget_allows_nothing_until_its_status_is_current() {
    let allowed = |observed: i64| {
        let status = json!({"observedGeneration": observed, "disruptionsAllowed": 2});
        disruption_budget(&object(json!({"metadata": {"generation": 5}, "status": status}))).disruptions_allowed
    };
    assert_eq!([4, 5].map(allowed), [0, 2]);
}

#[test]
fn an_unreadable_object_of_ours_arrives_and_fails_alone() {
    let stored: Stored<Provisioner> =
        object(json!({"metadata": {"name": "p"}, "spec": {"weight": "high"}, "status": 3}));
    assert_eq!(Provisioner::from(&stored).spec.unwrap_err().field, "spec.weight");
    let stored: Stored<Machine> = object(json!({"metadata": {"name": "m"}, "spec": {"decidedAt": "never"}}));
    assert_eq!(Machine::try_from(&stored).unwrap_err().field, "spec.decidedAt");
}
