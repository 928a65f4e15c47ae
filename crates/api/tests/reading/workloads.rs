//! How many pods each workload has yet to make.

use crate::{read, workload};

fn missing(documents: &[&str]) -> u32 {
    read(documents).missing_pods().iter().map(|(_, count)| count).sum()
}

fn owned_by(kind: &str, name: &str) -> String {
    format!("ownerReferences: [{{kind: {kind}, name: {name}, controller: true}}]")
}

fn pod(name: &str, metadata: &str, phase: &str) -> String {
    format!("{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, {metadata}}}, status: {{phase: {phase}}}}}")
}

#[test]
fn replicas_default_to_an_autoscalers_minimum_and_else_to_one() {
    let autoscaler = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h},
                       spec: {scaleTargetRef: {kind: Deployment, name: web}, minReplicas: 3}}";
    assert_eq!(missing(&[&workload("Deployment", "", "")]), 1);
    assert_eq!(missing(&[&workload("Deployment", "", ""), autoscaler]), 3);
    assert_eq!(missing(&[&workload("Deployment", "replicas: 0", ""), autoscaler]), 0);
}

#[test]
fn a_pod_counts_once_whichever_of_its_owners_are_in_the_dump() {
    let deployment = workload("Deployment", "replicas: 3", "");
    let set = workload("ReplicaSet", "replicas: 3", "")
        .replace("name: web", &format!("name: web-5d9, {}", owned_by("Deployment", "web")));
    let one = pod("web-5d9-a", &owned_by("ReplicaSet", "web-5d9"), "Running");
    for owners in [&[deployment.as_str(), &set][..], &[&deployment], &[&set]] {
        assert_eq!(missing(&[owners, &[&one]].concat()), 2);
    }
}

#[test]
fn a_replica_set_of_its_own_is_not_taken_for_a_deployments() {
    let set = workload("ReplicaSet", "replicas: 1", "").replace("name: web", "name: web-cache");
    let one = pod("web-cache-a", &owned_by("ReplicaSet", "web-cache"), "Running");
    assert_eq!(missing(&[&workload("Deployment", "replicas: 3", ""), &set, &one]), 3);
}

#[test]
fn failed_and_departing_pods_are_replaced() {
    let owner = owned_by("ReplicaSet", "web-5d9");
    let departing = pod("b", &format!("{owner}, deletionTimestamp: '2026-07-01T00:00:00Z'"), "Running");
    assert_eq!(missing(&[&workload("Deployment", "replicas: 2", ""), &pod("a", &owner, "Failed"), &departing]), 2);
}

#[test]
fn new_pods_are_of_the_same_revision_as_those_that_run() {
    let running =
        pod("a", &format!("{}, labels: {{pod-template-hash: 5d9}}", owned_by("ReplicaSet", "web-5d9")), "Running");
    let files = read(&[&workload("Deployment", "replicas: 2", ""), &running]);
    assert_eq!(files.workloads[0].shape.labels["pod-template-hash"], "5d9");
    assert_eq!(files.workloads[0].shape.workload, files.pods[0].shape.workload);
}

#[test]
fn a_stateful_set_makes_the_ordinals_that_it_lacks() {
    let first = pod("web-5", &owned_by("StatefulSet", "web"), "Running");
    assert_eq!(missing(&[&workload("StatefulSet", "replicas: 3, ordinals: {start: 5}", ""), &first]), 2);
}

#[test]
fn a_job_runs_as_many_at_once_as_it_may_and_still_needs() {
    let job = |fields, status| workload("Job", fields, "").replacen('{', &format!("{{status: {{{status}}}, "), 1);
    for (fields, status, pods) in [
        ("", "", 1),
        ("completions: 9", "", 1),
        ("parallelism: 4, completions: 9", "", 4),
        ("parallelism: 4, completions: 9", "succeeded: 7", 2),
        ("parallelism: 4", "succeeded: 1", 0),
        ("parallelism: 4, suspend: true", "", 0),
        ("parallelism: 4", "conditions: [{type: Failed, status: 'True'}]", 0),
    ] {
        assert_eq!(missing(&[&job(fields, status)]), pods, "{fields} {status}");
    }
}

#[test]
fn a_cron_job_is_one_run_unless_it_is_suspended_or_running() {
    let cron = |fields| {
        format!(
            "{{apiVersion: batch/v1, kind: CronJob, metadata: {{name: nightly}},
              spec: {{jobTemplate: {{spec: {{parallelism: 2, template: {{spec: {{containers: [{{name: a}}]}}}}}}}}, {fields}}}}}"
        )
    };
    let run = workload("Job", "parallelism: 2", "")
        .replace("name: web", &format!("name: n-1, {}", owned_by("CronJob", "nightly")));
    assert_eq!([missing(&[&cron("")]), missing(&[&cron("suspend: true")]), missing(&[&cron(""), &run])], [2, 0, 2]);
}

#[test]
fn gated_pods_ask_for_nothing() {
    for kind in ["Deployment", "StatefulSet"] {
        assert_eq!(missing(&[&workload(kind, "", "schedulingGates: [{name: quota}]")]), 0);
    }
}

#[test]
fn an_object_that_is_applied_later_meets_the_earlier_files_limit_ranges() {
    let range = "{apiVersion: v1, kind: LimitRange, metadata: {name: r}, spec: {limits: [{type: Container, default: {cpu: 2}}]}}";
    let scenario = format!(
        "{{apiVersion: tenon.sh/v1alpha1, kind: Scenario, metadata: {{name: s}}, apply: {}}}",
        workload("Deployment", "", "")
    );
    let files = read(&[range, &scenario]);
    let mut step = files.scenarios[0].clone();
    step.json = step.json["apply"].take();
    assert_eq!(
        files.read_later(&step).unwrap().workloads[0].shape.requests,
        tenon_model::fixture::resources("cpu=2 pods=1")
    );
}
