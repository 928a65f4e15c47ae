//! Which Machines later passes may skip, until something about them changes.

use tenon_model::{Machine, Phase};

use crate::view::View;
use crate::{disruption, status};

/// Whether a Machine whose step is to wait needs no other stage of a pass either, however much time goes by.
pub(crate) fn is_settled(machine: &Machine, view: &View) -> bool {
    if machine.status.phase != Phase::Running {
        return false;
    }
    let (snapshot, cached) = (view.snapshot, view.cached(machine));
    let (Some(node), Some(id)) = (&cached.node, machine.instance_id()) else { return false };
    node.ready
        && snapshot.cloud.listed(id).is_some()
        && snapshot.machine_on(id).is_some_and(|found| found.name() == machine.name())
        // The step of an empty node looks at the pending pods, and the step in a capacity reservation at the time.
        && cached.pods.has_workload
        && machine.spec.launch.capacity_reservation().is_none()
        && disruption::has_its_expiry(view, machine)
        && status::counts_only_in_totals(view, &view.statuses, machine)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use jiff::SignedDuration;
    use serde_json::json;
    use tenon_model::snapshot::InstanceList;
    use tenon_model::{Instance, InstanceState, Notice, NoticeKind};

    use super::*;
    use crate::Action;
    use crate::fixture::{TestCluster, instance_id};

    fn with_list(mut cluster: TestCluster, has_the_instance: bool) -> TestCluster {
        let instance = Instance {
            id: instance_id(),
            state: InstanceState::Running,
            offering: cluster.machine().offering().clone(),
            launched_at: cluster.now,
            provisioner: None,
            token: None,
            subnet: None,
            private_dns_name: None,
            capacity_reservation: None,
        };
        let instances = has_the_instance.then(|| (instance_id(), instance)).into_iter().collect();
        cluster.snapshot.cloud.instance_list = Some(Arc::new(InstanceList { at: cluster.now, instances }));
        cluster
    }

    fn settled() -> TestCluster {
        let mut cluster = with_list(TestCluster::at(Phase::Running).with_pod(|_| ()).after("1m"), true);
        // The first pass stores the Provisioner's status.
        cluster.decide();
        cluster.decide();
        assert_eq!(cluster.state.machines.settled().count(), 1);
        cluster.after("10s")
    }

    #[test]
    fn a_settled_machine_still_counts_in_the_status() {
        let mut cluster = settled();
        assert!(!cluster.asks(|action| matches!(action, Action::UpdateProvisioner(..))));
        let status = &cluster.snapshot.provisioner("general").unwrap().status;
        assert_eq!((status.usage.nodes, status.roll.as_ref().map(|roll| roll.up_to_date)), (1, Some(1)));
    }

    #[test]
    fn a_refresh_that_finds_only_other_free_addresses_leaves_it_settled() {
        let mut cluster = settled();
        let resolution = Arc::make_mut(cluster.snapshot.cloud.resolutions.get_mut("general").unwrap());
        resolution.at += SignedDuration::from_secs(1);
        resolution.result.as_mut().unwrap().subnets[0].free_addresses -= 1;
        cluster.state.catch_up(&cluster.snapshot, cluster.now);
        assert_eq!(cluster.state.machines.settled().count(), 1);
    }

    #[test]
    fn the_next_pass_acts_on_a_change_to_its_node_or_its_provisioner() {
        assert_eq!(settled().with_node(|node| node.meta.deleting = true).next_phase(), Some(Phase::Replacing));
        let mut expiring = settled().with_spec(json!({"disruption": {"maxAge": "24h"}}));
        assert!(expiring.asks(|action| matches!(action, Action::PatchNode(_, patch) if patch.expires_at.is_some())));
    }

    #[test]
    fn the_next_pass_acts_on_what_ec2_says_of_its_instance() {
        assert!(with_list(settled(), false).asks(|action| matches!(action, Action::DescribeInstance(_))));

        let mut stopped = settled();
        stopped.snapshot.cloud.stopped.insert(instance_id(), InstanceState::Terminated);
        assert_eq!(stopped.next_phase(), Some(Phase::Gone));

        let mut warned = settled();
        let about = Some(vec![(instance_id(), NoticeKind::SpotInterruption)]);
        warned.snapshot.cloud.notices.insert("receipt".into(), Notice { receipt: "receipt".into(), about, time: None });
        assert_eq!(warned.next_phase(), Some(Phase::Draining));
    }
}
