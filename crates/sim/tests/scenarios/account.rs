//! What an account's policies, roles and subnets do not allow is avoided, and named.

use tenon_model::provisioner::FailureCause;
use tenon_model::{CapacityType, EventReason, Taint};
use tenon_sim::Call;

use crate::builder::{Builder, SPOT_TOO, deployment, provisioner, scenario, types};

fn one_pod(spec: &str) -> Builder {
    scenario().with(deployment("web", 1, "cpu=1")).with(provisioner("general", spec))
}

#[test]
fn a_type_that_a_policy_denies_is_avoided_in_every_zone_and_a_dearer_one_serves() {
    let cluster = one_pod(&format!("requirements: [{}]", types("m5.large, m5.xlarge")));
    let run = cluster.at("0s", "denyInstanceType: {instanceType: m5.large}").run("2m");
    assert_eq!((run.pending(), run.times_of(Call::Launch).len()), (0, 2));
    let status = run.status("general", "2m");
    assert_eq!((status.unavailable.refusals[0].subject.as_str(), status.backoff), ("m5.large", None));
    assert!(run.said(EventReason::LaunchFailed, "general: the account may not launch m5.large"));
}

#[test]
fn a_missing_spot_role_is_named_with_its_fix_and_on_demand_serves_after_one_try() {
    let run = one_pod(&format!("requirements: [{SPOT_TOO}]")).at("0s", "noSpotRole: {}").run("2m");
    assert_eq!((run.pending(), run.times_of(Call::Launch).len()), (0, 2));
    assert_eq!(run.instances[0].offering.capacity_type, CapacityType::OnDemand);
    assert!(run.said(EventReason::LaunchFailed, "aws iam create-service-linked-role"));
    assert_eq!(run.events_of(EventReason::InsufficientCapacity), []);
}

#[test]
fn refused_settings_on_spot_are_not_taken_for_a_lack_of_capacity() {
    let run = one_pod(&format!("requirements: [{SPOT_TOO}]")).at("0s", "refuseLaunches: {}").run("1m");
    let status = run.status("general", "1m");
    assert!(status.unavailable.is_empty());
    assert!(status.backoff.unwrap().message.contains("Invalid IAM Instance Profile"));
}

#[test]
fn internal_errors_cause_a_backoff_only_once_they_have_gone_on_for_minutes() {
    let failing = |time| one_pod("").at("0s", format!("fleetError: {{code: InternalError, for: {time}}}")).run("4m");
    let brief = failing("1m");
    assert_eq!((brief.pending(), brief.events_of(EventReason::BackingOff).len()), (0, 0));

    let backoff = failing("1h").status("general", "4m").backoff.unwrap();
    assert_eq!(backoff.cause, FailureCause::LaunchFailed);
    assert!(backoff.message.contains("keeps failing") && backoff.message.contains("InternalError"));
}

#[test]
fn an_empty_answer_to_a_repeated_launch_buys_nothing_twice() {
    let run = one_pod("").at("0s", "emptyReplays: {}").at("0s", "trip: {fault: loseReply, call: launch}").run("3m");
    assert!(run.times_of(Call::Launch).len() > 1);
    assert_eq!((run.pending(), run.instances.len()), (0, 1));
}

#[test]
fn every_node_gets_addresses_for_its_pods_also_while_others_are_being_launched() {
    for (addresses, nodes) in [(1, 0), (35, 3)] {
        let cluster = one_pod(&format!("requirements: [{}]", types("m5.large")));
        let cluster = cluster.at("0s", format!("fullSubnet: {{zone: us-east-1a, addresses: {addresses}}}"));
        let run = cluster.scale("10s", "web", 15).scale("20s", "web", 30).run("3m");
        assert_eq!((run.pending(), run.zones("3m")[0]), (0, nodes), "{addresses} addresses");
        assert!(run.instances.iter().all(|it| it.addresses == it.instance_type.ipv4_per_eni));
    }
}

#[test]
fn a_node_that_arrives_without_its_taints_gets_them() {
    let spec = "taints: [{key: team, effect: NoSchedule}], aws: {imageFamily: Custom, images: [{id: ami-1}]}";
    let web = deployment("web", 1, "cpu=1").pod("tolerations: [{key: team, operator: Exists}]");
    let cluster = scenario().with(provisioner("general", spec)).with(web).with(deployment("stranger", 1, "cpu=10m"));
    let run = cluster.run("3m");
    assert_eq!((run.ready("web", "3m"), run.ready("stranger", "3m")), (1, 0));
    assert!(run.end.nodes.values().all(|node| node.taints == [Taint::no_schedule("team")]));
}

#[test]
fn a_provisioner_that_can_launch_nothing_is_not_ready_and_says_what_to_change() {
    let zone_b = "{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1b]}";
    for (spec, message) in [
        (
            format!("requirements: [{}]", types("m5.larg")),
            "spec.requirements: no offering has node.kubernetes.io/instance-type=m5.larg; the nearest value is m5.large",
        ),
        (
            format!("requirements: [{zone_b}], aws: {{subnets: [{{id: subnet-00000000000000001}}]}}"),
            "spec.aws.subnets: none is in a zone that spec.requirements allows (us-east-1b)",
        ),
    ] {
        let run = one_pod(&spec).run("1m");
        assert_eq!(run.status("general", "1m").not_ready().unwrap().message, message);
        assert!(run.said(EventReason::InvalidProvisioner, message));
    }
}

#[test]
fn small_pods_get_no_room_on_a_starting_node_beyond_its_subnets_addresses() {
    let cluster = scenario().with(provisioner("general", &format!("requirements: [{}]", types("m5.large"))));
    let run = cluster.with(deployment("web", 20, "cpu=10m")).at("0s", "fullSubnet: {addresses: 10}").run("30s");
    assert_eq!(run.zones("30s"), [1, 1, 1]);
}

#[test]
fn under_an_overlay_network_one_address_is_enough_for_a_node() {
    let run = one_pod("aws: {network: {overlay: true}}").at("0s", "fullSubnet: {addresses: 1}").run("2m");
    assert_eq!(run.pending(), 0);
}
