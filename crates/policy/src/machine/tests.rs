//! Each transition of the life cycle, in its order.

use jiff::ToSpan;
use serde_json::json;
use tenon_model::provisioner::FailureCause;
use tenon_model::{
    Change, Cordon, Disruption, DisruptionReason, DoNotDisrupt, ErrorScope, InstanceState, LaunchError, LaunchOutcome,
    Machine, MachineStatus, Node, NodeSelector, Notice, NoticeKind, Phase, Resource, Scheduling, Shape, Taint, fixture,
    label,
};

use crate::fixture::{START, TestCluster, instance_id};
use crate::view::reservations_for;
use crate::{Action, Precondition};

fn refused(scope: ErrorScope) -> TestCluster {
    let errors = vec![LaunchError { scope, of: None, message: "refused".into() }];
    TestCluster::at(Phase::Launching).with_launch_outcome(LaunchOutcome { instances: Vec::new(), errors })
}

fn not_ready(node: &mut Node) {
    node.ready = false;
}

fn cordoned(phase: Phase) -> TestCluster {
    TestCluster::at(phase).with_node(|node| {
        (node.taints, node.cordon_mark) = (vec![Taint::leaving(), Taint::cordoned()], Some(Cordon::Removal));
        node.labels.insert(label::EXCLUDE_FROM_LOAD_BALANCERS.into(), "tenon".into());
    })
}

/// A held node with a reservation for one unschedulable pod.
fn seating() -> TestCluster {
    let shape = Shape::from(fixture::pod("web", "cpu=1"));
    TestCluster::at(Phase::Seating)
        .with_machine(|machine| machine.status.reservations = reservations_for([(&shape, 1)]))
        .with_node(|node| (node.taints, node.cordon_mark) = (vec![Taint::cordoned()], Some(Cordon::Held)))
        .with_pod(|pod| pod.scheduling = Scheduling::Unschedulable)
}

fn noticed(phase: Phase, kind: NoticeKind) -> TestCluster {
    let mut cluster = TestCluster::at(phase);
    let notice = Notice { receipt: "receipt".into(), time: None, about: Some(vec![(instance_id(), kind)]) };
    cluster.snapshot.cloud.notices.insert(notice.receipt.clone(), notice);
    cluster
}

fn ended(phase: Phase, state: InstanceState) -> TestCluster {
    let mut cluster = TestCluster::at(phase);
    cluster.snapshot.cloud.stopped.insert(instance_id(), state);
    cluster
}

#[test]
fn launching_sends_its_request_until_there_is_an_answer() {
    let mut cluster = TestCluster::at(Phase::Launching).after("1h");
    assert!(cluster.asks(|action| matches!(action, Action::Launch(_))));
    assert_eq!(cluster.next_phase(), None);
}

#[test]
fn launching_becomes_registering_with_its_instance() {
    let cluster = TestCluster::at(Phase::Launching);
    let instances = vec![(instance_id(), cluster.machine().spec.launch.overrides[0].clone())];
    let status = cluster.with_launch_outcome(LaunchOutcome { instances, errors: Vec::new() }).next_status().unwrap();
    assert_eq!((status.phase, status.instance.unwrap().id), (Phase::Registering, instance_id()));
}

#[test]
fn launching_becomes_gone_when_ec2_refuses() {
    let status = refused(ErrorScope::Quota).next_status().unwrap();
    assert_eq!((status.phase, status.failure), (Phase::Gone, Some(FailureCause::QuotaExceeded)));
}

#[test]
fn launching_becomes_gone_without_a_failure_ten_seconds_after_a_transient_error() {
    assert_eq!(refused(ErrorScope::Transient).after("9s").next_phase(), None);
    let status = refused(ErrorScope::Transient).after("10s").next_status().unwrap();
    assert_eq!((status.phase, status.failure), (Phase::Gone, None));
}

#[test]
fn registering_records_the_dns_name_and_keeps_its_phase() {
    let mut cluster = TestCluster::at(Phase::Registering).after("5s");
    cluster.snapshot.cloud.dns_names.insert(instance_id(), Some("ip-1".into()));
    let status = cluster.next_status().unwrap();
    assert_eq!((status.phase, status.since), (Phase::Registering, START));
    assert_eq!(status.instance.unwrap().private_dns_name.as_deref(), Some("ip-1"));
}

#[test]
fn registering_becomes_initializing_with_a_node_that_is_not_ready() {
    let status = TestCluster::at(Phase::Registering).with_node(not_ready).next_status().unwrap();
    assert_eq!((status.phase, status.node.as_deref()), (Phase::Initializing, Some("node")));
}

#[test]
fn registering_becomes_terminating_after_the_registration_timeout() {
    assert_eq!(TestCluster::at(Phase::Registering).after("14m").next_phase(), None);
    let status = TestCluster::at(Phase::Registering).after("15m").next_status().unwrap();
    assert_eq!((status.phase, status.failure), (Phase::Terminating, Some(FailureCause::NotRegistered)));
}

#[test]
fn initializing_becomes_seating_with_the_lease_once_the_node_is_ready() {
    let status = TestCluster::at(Phase::Initializing).next_status().unwrap();
    assert_eq!((status.phase, status.binding_lease.unwrap().daemon), (Phase::Seating, "leader".into()));
}

#[test]
fn initializing_is_drained_after_the_timeout_if_it_has_pods() {
    let cluster = TestCluster::at(Phase::Initializing).with_node(not_ready).with_pod(|_| ());
    assert_eq!(cluster.after("15m").next_phase(), Some(Phase::Draining));
}

#[test]
fn initializing_waits_for_a_device_only_until_a_pod_has_been_given_one() {
    let shape = Shape::from(fixture::pod("train", "example.com/device=1"));
    let with = |scheduling| {
        TestCluster::at(Phase::Initializing)
            .with_spec(json!({"resources": {"example.com/device": 1}}))
            .with_machine(|machine| machine.status.reservations = reservations_for([(&shape, 1)]))
            .with_node(|node| (node.taints, node.cordon_mark) = (vec![Taint::cordoned()], Some(Cordon::Held)))
            .with_pod(|pod| (pod.shape, pod.scheduling) = (shape.clone(), scheduling))
    };
    let lifts = |action: &Action| matches!(action, Action::PatchNode(_, it) if it.cordon == Some(None));
    assert!(!with(Scheduling::Unschedulable).after("2m").asks(lifts));
    assert!(with(Scheduling::Unschedulable).after("3m").asks(lifts));
    assert_eq!(with(Scheduling::Bound("node".into())).next_phase(), Some(Phase::Seating));
}

#[test]
fn a_starting_replacement_becomes_terminating_once_its_disruption_is_cancelled() {
    for (phase_of_served, next) in [(Phase::Replacing, None), (Phase::Running, Some(Phase::Terminating))] {
        let mut cluster = TestCluster::at(Phase::Registering).with_machine(|it| it.status.serves = Some("old".into()));
        let mut served = Machine::clone(cluster.machine());
        (served.meta.name, served.status) = ("old".into(), MachineStatus::new(phase_of_served, START + 1.second()));
        cluster.apply(Change::Machine(served.into()));
        assert_eq!(cluster.after("10s").next_phase(), next);
    }
}

#[test]
fn seating_takes_the_lease_and_then_binds() {
    let mut cluster = seating();
    assert!(matches!(cluster.machine_write().unwrap().precondition, Some(Precondition::NoOtherPods(..))));
    assert!(!cluster.asks(|action| matches!(action, Action::Bind(_))));
    let status = cluster.next_status().unwrap();
    assert!(cluster.with_machine(|it| it.status = status).asks(|action| matches!(action, Action::Bind(_))));
}

#[test]
fn seating_lifts_the_hold_after_a_minute_at_the_latest() {
    let lifts = |action: &Action| matches!(action, Action::PatchNode(_, it) if it.cordon == Some(None));
    assert!(!seating().after("59s").asks(lifts));
    assert!(seating().after("1m").asks(lifts));
}

#[test]
fn seating_becomes_running_once_the_hold_is_gone() {
    assert_eq!(TestCluster::at(Phase::Seating).next_phase(), Some(Phase::Running));
}

#[test]
fn running_becomes_replacing_once_its_claim_on_the_budget_is_stored() {
    let mut cluster = TestCluster::at(Phase::Running).after("5m").scanned();
    assert_eq!(cluster.next_phase(), None);
    let status = cluster.next_status().unwrap();
    assert_eq!((status.phase, status.disruption.unwrap().reason), (Phase::Replacing, DisruptionReason::Empty));
}

#[test]
fn an_empty_node_with_too_little_storage_counts_against_the_pods_next_launch() {
    let mut spec = fixture::pod("db", "cpu=1");
    let digest = Shape::from(spec.clone()).digest().clone();
    spec.volumes.capacity.push(NodeSelector(Vec::new()));
    let mut cluster = TestCluster::at(Phase::Running)
        .with_pod(|pod| (pod.shape, pod.scheduling) = (spec.into(), Scheduling::Unschedulable));
    let counts_it = |action: &Action| matches!(action, Action::UpdateProvisioner(_, it) if it.misses.iter().any(|miss| miss.digest == digest));
    assert!(cluster.asks(counts_it));
}

#[test]
fn a_lower_attachment_limit_than_estimated_is_recorded() {
    let recorded = |volumes| {
        let mut cluster = TestCluster::at(Phase::Running)
            .with_node(|node| node.allocatable.set(&Resource::VolumeAttachments, volumes));
        cluster.decide();
        let status = &cluster.snapshot.provisioner("general").unwrap().status;
        status.attachment_limits.first().map(|limit| limit.volumes)
    };
    assert_eq!([10, 39, Node::UNLIMITED].map(recorded), [Some(10), None, None]);
}

#[test]
fn running_stays_while_the_budget_is_zero() {
    let cluster = TestCluster::at(Phase::Running).with_spec(json!({"disruption": {"budgets": [{"nodes": 0}]}}));
    let mut cluster = cluster.after("5m").scanned();
    assert_eq!([cluster.next_phase(), cluster.next_phase()], [None, None]);
}

#[test]
fn running_becomes_replacing_when_its_machine_or_its_node_is_deleted() {
    let running = || TestCluster::at(Phase::Running);
    for mut cluster in
        [running().with_machine(|it| it.meta.deleting = true), running().with_node(|it| it.meta.deleting = true)]
    {
        let status = cluster.next_status().unwrap();
        assert_eq!((status.phase, status.disruption.unwrap().reason), (Phase::Replacing, DisruptionReason::Deleted));
    }
}

#[test]
fn a_spot_interruption_drains_at_once_and_a_rebalance_waits_for_room() {
    assert_eq!(noticed(Phase::Running, NoticeKind::SpotInterruption).next_phase(), Some(Phase::Draining));
    assert_eq!(noticed(Phase::Running, NoticeKind::Rebalance).next_phase(), Some(Phase::Replacing));
}

#[test]
fn a_notice_never_moves_a_machine_back() {
    let status = noticed(Phase::Draining, NoticeKind::Rebalance).next_status().unwrap();
    assert_eq!((status.phase, status.disruption.unwrap().reason), (Phase::Draining, DisruptionReason::Interrupted));
}

#[test]
fn a_stopped_instance_is_terminated_and_counts_as_a_failure_only_before_its_node_is_ready() {
    for (phase, failure) in [(Phase::Registering, Some(FailureCause::NotRegistered)), (Phase::Running, None)] {
        let status = ended(phase, InstanceState::Stopped).next_status().unwrap();
        assert_eq!((status.phase, status.failure), (Phase::Terminating, failure));
    }
}

#[test]
fn replacing_becomes_draining_only_once_the_node_is_cordoned() {
    let mut cluster = TestCluster::at(Phase::Replacing);
    assert!(cluster.asks(|action| matches!(action, Action::PatchNode(_, it) if it.add_taints == [Taint::leaving()])));
    assert_eq!(cluster.next_phase(), None);
    assert_eq!(cordoned(Phase::Replacing).next_phase(), Some(Phase::Draining));
}

#[test]
fn a_consolidation_waits_for_its_own_replacement_even_if_no_pod_is_reserved_there() {
    for (serves, drains) in [("general-abc-0", false), ("another-move", true)] {
        let mut cluster = cordoned(Phase::Replacing).with_machine(|it| {
            it.status.disruption = Some(Disruption::new(DisruptionReason::Underused, it.name().clone()));
        });
        let mut replacement = Machine::clone(cluster.machine());
        (replacement.meta.name, replacement.status) = ("new".into(), MachineStatus::new(Phase::Launching, START));
        replacement.status.serves = Some(serves.into());
        cluster.apply(Change::Machine(replacement.into()));
        let is_drain = |action: &Action| matches!(action, Action::UpdateMachine(_, it) if it.phase == Phase::Draining);
        assert_eq!(cluster.asks(is_drain), drains, "{serves}");
    }
}

#[test]
fn replacing_is_cancelled_when_no_room_can_be_launched() {
    let cluster = || TestCluster::at(Phase::Replacing).with_spec(json!({"limits": {"nodes": 1}})).with_pod(|_| ());
    assert_eq!(cluster().after("14s").next_phase(), None);
    let status = cluster().after("15s").next_status().unwrap();
    assert_eq!((status.phase, status.disruption, status.cancellations.map(u32::from)), (Phase::Running, None, Some(1)));
}

#[test]
fn draining_evicts_and_waits_while_there_are_pods() {
    let mut cluster = cordoned(Phase::Draining).with_pod(|_| ()).after("1m");
    assert!(cluster.asks(|action| matches!(action, Action::Evict(_))));
    assert_eq!(cluster.next_phase(), None);
}

#[test]
fn draining_is_cancelled_after_ten_minutes_without_progress() {
    let blocked =
        || cordoned(Phase::Draining).with_pod(|pod| pod.protection.do_not_disrupt = Some(DoNotDisrupt::Always));
    // The earlier write only records what blocks the drain.
    assert_eq!(
        [blocked().after("9m").next_phase(), blocked().after("10m").next_phase()],
        [Some(Phase::Draining), Some(Phase::Running)]
    );
}

#[test]
fn draining_becomes_terminating_only_if_the_api_server_shows_no_other_pod() {
    let mut cluster = cordoned(Phase::Draining).after("10s");
    assert_eq!(cluster.next_phase(), Some(Phase::Terminating));
    assert!(matches!(cluster.machine_write().unwrap().precondition, Some(Precondition::NoOtherPods(..))));
}

#[test]
fn draining_does_not_end_while_a_missing_node_still_has_pods() {
    let mut cluster = cordoned(Phase::Draining).with_pod(|_| ());
    cluster.apply(Change::NodeRemoved("node".into(), "node".into()));
    assert_eq!(cluster.next_phase(), None);
}

#[test]
fn draining_becomes_detaching_while_volumes_are_attached() {
    let cluster = cordoned(Phase::Draining).with_node(|node| node.attached_volumes = 1);
    assert_eq!(cluster.after("10s").next_phase(), Some(Phase::Detaching));
}

#[test]
fn detaching_becomes_terminating_without_volumes_or_after_two_minutes() {
    let attached = || TestCluster::at(Phase::Detaching).with_node(|node| node.attached_volumes = 1);
    assert_eq!(TestCluster::at(Phase::Detaching).next_phase(), Some(Phase::Terminating));
    assert_eq!(
        [attached().after("1m").next_phase(), attached().after("2m").next_phase()],
        [None, Some(Phase::Terminating)]
    );
}

#[test]
fn terminating_becomes_gone_once_ec2_confirms() {
    assert!(TestCluster::at(Phase::Terminating).asks(|action| *action == Action::Terminate(instance_id())));
    assert_eq!(ended(Phase::Terminating, InstanceState::Terminated).next_phase(), Some(Phase::Gone));
}

#[test]
fn terminating_first_drains_a_node_that_has_got_pods() {
    let mut cluster = cordoned(Phase::Terminating).with_pod(|_| ());
    assert!(cluster.asks(|action| matches!(action, Action::Evict(_))));
    assert!(!cluster.asks(|action| matches!(action, Action::Terminate(_))));
}

#[test]
fn gone_deletes_the_node_and_then_the_machine() {
    let removes_machine = |action: &Action| matches!(action, Action::RemoveMachine(_));
    let mut cluster = TestCluster::at(Phase::Gone);
    assert!(cluster.asks(|action| matches!(action, Action::RemoveNode(_))) && !cluster.asks(removes_machine));
    cluster.apply(Change::NodeRemoved("node".into(), "node".into()));
    assert!(cluster.asks(removes_machine));
}

#[test]
fn a_hold_lasts_while_a_burst_of_bindings_goes_on_but_not_for_ever() {
    let is_lifted = |until_last_binding: &str, since_then: &str| {
        let mut cluster =
            seating().after(until_last_binding).with_pod(|pod| pod.shape = fixture::pod("other", "cpu=10m").into());
        cluster = cluster.after(since_then);
        cluster.asks(|action| matches!(action, Action::PatchNode(_, patch) if patch.cordon == Some(None)))
    };
    assert!(!is_lifted("3m", "10s"));
    assert!(is_lifted("3m", "20s"));
    assert!(is_lifted("9m55s", "10s"));
}
