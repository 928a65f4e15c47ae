//! A kubelet's own check of a pod, whoever bound it.

use tenon_model::{Effect, Node, Shape};

/// Why the kubelet of `node`, which runs `admitted`, would fail `pod`: the reason in the pod's status.
pub(super) fn rejection<'a>(
    pod: &Shape,
    node: &Node,
    admitted: impl Iterator<Item = &'a Shape> + Clone,
) -> Option<String> {
    let mut room = node.allocatable.clone();
    for other in admitted.clone() {
        room -= &other.requests;
    }
    let mut ports = admitted.flat_map(|other| &other.host_ports);
    if let Some(resource) = pod.requests.short_of(&room) {
        Some(format!("OutOf{}", resource.name()))
    } else if !pod.node_selector.matches(&node.labels) {
        Some("NodeAffinity".into())
    } else if ports.any(|taken| pod.host_ports.iter().any(|port| port.conflicts_with(taken))) {
        Some("NodePorts".into())
    } else if node.taints.iter().any(|taint| taint.effect == Effect::NoExecute && taint.repels(&pod.tolerations)) {
        Some("TaintToleration".into())
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use tenon_model::{PodSpec, Resource, Resources};

    use super::*;

    #[test]
    fn a_pod_is_rejected_once_the_residents_leave_it_no_room() {
        let cpu = |millicores| Resources::default().with(&Resource::Cpu, millicores);
        let node = Node { allocatable: cpu(1000), ..Node::default() };
        let pod = Shape::from(PodSpec { requests: cpu(500), ..PodSpec::default() });
        assert_eq!(rejection(&pod, &node, [&pod].into_iter()), None);
        assert_eq!(rejection(&pod, &node, [&pod, &pod].into_iter()).as_deref(), Some("OutOfcpu"));
    }
}
