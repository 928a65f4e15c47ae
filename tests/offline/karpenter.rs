//! Karpenter's objects as the offline commands' input.

use serde_json::Value;

use crate::{tenon, web};

#[test]
fn plan_and_simulate_buy_what_a_node_pool_allows() {
    let pods = web(2, "1", "nodeSelector: {team: web}");
    let output = |command| {
        let run = tenon(&format!("{command} -o json -f examples/karpenter -"), &pods);
        assert!(run.err.contains("minValues: not carried over"), "{}", run.err);
        serde_json::from_str::<Value>(&run.out).unwrap()
    };
    let node = &output("plan")["nodes"][0];
    assert_eq!((&node["provisioner"], &node["capacityType"]), (&"general".into(), &"spot".into()));
    assert_eq!(output("simulate")["final"]["pendingPods"], 0);
}

#[test]
fn every_lost_field_is_named_however_many_there_are() {
    let fields: String = (0..50).map(|number| format!("novel{number}: 1, ")).collect();
    let spec = format!("{{{fields}template: {{spec: {{nodeClassRef: {{name: a}}}}}}}}");
    let pool = format!("{{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {{name: a}}, spec: {spec}}}");
    let run = tenon("import -f -", &pool);
    assert_eq!((run.status, run.err.matches("spec.novel").count()), (Some(0), 50));
}

#[test]
fn nothing_to_import_is_bad_input() {
    let run = tenon("import -f -", &web(1, "1", ""));
    assert_eq!((run.status, run.out.as_str()), (Some(2), ""));
    assert!(run.err.contains("no NodePool"), "{}", run.err);
}

#[test]
fn a_budget_of_zero_that_loses_its_reasons_says_what_it_now_stops() {
    for (nodes, stops_all) in [("0", true), ("0%", true), ("1", false)] {
        let budgets = format!("[{{nodes: '{nodes}', reasons: [Drifted]}}]");
        let spec = format!("{{disruption: {{budgets: {budgets}}}, template: {{spec: {{nodeClassRef: {{name: a}}}}}}}}");
        let pool = format!("{{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {{name: a}}, spec: {spec}}}");
        let notes = tenon("import -f -", &pool).err;
        assert!(notes.contains("now applies to every reason"), "{notes}");
        assert_eq!(notes.contains("no node is consolidated or expired, not even an empty one"), stops_all, "{notes}");
    }
}
