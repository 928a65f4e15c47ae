//! What `tenon explain` says of a cluster's stored objects, held against what the daemon goes on to do.

use std::sync::Arc;

use tenon_model::{Change, EventReason, Snapshot, fixture};
use tenon_policy::{Explanation, Identity, Verdict, explain_node, explain_pod, reconstruct};
use tenon_sim::START;

use crate::builder::{Builder, budget, deployment, node, provisioner, scenario, types};
use crate::run::{Run, time};

fn general(fields: &str) -> Builder {
    scenario().with(provisioner("general", &format!("requirements: [{}], {fields}", types("m5.large"))))
}

/// What a command would read at `when`.
fn read(run: &Run, when: &str) -> Snapshot {
    let state = run.state(when);
    let objects = (state.pods.into_values().map(Change::Pod))
        .chain(state.nodes.into_values().map(Change::Node))
        .chain(state.machines.into_values().map(Change::Machine))
        .chain(state.provisioners.into_values().map(Change::Provisioner))
        .chain(state.budgets.into_iter().map(|(key, budget)| Change::PodDisruptionBudget(key, Some(budget))));
    let mut snapshot = reconstruct(objects.chain([Change::Synced]), START + time(when));
    snapshot.catalog = Some(Arc::new(fixture::catalog()));
    snapshot
}

/// About a pod of `workload`, and one without a node if there is such.
fn of_pod(run: &Run, workload: &str, when: &str) -> Explanation {
    let snapshot = read(run, when);
    let pods = snapshot.pods.iter().filter(|pod| pod.shape.workload.key.name == workload);
    explain_pod(&snapshot, pods.min_by_key(|pod| pod.node()).expect("a pod"), START + time(when))
}

fn of_nodes(run: &Run, when: &str) -> Vec<Explanation> {
    let snapshot = read(run, when);
    snapshot.nodes().map(|node| explain_node(&snapshot, Identity::default(), node, START + time(when))).collect()
}

#[track_caller]
fn assert_says(explanation: &Explanation, verdict: Verdict, words: &str) {
    assert!(explanation.verdict == verdict && explanation.reason.contains(words), "{explanation:#?}");
}

#[test]
fn a_pod_is_followed_from_its_batch_to_its_node() {
    let run = general("").with(deployment("web", 0, "cpu=1")).scale("1m", "web", 1).run("5m");
    let [batched, seated, placed] = ["60500ms", "80s", "5m"].map(|when| of_pod(&run, "web", when));
    assert_says(&batched, Verdict::Planned, &format!("launches {} for it", run.offerings("5m")[0]));
    let machine = run.end.machines.keys().next().unwrap();
    assert_says(&seated, Verdict::Planned, &format!("room reserved on machine {machine}"));
    assert_says(&placed, Verdict::Placed, "is Ready");
    assert_eq!([batched, seated, placed].map(|it| it.from_catalog), [true, false, false]);
}

#[test]
fn a_pod_that_gets_no_node_is_told_what_its_event_says() {
    let troubles = [
        general("limits: {nodes: 1}").with(deployment("web", 2, "cpu=1")),
        general("").with(deployment("web", 1, "cpu=64")),
        general("").with(deployment("web", 1, "cpu=1")).at("0s", "noCapacity: {}"),
        general("").with(deployment("web", 1, "cpu=1")).at("0s", "quota: {vcpus: 0}"),
    ];
    for trouble in troubles {
        let run = trouble.run("2m");
        let (_, event) = *run.events_of(EventReason::Unschedulable).last().unwrap();
        assert_says(&of_pod(&run, "web", "2m"), Verdict::Unschedulable, &event.message);
    }
}

#[test]
fn the_nodes_that_turn_a_pod_away_are_counted_by_their_reason() {
    let run = general("").with(node("a", "us-east-1a")).with(node("b", "us-east-1b"));
    let run = run.with(deployment("web", 1, "cpu=64")).run("1m");
    assert_eq!(
        of_pod(&run, "web", "1m").details,
        ["it requests cpu 64, pods 1", "a and 1 other: the node has too little cpu"]
    );
    assert_says(&of_nodes(&run, "1m")[0], Verdict::Foreign, "it has no Machine");
}

/// Two nodes, each left with one small pod of this kind after ten minutes.
fn half_empty(kind: &'static str, disruption: &str) -> Run {
    general(&format!("disruption: {{{disruption}}}"))
        .with(deployment("filler", 2, "cpu=1200m"))
        .with(deployment("one", 1, "cpu=600m").kind(kind))
        .with(deployment("other", 1, "cpu=600m").kind(kind))
        .scale("10m", "filler", 0)
        .run("30m")
}

#[test]
fn a_node_that_stays_says_what_keeps_it() {
    for (kind, disruption, verdict, words) in [
        ("Job", "", Verdict::Staying, "and is left to finish"),
        ("Deployment", "consolidateAfter: Never", Verdict::Staying, "consolidateAfter is Never"),
        ("Deployment", "consolidateAfter: 2h", Verdict::Staying, "consolidateAfter runs until 2026-01-05T02:0"),
        (
            "Deployment",
            "minSavingPerPod: 0.1",
            Verdict::Staying,
            "only $0.0960/h of $0.0960/h, and must save $0.1000/h (minSavingPerPod",
        ),
        (
            "Deployment",
            "minSavingPerPod: 0.002, budgets: [{nodes: '0'}]",
            Verdict::Blocked,
            "saves $0.0960/h, but the disruption budget",
        ),
    ] {
        let run = half_empty(kind, disruption);
        assert!(run.endings().is_empty(), "{disruption}");
        assert_says(&of_nodes(&run, "30m")[0], verdict, words);
    }
}

#[test]
fn the_node_that_is_said_to_leave_does_and_the_last_one_is_worth_its_price() {
    let run = half_empty("Deployment", "");
    let (at, event) = run.events_of(EventReason::Disrupting)[0];
    for when in [at - 5.0, at + 5.0] {
        let answers = of_nodes(&run, &format!("{when:.0}s"));
        let leaving = Vec::from_iter(answers.iter().filter(|answer| answer.verdict == Verdict::Leaving));
        assert!(leaving.len() == 1 && event.message.ends_with(&leaving[0].reason), "{answers:#?}");
        assert!(leaving[0].details.iter().any(|detail| detail.contains(&*event.subject.name)), "{answers:#?}");
    }
    let words = "it costs $0.0960/h, and room for its 2 pods elsewhere would cost $0.0960/h";
    assert_says(&of_nodes(&run, "30m")[0], Verdict::Staying, words);
}

#[test]
fn an_overdue_node_names_the_budget_that_holds_it() {
    let run = general("disruption: {maxAge: 30m}").with(deployment("web", 1, "cpu=1"));
    let run = run.with(budget("strict", "web", "minAvailable: 1")).run("40m");
    assert_says(&of_nodes(&run, "40m")[0], Verdict::Blocked, "PodDisruptionBudget default/strict kept pod");
}
