//! `tenon simulate`.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::{provisioner, tenon, web};

fn scenario(steps: &str) -> String {
    let spec = format!("{{duration: 1h, steps: [{steps}]}}");
    format!("---\n{{apiVersion: tenon.sh/v1alpha1, kind: Scenario, metadata: {{name: day}}, spec: {spec}}}\n")
}

fn report(input: &str) -> Value {
    let run = tenon("simulate -f - -o json", input);
    assert_eq!(run.status, Some(0), "{}", run.err);
    serde_json::from_str(&run.out).expect("JSON")
}

#[test]
fn the_json_has_the_bill_the_counts_the_events_and_the_end() {
    let report = report(&[provisioner(""), web(1, "1", ""), scenario("{at: 30m, deleteNode: {}}")].concat());
    assert_eq!([&report["launched"], &report["terminated"], &report["evictions"]], [2, 1, 1]);
    let end = json!({
        "nodes": 1,
        "instances": 1,
        "pendingPods": 0,
        "pendingDaemonPods": 0,
        "costPerHour": 0.096,
        "foreignCostPerHour": 0.0,
    });
    assert_eq!(report["final"], end);
    assert_eq!(report["violations"], json!([]));
    // One node for the hour, and two for about a minute.
    assert!((0.096..0.099).contains(&report["cost"].as_f64().unwrap()));
    assert!((40.0..45.0).contains(&report["secondsToRunning"]["p99"].as_f64().unwrap()));
    let launch = report["events"].as_array().unwrap().iter().find(|event| event["reason"] == "Launched").unwrap();
    assert!(launch["atSeconds"].as_f64().unwrap() < 5.0);
    assert!(launch["object"].as_str().unwrap().starts_with("machine/general-"));
    assert!(launch["message"].as_str().unwrap().contains("m5.large on-demand in us-east-1"));
}

#[test]
fn without_a_scenario_the_run_ends_once_the_cluster_has_settled() {
    let report = report(&[provisioner(""), web(1, "1", "")].concat());
    assert_eq!(report["final"]["pendingPods"], 0);
    let minutes = report["cost"].as_f64().unwrap() / 0.096 * 60.0;
    assert!((10.0..12.0).contains(&minutes), "{minutes}");
}

#[test]
fn an_outage_comes_first_in_the_summary() {
    let input = [provisioner(""), web(2, "500m", ""), scenario("{at: 30m, vanish: {}}")].concat();
    let (report, out) = (report(&input), tenon("simulate -f -", &input).out);
    let web = &report["availability"][0];
    assert_eq!((&web["workload"], &report["podsLost"]), (&json!("default/web"), &json!(2)));
    assert!((40.0..180.0).contains(&web["downSeconds"].as_f64().unwrap()), "{web}");
    assert!(out.contains("\n\nOutage: default/web was down for "), "{out}");
}

#[test]
fn the_timeline_folds_repeats() {
    let run = tenon("simulate -f -", &[provisioner(""), web(9, "7", "")].concat());
    let launches = run.out.lines().filter(|line| line.contains("Launched")).collect_vec();
    assert!(matches!(launches[..], [line] if line.ends_with("(and 8 more)")), "{}", run.out);
    assert!(run.out.contains("9 instances launched") && run.out.ends_with("No rule was broken.\n"));
}

#[test]
fn a_bad_scenario_exits_with_two_and_names_the_field() {
    let run = tenon("simulate -f -", &scenario("{at: 0s, quota: {vcpu: 8}}"));
    assert_eq!((run.status, &*run.out), (Some(2), ""));
    assert!(run.err.contains("Scenario day: spec.steps[0].quota.vcpu: unknown field `vcpu`; did you mean `vcpus`?"));
}

#[test]
fn a_broken_rule_exits_with_one() {
    let never_recovers = scenario("{at: 0s, apiOutage: {}}").replace("steps:", "endsAtRest: true, steps:");
    let run = tenon("simulate -f -", &[provisioner(""), web(1, "1", ""), never_recovers].concat());
    assert_eq!(run.status, Some(1));
    assert!(run.out.contains("pods-run at 1h: default/web-"), "{}", run.out);
}

#[test]
fn the_printed_manifests_of_a_chaos_seed_replay_it() {
    let manifests = tenon("simulate --chaos --seed 3 --print", "").out;
    let (drawn, replayed) = (tenon("simulate --chaos --seed 3", ""), tenon("simulate -f - --seed 3", &manifests));
    assert_eq!((drawn.status, &drawn.out), (Some(0), &replayed.out));
}

#[test]
fn the_shop_gets_through_its_morning_and_shrinks_again() {
    let run = tenon("simulate -f examples/shop -o json", "");
    let report: Value = serde_json::from_str(&run.out).expect("JSON");
    assert_eq!((run.status, &report["final"]["pendingPods"]), (Some(0), &json!(0)));
    for reason in ["InsufficientCapacity", "Interrupted", "Disrupting", "Terminated"] {
        assert!(report["events"].as_array().unwrap().iter().any(|event| event["reason"] == reason), "{reason}");
    }
    assert!(report["final"]["costPerHour"].as_f64().unwrap() < report["cost"].as_f64().unwrap() / 5.0);
    let in_steady_hour = |event: &&Value| (7200.0..10_800.0).contains(&event["atSeconds"].as_f64().unwrap());
    assert!(
        report["events"].as_array().unwrap().iter().filter(in_steady_hour).all(|event| event["reason"] != "Disrupting")
    );
}
