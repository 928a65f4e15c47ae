//! What a pod says about being evicted, in the words of tenon, Karpenter and Cluster Autoscaler.

use jiff::SignedDuration;
use k8s_openapi::api::core::v1 as core;
use kube::core::ObjectMeta;
use tenon_model::{DoNotDisrupt, Period, PodSpec, Protection, label};

use super::metadata::{annotation, has_annotation};

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const ALWAYS: [(&str, &str); 2] = [(label::DO_NOT_DISRUPT, "true"), ("karpenter.sh/do-not-evict", "true")];

/// The protection of a pod with these `rules`, which a kubelet has started `waited` after its creation.
pub(super) fn read(metadata: &ObjectMeta, spec: &core::PodSpec, rules: &PodSpec, waited: SignedDuration) -> Protection {
    // To Cluster Autoscaler a DaemonSet's pod never keeps its node, and many charts annotate theirs.
    let is_unsafe = annotation(metadata, SAFE_TO_EVICT) == Some("false") && !rules.is_node_bound();
    let do_not_disrupt = if is_unsafe || has_annotation(metadata, &ALWAYS) {
        Some(DoNotDisrupt::Always)
    } else {
        // Karpenter's may give a length of time from the pod's start. A value that cannot be read is the safe side.
        let value = annotation(metadata, "karpenter.sh/do-not-disrupt").filter(|&value| value != "false");
        value.map(|value| {
            value.parse().map_or(DoNotDisrupt::Always, |Period(time)| DoNotDisrupt::UntilAge(waited + time))
        })
    };
    Protection {
        do_not_disrupt,
        runs_to_completion: matches!(spec.restart_policy.as_deref(), Some("Never" | "OnFailure")),
        safe_to_evict: annotation(metadata, SAFE_TO_EVICT) == Some("true"),
    }
}
