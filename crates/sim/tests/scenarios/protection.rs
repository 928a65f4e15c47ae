//! Pods that consolidation may not evict, or not yet.

use crate::builder::{WorkloadBuilder, deployment, scenario};

/// The minute at which `small` is evicted from a large node, which has nothing else on it from 10m on.
fn evicted_at(small: WorkloadBuilder) -> Option<i64> {
    let run = scenario().with(deployment("big", 1, "cpu=6")).with(small).scale("10m", "big", 0).run("2h");
    run.evictions.first().map(|(at, _)| at.as_mins())
}

fn small() -> WorkloadBuilder {
    deployment("small", 1, "cpu=500m")
}

#[test]
fn a_pod_that_runs_to_completion_is_left_to_finish_unless_it_is_safe_to_evict() {
    for policy in ["Never", "OnFailure"] {
        let task = small().kind("ReplicaSet").pod(format!("restartPolicy: {policy}"));
        assert_eq!(evicted_at(task.clone()), None, "{policy}");
        assert!(evicted_at(task.pods_annotated("cluster-autoscaler.kubernetes.io/safe-to-evict")).is_some());
    }
}

#[test]
fn a_timed_annotation_ends_when_it_says() {
    let minute = evicted_at(small().pods_annotated_with("karpenter.sh/do-not-disrupt", "1h"));
    assert!(minute.is_some_and(|minute| (60..65).contains(&minute)), "{minute:?}");
}

#[test]
fn nothing_is_launched_for_a_pod_that_is_safe_to_evict_and_will_not_come_back() {
    let bare = small().kind("Pod").pods_annotated("cluster-autoscaler.kubernetes.io/safe-to-evict");
    let run = scenario().with(deployment("big", 1, "cpu=6")).with(bare).scale("10m", "big", 0).run("1h");
    assert_eq!((run.instances.len(), run.evictions.len()), (1, 1));
}
