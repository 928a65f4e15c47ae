//! Pending pods become running pods, on no more than they need.

use itertools::Itertools;
use tenon_model::provisioner::ConditionStatus;
use tenon_model::{EventReason, Phase, fixture};
use tenon_sim::Call;

use crate::builder::{budget, deployment, node, provisioner, scenario, types};
use crate::run::seconds;

#[test]
fn a_pending_pod_gets_the_cheapest_node_that_it_fits_within_a_minute() {
    let run = scenario().with(deployment("web", 1, "cpu=1 memory=5Gi")).ending_at_rest().run("20m");
    assert_eq!(run.instances.iter().map(|instance| &instance.offering.instance_type).collect_vec(), ["m5.large"]);
    assert_eq!(run.ready("web", "45s"), 1);
    assert!(run.said(EventReason::Planned, "pod/default/web-"));
    assert!(run.said(EventReason::Launched, &run.instances[0].offering.to_string()));
}

#[test]
fn room_on_a_node_that_is_there_is_used_first() {
    let run = scenario().with(node("a", fixture::ZONES[0])).with(deployment("web", 5, "cpu=1")).run("2m");
    assert_eq!((run.pending(), run.dollars("2m")), (0, 0.085));
}

#[test]
fn a_batch_closes_after_one_idle_second() {
    let cluster = scenario().with(deployment("web", 0, "cpu=500m"));
    let run = cluster.scale("60s", "web", 1).scale("60500ms", "web", 2).scale("61s", "web", 3).run("3m");
    // The last pod is made at 61.1 s, and found unschedulable at 61.2 s, or a little later if the scheduler lags.
    let decided = run.end.machines.values().map(|machine| seconds(machine.spec.decided_at)).collect_vec();
    assert!(matches!(decided[..], [at] if (62.2..62.5).contains(&at)), "{decided:?}");
}

#[test]
fn a_batch_that_never_falls_idle_closes_after_ten_seconds() {
    let cluster = scenario().with(deployment("web", 0, "cpu=500m"));
    let trickle = (1..=30).fold(cluster, |cluster, n| cluster.scale(&format!("{}ms", 59_500 + 500 * n), "web", n));
    let run = trickle.run("3m");
    let first = run.end.machines.values().map(|machine| machine.spec.decided_at).min().map(seconds);
    assert!(first.is_some_and(|at| (70.2..70.3).contains(&at)), "{first:?}");
    assert_eq!(run.pending(), 0);
}

#[test]
fn pods_that_come_later_use_the_room_on_a_launch_in_flight() {
    let run = scenario().with(deployment("web", 1, "cpu=500m")).scale("20s", "web", 3).run("2m");
    assert_eq!((run.instances.len(), run.ready("web", "50s")), (1, 3));
}

#[test]
fn nothing_is_bought_twice_however_far_a_watch_lags() {
    let cluster = scenario().with(deployment("web", 0, "cpu=1500m")).scale("1m", "web", 12).ending_at_rest();
    let cluster = cluster.with(provisioner("general", "disruption: {consolidateAfter: Never}"));
    let prompt = cluster.run("1h");
    for (of, delay) in
        ["null", "pods", "nodes", "machines", "provisioners"].into_iter().cartesian_product(["3s", "1m", "8m"])
    {
        let run = cluster.clone().at("30s", format!("watchLag: {{of: {of}, delay: {delay}}}")).run("1h");
        assert_eq!(
            (run.instances.len(), run.dollars("1h")),
            (prompt.instances.len(), prompt.dollars("1h")),
            "{of} {delay}"
        );
    }
}

#[test]
fn a_limit_counts_launches_in_flight_and_the_pods_beyond_it_get_an_event() {
    let cluster = scenario().with(provisioner("general", "limits: {cpu: 12}")).with(deployment("web", 2, "cpu=1500m"));
    let run = cluster.scale("10s", "web", 4).scale("20s", "web", 20).ending_at_rest().run("1h");
    assert_eq!(run.running(run.duration).map(|instance| instance.instance_type.vcpus).sum::<u32>(), 12);
    assert!(run.pending() > 0 && run.said(EventReason::Unschedulable, "limit"));
}

#[test]
fn raising_a_limit_lets_the_rest_run() {
    let cluster = scenario().with(provisioner("general", "limits: {nodes: 1}")).with(deployment("web", 3, "cpu=7"));
    let run = cluster.apply("10m", provisioner("general", "limits: {nodes: 3}")).run("11m");
    assert_eq!((run.ready("web", "10m"), run.ready("web", "11m")), (1, 3));
}

#[test]
fn the_higher_weight_is_used_first_whatever_it_costs_and_the_lower_takes_the_overflow() {
    let dear = provisioner("dear", &format!("weight: 10, limits: {{nodes: 2}}, requirements: [{}]", types("r5.large")));
    let run = scenario().with(dear).with(provisioner("cheap", "")).with(deployment("web", 3, "cpu=1500m")).run("2m");
    let owners = run.instances.iter().map(|instance| &instance.request.provisioner).sorted().collect_vec();
    assert_eq!(owners, ["cheap", "dear", "dear"]);
}

#[test]
fn deleting_a_machine_drains_its_node_within_the_budget_and_then_terminates_it() {
    let cluster = scenario().with(deployment("web", 3, "cpu=500m")).with(budget("web", "web", "maxUnavailable: 1"));
    let run = cluster.at("5m", "deleteMachine: {}").ending_at_rest().run("30m");
    assert_eq!((run.evictions.len(), run.fewest_ready("web", "5m")), (3, 2));
    assert_eq!((run.instances.len(), run.end.nodes.len(), run.end.machines.len()), (2, 1, 1));
    assert!(run.said(EventReason::Terminated, &run.instances[0].offering.to_string()));
}

#[test]
fn deleting_a_machine_that_is_still_booting_ends_its_instance_and_buys_another() {
    let run = scenario().with(deployment("web", 1, "cpu=1")).at("15s", "deleteMachine: {}").ending_at_rest().run("20m");
    assert_eq!((run.instances.len(), run.endings().len(), run.ready("web", "70s")), (2, 1, 1));
}

#[test]
fn an_invalid_provisioner_says_so_and_the_others_go_on() {
    let cluster = scenario().with(provisioner("broken", "weight: 10")).with(provisioner("general", ""));
    let run = cluster.with(deployment("web", 1, "cpu=1")).at("0s", "invalidate: {provisioner: broken}").run("1m");
    let conditions = run.status("broken", "1m").conditions;
    let ready = conditions.iter().find(|condition| condition.kind == "Ready").unwrap();
    assert!(ready.status == ConditionStatus::False && ready.message.contains("spec.requirements[0].values"));
    assert!(
        run.said(EventReason::InvalidProvisioner, "provisioner/broken: launches nothing: spec.requirements[0].values")
    );
    assert_eq!(run.ready("web", "1m"), 1);
}

#[test]
fn a_provisioner_that_turns_invalid_keeps_its_nodes() {
    let cluster = scenario().with(provisioner("general", "")).with(deployment("web", 1, "cpu=1"));
    let run = cluster.at("5m", "invalidate: {provisioner: general}").run("1h");
    assert_eq!((run.endings().len(), run.evictions.len()), (0, 0));
}

#[test]
fn an_outage_of_the_api_server_or_of_ec2_deletes_nothing_and_scaling_resumes() {
    for outage in ["apiOutage", "ec2Outage", "watchBreak", "partialReads"] {
        let cluster = scenario().with(deployment("web", 1, "cpu=1500m")).at("5m", format!("{outage}: {{for: 40m}}"));
        let run = cluster.with(provisioner("general", "disruption: {consolidateAfter: Never}"));
        let run = run.scale("40m", "web", 2).ending_at_rest().run("90m");
        assert_eq!((run.instances.len(), run.endings().len(), run.ready("web", "48m")), (2, 0, 2), "{outage}");
        assert!(run.times_of(Call::RemoveNode).is_empty(), "{outage}");
    }
}

#[test]
fn a_daemon_that_starts_during_an_outage_waits_for_its_end() {
    for outage in ["apiOutage", "ec2Outage"] {
        let run = scenario().with(deployment("web", 1, "cpu=1")).at("0s", format!("{outage}: {{for: 10m}}")).run("13m");
        assert_eq!(
            run.end.machines.values().map(|machine| machine.status.phase).collect_vec(),
            [Phase::Running],
            "{outage}"
        );
    }
}

#[test]
fn the_same_seed_gives_the_same_run_and_another_seed_another() {
    let cluster = scenario().with(deployment("web", 9, "cpu=1")).at("5m", "vanish: {nodes: 1}").scale("10m", "web", 3);
    let [one, again, other] = [1, 1, 2].map(|seed| cluster.clone().seed(seed).run("30m"));
    assert!(one.journal == again.journal && one.events == again.events && one.calls == again.calls);
    assert!(one.journal != other.journal);
}
