//! A Scenario is read strictly.

use crate::builder::{deployment, scenario};

#[test]
fn a_bad_step_is_refused_with_its_file_its_object_and_its_field() {
    let cases = [
        ("noCapasity: {}", ": unknown variant `noCapasity`; did you mean `noCapacity`?"),
        ("noCapacity: {zones: a}", ".noCapacity.zones: unknown field `zones`; did you mean `zone`?"),
        ("noCapacity: {zone: us-east-1z}", ".noCapacity.zone: us-east-1z is not in the catalog"),
        ("noCapacity: {for: soon}", ".noCapacity.for: \"soon\" is not a length of time"),
        ("quota: {}", ".quota: missing field `vcpus`"),
        ("throttle: {percent: 101}", ".throttle.percent: 101 is more than 100"),
        ("scale: {workload: wed, replicas: 1}", ".scale.workload: default/wed is not in the files"),
        ("scale: {workload: web, replicas: -1}", ".scale.replicas: invalid value"),
        ("scale: {workload: web, replicas: 2000000}", ".scale.replicas: 2000000 is past the limit"),
        ("scale: {workload: web, replicas: 1, for: 1m}", ".scale.for: scale happens once"),
        ("interrupt: {provisioner: gpu}", ".interrupt.provisioner: gpu is not in the files"),
        ("delete: {kind: Job, name: web}", ".delete.name: no Job web is in the files"),
        ("runJob: {workload: web, runTime: 1m}", ".runJob.workload: no Job web is in the files"),
        ("runJob: {workload: web, runTime: 1m, every: 0s}", ".runJob.every: must be at least 1s"),
        ("injectSidecar: {daemonSet: web, requests: {}}", ".injectSidecar.daemonSet: no DaemonSet web is in the files"),
        ("unreachable: {node: a}", ".unreachable.node: no Node a is in the files"),
        ("restart: {}, standby: {}", ": a step has `at` and one action"),
        (
            "apply: {apiVersion: tenon.sh/v1alpha1, kind: Provisioner, metadata: {name: a}, spec: {wieght: 1}}",
            ".apply.spec.wieght: unknown field `wieght`",
        ),
    ];
    for (action, expected) in cases {
        let cluster = scenario().with(deployment("web", 1, "cpu=1")).at("1s", "restart: {}").at("0s", action);
        let error = cluster.simulation("1h").unwrap_err().to_string();
        assert!(error.starts_with(&format!("test.yaml: Scenario test: spec.steps[1]{expected}")), "{error}");
    }
}

#[test]
fn a_step_after_the_end_is_refused() {
    let error = scenario().at("2h", "restart: {}").simulation("1h").unwrap_err();
    assert_eq!((&*error.field, &*error.message), ("spec.steps[0].at", "is after the end, at 1h"));
}

#[test]
fn a_step_may_name_what_an_earlier_one_applied() {
    let cluster = scenario().scale("2m", "late", 3);
    assert_eq!(cluster.clone().apply("1m", deployment("late", 1, "cpu=1")).run_alone("3m").pending(), 3);
    assert!(cluster.apply("3m", deployment("late", 1, "cpu=1")).simulation("3m").is_err());
}
