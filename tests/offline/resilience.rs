//! What `plan` says of the premium, of exposure, and of pods without requests.

use serde_json::{Value, json};

use crate::{provisioner, tenon, web};

/// Sixteen replicas that fill one m5.2xlarge. With the fee, a second node adds 2.5%.
fn files() -> String {
    provisioner("pricing: {nodeFee: 0.01}") + &web(16, "450m", "")
}

#[test]
fn the_table_shows_the_premium_and_what_one_failure_takes_down() {
    let table = tenon("plan -f -", &files()).out;
    assert!(table.contains("Resilience adds 2.5%, or $7.30 a month, to the cheapest plan"), "{table}");
    let row = table.lines().find(|line| line.starts_with("default/web")).unwrap();
    assert_eq!(row.split_whitespace().collect::<Vec<_>>(), ["default/web", "16", "8", "-", "8"]);
}

#[test]
fn the_cheapest_plan_pays_no_premium() {
    let plan = |flags| serde_json::from_str::<Value>(&tenon(&format!("plan -f - {flags}"), &files()).out).unwrap();
    let (resilient, cheapest) = (plan("-o json"), plan("-o json --cheapest"));
    assert_eq!((&resilient["cheapestPerHour"], cheapest.get("cheapestPerHour")), (&cheapest["costPerHour"], None));
    assert_eq!(cheapest["exposure"][0]["node"], json!(16));
}

#[test]
fn pods_without_requests_get_a_note() {
    let note = tenon("plan -f -", &web(3, "0", "")).err;
    assert!(note.contains("the pods of default/web request no CPU and no memory"), "{note}");
    assert!(!tenon("plan -f -", &files()).err.contains("request no"));
}
