//! As much of Karpenter as a move has to get along with.

use std::cell::Cell;
use std::convert::Infallible;
use std::time::Duration;

use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;
use tenon_model::{NodeSettings, Taint, fixture, label};
use tenon_testbed::{Testbed, start_foreign_instance};

/// The controller of the NodePool `general`.
pub(crate) struct KarpenterStandIn<'a> {
    testbed: &'a Testbed,
    pub(crate) launched: Cell<usize>,
}

impl<'a> KarpenterStandIn<'a> {
    pub(crate) fn with_nodes(testbed: &'a Testbed, nodes: usize) -> Self {
        let karpenter = Self { testbed, launched: Cell::new(0) };
        (0..nodes).for_each(|_| karpenter.launch());
        karpenter
    }

    /// Buys nodes for unschedulable pods unless its limit is zero, and removes the cordoned nodes that are empty.
    pub(crate) async fn run(&self) -> Infallible {
        let Testbed { plane, cloud, .. } = self.testbed;
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let limit = plane.kubectl("get nodepool general --output jsonpath={.spec.limits.cpu}").await;
            let (mut nodes, pods) = (plane.list::<core::Node>().await, plane.list::<core::Pod>().await);
            nodes.retain(|node| !node.labels().contains_key(label::PROVISIONER));
            let is_starting = cloud.running().iter().filter(|it| it.cluster != "testbed").count() > nodes.len();
            let unschedulable = pods.iter().filter(|pod| is_unschedulable(pod)).count();
            if limit != "0" && !is_starting {
                (0..unschedulable.div_ceil(4)).for_each(|_| self.launch());
            }
            for stored in nodes {
                let node = tenon_api::node(&stored, None).expect("a readable node");
                let is_protected = stored.annotations().contains_key(label::KARPENTER_DO_NOT_DISRUPT);
                assert!(is_protected || !node.taints.contains(&Taint::leaving()), "Karpenter may disrupt {node:?}");
                let is_used = pods.iter().flat_map(|pod| &pod.spec).any(|it| it.node_name == stored.metadata.name);
                if node.is_cordoned() && !is_protected && !is_used {
                    cloud.vanish(node.instance.as_ref().expect("an instance"));
                    plane.kubectl(&format!("delete node {} --ignore-not-found", node.meta.name)).await;
                }
            }
        }
    }

    fn launch(&self) {
        let labels = fixture::labels("karpenter.sh/nodepool=general karpenter.sh/capacity-type=on-demand");
        let zone = self.launched.replace(self.launched.get() + 1) % 3;
        start_foreign_instance(&self.testbed.cloud, zone, NodeSettings { labels, ..NodeSettings::default() });
    }
}

fn is_unschedulable(pod: &core::Pod) -> bool {
    let status = pod.status.iter().filter(|status| status.nominated_node_name.is_none());
    status.flat_map(|status| status.conditions.iter().flatten()).any(|it| it.reason.as_deref() == Some("Unschedulable"))
}
