//! From the call to EC2 until the node is in service: no instance is lost, confused with another or wasted.

use itertools::Itertools;
use tenon_aws_calls::ApiAction;
use tenon_model::{EventReason, Phase, Resource};
use tenon_sim::Call;

use crate::builder::{Builder, deployment, provisioner, scenario, types};
use crate::run::{Run, seconds};

fn one_pod() -> Builder {
    scenario().with(deployment("web", 1, "cpu=1"))
}

/// The seconds between the look-ups of the first instance, less the 70 ms that the quickest takes.
fn pauses_between_look_ups(run: &Run) -> Vec<f64> {
    let look_ups = run
        .cloud_calls
        .iter()
        .filter(|call| call.action == ApiAction::DescribeInstances && call.instances.contains(&run.instances[0].id));
    look_ups.map(|call| seconds(call.at)).tuple_windows().map(|(one, next)| next - one - 0.07).collect()
}

#[test]
fn a_dns_name_is_looked_up_six_times_one_two_four_eight_and_sixteen_seconds_apart() {
    for late in ["dnsDelay", "laggingReads"] {
        let run = one_pod().at("0s", format!("{late}: {{delay: 4m}}")).run("1m");
        let pauses = pauses_between_look_ups(&run);
        assert_eq!(pauses.iter().map(|pause| pause.floor()).collect_vec(), [1.0, 2.0, 4.0, 8.0, 16.0], "{late}");
        // Up to 100 ms of jitter, and a call may take 50 ms more than the quickest.
        assert!(pauses.iter().all(|pause| pause.fract() < 0.155), "{pauses:?}");
        assert!(run.said(EventReason::DnsNameMissing, &run.instances[0].id));
        assert_eq!((run.instances.len(), run.ready("web", "45s")), (1, 1));
    }
}

#[test]
fn a_dns_name_that_comes_late_ends_the_look_ups_and_is_recorded() {
    let run = one_pod().at("0s", "dnsDelay: {delay: 6s}").run("1m");
    assert_eq!(pauses_between_look_ups(&run).len(), 3);
    let recorded = run.end.machines.values().filter_map(|machine| machine.status.instance.clone()?.private_dns_name);
    assert_eq!(recorded.collect_vec(), [run.instances[0].private_dns_name.clone()]);
    assert!(run.events_of(EventReason::DnsNameMissing).is_empty());
}

#[test]
fn a_look_up_holds_up_no_other_launch() {
    let run = scenario()
        .with(deployment("web", 1, "cpu=7"))
        .at("0s", "dnsDelay: {delay: 1h}")
        .scale("5s", "web", 2)
        .run("1m");
    assert!(matches!(run.launches()[..], [_, second] if second < 6.5));
}

#[test]
fn a_crash_or_a_lost_reply_between_the_launch_and_its_record_gives_one_instance() {
    for fault in ["crashAfter", "loseReply"] {
        let run = one_pod().at("0s", format!("trip: {{fault: {fault}, call: launch}}")).ending_at_rest().run("40m");
        assert_eq!(
            (run.times_of(Call::Launch).len(), run.instances.len(), run.ready("web", "1m")),
            (2, 1, 1),
            "{fault}"
        );
    }
}

#[test]
fn a_new_instance_with_an_old_ones_address_and_node_name_is_not_taken_for_it() {
    let in_a = deployment("web", 1, "cpu=1500m").pod("nodeSelector: {topology.kubernetes.io/zone: us-east-1a}");
    let cluster = scenario().with(in_a).with(provisioner("general", "disruption: {consolidateAfter: Never}"));
    let run =
        cluster.at("0s", "reuseAddresses: {}").at("5m", "vanish: {}").scale("5m", "web", 2).ending_at_rest().run("1h");
    assert_eq!(run.instances[0].private_dns_name, run.instances[1].private_dns_name);
    assert_eq!((run.endings().len(), run.ready("web", "15m")), (1, 2));
}

#[test]
fn a_pod_that_never_fits_the_node_bought_for_it_gets_two_nodes_and_then_an_event() {
    let cluster = one_pod().at("0s", "strayTaint: {key: example.com/surprise, effect: NoSchedule}");
    let run = cluster.at("20m", "restart: {}").run("50m");
    assert_eq!((run.instances.len(), run.pending()), (2, 1));
    assert!(run.said(EventReason::Unschedulable, "example.com/surprise"));
}

#[test]
fn a_change_of_the_provisioner_resumes_launches_for_a_pod_that_two_nodes_did_not_fit() {
    let cluster = one_pod()
        .with(provisioner("general", ""))
        .at("0s", "strayTaint: {key: surprise, effect: NoSchedule, for: 20m}");
    let run = cluster.apply("20m", provisioner("general", "labels: {fixed: now}")).run("21m");
    assert_eq!((run.ready("web", "20m"), run.ready("web", "21m")), (0, 1));
}

#[test]
fn real_allocatable_is_learned_from_the_first_node_and_kept_across_a_restart() {
    let general = provisioner("general", &format!("requirements: [{}]", types("m5.large, r5.large")));
    let cluster = scenario().with(general).with(deployment("web", 1, "cpu=1 memory=6500Mi"));
    let cluster = cluster.at("0s", "smallAllocatable: {instanceType: m5.large, percent: 15}");
    let run = cluster.at("20m", "restart: {}").scale("21m", "web", 2).ending_at_rest().run("1h");
    let bought = run.instances.iter().map(|instance| &instance.offering.instance_type).collect_vec();
    assert_eq!(bought, ["m5.large", "r5.large", "r5.large"]);
    let real = run.state("1m").nodes[&run.instances[0].private_dns_name].allocatable.get(&Resource::Memory);
    let learned = run.status("general", "1h").learned;
    assert_eq!(learned.iter().map(|it| it.allocatable.get(&Resource::Memory)).collect_vec(), [real]);
}

#[test]
fn pods_that_can_never_run_fail_alone() {
    let lost_claim = "volumes: [{name: data, persistentVolumeClaim: {claimName: lost}}]";
    let run = one_pod()
        .with(deployment("huge", 3, "cpu=500"))
        .with(deployment("gated", 1, "cpu=1").pod("schedulingGates: [{name: wait}]"))
        .with(deployment("picky", 1, "cpu=1").pod(format!("{lost_claim}, nodeSelector: {{nobody: has-this}}")))
        .run("10m");
    assert_eq!((run.ready("web", "45s"), run.instances.len(), run.pending()), (1, 1, 5));
    assert!(
        run.said(EventReason::Unschedulable, "pod/default/huge")
            && run.said(EventReason::Unschedulable, "pod/default/picky")
    );
}

#[test]
fn a_zone_that_only_a_pod_names_does_not_count_in_the_spread_of_other_pods() {
    let nowhere = deployment("lost", 1, "cpu=1").pod("nodeSelector: {topology.kubernetes.io/zone: us-east-1z}");
    let run = scenario().with(nowhere).with(deployment("web", 9, "cpu=1").spread_over_zones()).run("1m");
    assert_eq!((run.ready("web", "1m"), run.pending()), (9, 1));
}

#[test]
fn a_leaked_instance_is_terminated_after_a_grace_period_and_another_clusters_is_not() {
    let run = scenario().at("1m", "leak: {}").at("1m", "leak: {cluster: other}").run("40m");
    assert!(matches!(run.endings()[..], [at] if at > 300.0));
    assert!(run.said(EventReason::LeakFound, &run.instances[0].id));
}

#[test]
fn implausibly_many_leaks_are_reported_and_left_running() {
    let run = (0..11).fold(scenario(), |cluster, _| cluster.at("1m", "leak: {}")).run("20m");
    assert!(run.endings().is_empty() && run.said(EventReason::LeakFound, "too many to be believed"));
}

#[test]
fn a_working_node_whose_machine_is_lost_is_adopted() {
    let run = one_pod().at("5m", "loseMachine: {}").ending_at_rest().run("1h");
    assert_eq!((run.instances.len(), run.evictions.len(), run.end.machines.len()), (1, 0, 1));
}

/// Five workloads of so many replicas, each of which needs a node of its own.
fn large_pods(replicas: u32) -> Builder {
    let shapes = ["c5.large", "c5.xlarge", "m5.large", "m5.xlarge", "r5.large"].into_iter().enumerate();
    shapes.fold(scenario(), |cluster, (index, name)| {
        let cpu = if name.ends_with(".large") { "cpu=1500m" } else { "cpu=3" };
        let selector = format!("nodeSelector: {{node.kubernetes.io/instance-type: {name}}}");
        cluster.with(deployment(&format!("shape-{index}"), replicas, cpu).pod(selector))
    })
}

#[test]
fn five_hundred_machines_of_five_shapes_are_requested_within_thirty_seconds() {
    let run = large_pods(100).run("30s");
    let (calls, last) = (run.times_of(Call::Launch).len(), run.launches().into_iter().fold(0.0, f64::max));
    println!("{} instances in {calls} calls, the last at {last:.1} s", run.instances.len());
    assert_eq!(run.instances.len(), 500);
    assert!(run.cloud_calls.iter().all(|call| call.error.is_none()));
}

#[test]
fn an_idle_daemon_with_a_thousand_nodes_makes_under_thirty_ec2_calls_a_minute() {
    let run = large_pods(200).run("16m");
    assert_eq!(
        run.state("4m").machines.values().filter(|machine| machine.status.phase == Phase::Running).count(),
        1000
    );
    let idle = run.cloud_calls.iter().filter(|call| call.action.service() == "ec2" && seconds(call.at) >= 240.0);
    let by_minute = idle.counts_by(|call| call.at.as_second() / 60);
    println!(
        "{} calls in 12 minutes, at most {:?} in one",
        by_minute.values().sum::<usize>(),
        by_minute.values().max()
    );
    assert!(by_minute.values().max().is_some_and(|&most| most < 30));
}

#[test]
fn a_ready_node_is_not_terminated_because_an_outage_delayed_its_labels() {
    let cluster =
        scenario().with(provisioner("general", "registrationTimeout: 5m")).with(deployment("web", 1, "cpu=1"));
    let run = cluster.at("0s", "trip: {fault: stall, call: patchNode}").at("38s", "apiOutage: {for: 6m}").run("9m");
    assert_eq!((run.endings().len(), run.ready("web", "8m")), (0, 1));
}
