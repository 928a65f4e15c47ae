//! What a pod takes of its node.

use tenon_model::fixture::resources;

use crate::{read, shape};

#[track_caller]
fn assert_requests(pod: &str, others: &[&str], expected: &str) {
    assert_eq!(shape(pod, others).requests, resources(&format!("{expected} pods=1")));
}

#[test]
fn quantities_may_be_numbers() {
    assert_requests("containers: [{resources: {requests: {cpu: 0.5, memory: 7.3e9}}}]", &[], "cpu=500m memory=7300M");
}

#[test]
fn an_init_container_runs_beside_the_sidecars_before_it_and_no_others() {
    let sidecar = "{restartPolicy: Always, resources: {requests: {cpu: 1}}}";
    let init = "{resources: {requests: {cpu: 3}}}";
    let pod = |first, second| {
        format!(
            "containers: [{{resources: {{requests: {{cpu: 1, memory: 1Gi}}}}}}], initContainers: [{first}, {second}]"
        )
    };
    assert_requests(&pod(sidecar, init), &[], "cpu=4 memory=1Gi");
    assert_requests(&pod(init, sidecar), &[], "cpu=3 memory=1Gi");
    assert_requests(&pod(sidecar, sidecar), &[], "cpu=3 memory=1Gi");
}

#[test]
fn a_limit_is_the_request_only_where_there_is_none() {
    let pod = "containers: [{resources: {requests: {cpu: 0}, limits: {cpu: 2, nvidia.com/gpu: 1}}}]";
    assert_requests(pod, &[], "nvidia.com/gpu=1");
}

#[test]
fn the_pods_own_request_wins_and_its_limit_yields_to_its_containers_requests() {
    let containers = "containers: [{resources: {requests: {cpu: 1, ephemeral-storage: 1Gi}}}]";
    assert_requests(&format!("{containers}, resources: {{requests: {{cpu: 2}}}}"), &[], "cpu=2 ephemeral-storage=1Gi");
    let limited = format!("{containers}, resources: {{limits: {{cpu: 4, memory: 2Gi}}}}");
    assert_requests(&limited, &[], "cpu=1 memory=2Gi ephemeral-storage=1Gi");
}

#[test]
fn a_limit_range_fills_the_gaps_of_each_container_in_its_own_namespace() {
    let range = |namespace| {
        format!(
            "{{apiVersion: v1, kind: LimitRange, metadata: {{name: r, namespace: {namespace}}},
              spec: {{limits: [{{type: Container, defaultRequest: {{cpu: 1}}, max: {{cpu: 8, memory: 1Gi}}}}]}}}}"
        )
    };
    let pod = "containers: [{name: a}, {resources: {limits: {cpu: 2}}}]";
    assert_requests(pod, &[&range("default")], "cpu=3 memory=2Gi");
    assert_requests(pod, &[&range("other")], "cpu=2");
}

#[test]
fn a_runtime_class_adds_its_overhead_its_selector_and_its_tolerations() {
    let class =
        "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, overhead: {podFixed: {cpu: 500m}},
                  scheduling: {nodeSelector: {virt: kvm}, tolerations: [{key: virt, operator: Exists}]}}";
    assert_requests("runtimeClassName: kata", &[class], "cpu=500m");
    let pod = shape("runtimeClassName: kata", &[class]);
    assert_eq!(pod.node_selector.to_string(), "virt=kvm");
    assert!(pod.tolerates(&[tenon_model::Taint::no_schedule("virt")]));
}

#[test]
fn priority_comes_from_the_named_class_or_else_the_default_one() {
    let classes = [
        "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 9}",
        "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: -1, globalDefault: true}",
    ];
    assert_eq!(["priorityClassName: high", ""].map(|pod| shape(pod, &classes).priority), [9, -1]);
}

#[test]
fn a_pod_that_is_shrinking_holds_what_it_has_and_a_refused_growth_takes_nothing() {
    let requests = |asked: u32, condition: &str| {
        let pod = format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: p}},
              spec: {{containers: [{{name: a, resources: {{requests: {{cpu: {asked}}}}}}}]}},
              status: {{containerStatuses: [{{name: a, resources: {{requests: {{cpu: 2}}}}}}], conditions: [{condition}]}}}}"
        );
        read(&[&pod]).pods[0].shape.requests.clone()
    };
    assert_eq!(requests(1, ""), resources("cpu=2 pods=1"));
    assert_eq!(requests(9, "{type: PodResizePending, reason: Deferred}"), resources("cpu=9 pods=1"));
    assert_eq!(requests(9, "{type: PodResizePending, reason: Infeasible}"), resources("cpu=2 pods=1"));
}
