//! Faults at every single call, and faults generated from seeds.

use std::collections::BTreeSet;

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::Value;
use tenon_sim::Call;
use tenon_sim::chaos::ClusterSize;

use crate::builder::{Builder, budget, deployment, provisioner, scenario};

/// Runs `usual`, or the seeds that `variable` gives as `1000..11000`, on as many threads as `RAYON_NUM_THREADS` says.
fn assert_no_seed_breaks_a_rule(size: ClusterSize, variable: &str, usual: &str) {
    let seeds = std::env::var(variable).unwrap_or_else(|_| usual.into());
    let (first, end) = seeds.split("..").map(|seed| seed.parse::<u64>().unwrap()).collect_tuple().unwrap();
    let broken = |seed| {
        let violations = size.simulation(seed).run(seed).violations.into_iter().unique_by(|violation| violation.rule);
        violations.map(move |violation| format!("--seed {seed}: {violation}"))
    };
    let failures: Vec<_> = (first..end).into_par_iter().flat_map_iter(broken).collect();
    assert!(failures.is_empty(), "replay with `tenon simulate --chaos --size {size}`\n{}", failures.join("\n"));
}

#[test]
fn no_seed_of_a_small_cluster_breaks_a_rule() {
    assert_no_seed_breaks_a_rule(ClusterSize::Small, "TENON_SEEDS", "0..300");
}

#[test]
fn no_large_seed_breaks_a_rule() {
    assert_no_seed_breaks_a_rule(ClusterSize::Large, "TENON_LARGE_SEEDS", "0..12");
}

#[test]
fn a_seed_always_gives_the_same_run() {
    for (size, seed) in [(ClusterSize::Small, 0), (ClusterSize::Small, 1), (ClusterSize::Large, 0)] {
        let [one, again] = [seed; 2].map(|seed| size.simulation(seed).run(seed));
        assert!(
            one.journal == again.journal && one.calls == again.calls && one.events == again.events,
            "{size} {seed}"
        );
    }
}

/// Adds the path of each field under `schema`, such as `.disruption.budgets.nodes`.
fn add_declared_fields(schema: &Value, path: &str, fields: &mut BTreeSet<String>) {
    for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        add_declared_fields(inner.get("items").unwrap_or(inner), &path, fields);
        fields.insert(path);
    }
}

/// Removes the path of each field that `value` has.
fn remove_drawn_fields(value: &Value, path: &str, fields: &mut BTreeSet<String>) {
    fields.remove(path);
    for item in value.as_array().into_iter().flatten() {
        remove_drawn_fields(item, path, fields);
    }
    for (name, inner) in value.as_object().into_iter().flatten() {
        remove_drawn_fields(inner, &format!("{path}.{name}"), fields);
    }
}

#[test]
fn the_large_generator_draws_every_field_of_a_provisioner() {
    let definitions = tenon_api::definitions().into_iter().map(|crd| serde_json::to_value(crd).unwrap());
    let crd = definitions.filter(|crd| crd["spec"]["names"]["kind"] == "Provisioner").exactly_one().unwrap();
    let mut fields = BTreeSet::new();
    add_declared_fields(
        &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"],
        "",
        &mut fields,
    );
    assert!(fields.contains(".disruption.budgets.nodes"), "{fields:?}");
    for manifests in (0..300).map(|seed| ClusterSize::Large.manifests(seed)) {
        // Each object is one line of JSON.
        let objects = manifests.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        for provisioner in objects.filter(|object| object["kind"] == "Provisioner") {
            remove_drawn_fields(&provisioner["spec"], "", &mut fields);
        }
    }
    assert!(fields.is_empty(), "src/chaos/large never draws {fields:?}");
}

#[test]
fn large_seeds_are_valid_input() {
    (0..100).into_par_iter().for_each(|seed| drop(ClusterSize::Large.simulation(seed)));
}

/// Runs `cluster` once for each fault at each call that the daemon makes between 5m and 7m.
fn fail_every_call(cluster: &Builder, expected: &[Call], instances: usize, fewest_ready: usize) {
    let calls = cluster.run("7m").calls.iter().filter(|(at, _)| at.as_mins() >= 5).map(|&(_, call)| call).collect_vec();
    assert!(expected.iter().all(|call| calls.contains(call)), "{calls:?}");
    let cases = (0..calls.len()).cartesian_product(["crashBefore", "crashAfter", "fail", "loseReply", "stall"]);
    cases.collect_vec().into_par_iter().for_each(|(skip, fault)| {
        let trip = format!("trip: {{fault: {fault}, skip: {skip}}}");
        let run = cluster.clone().ending_at_rest().at("5m", &trip).run("25m");
        let found = (run.instances.len(), run.ready("web", "8m"), run.fewest_ready("web", "5m"));
        assert_eq!(found, (instances, 2, fewest_ready), "{trip} at {}", calls[skip]);
    });
}

#[test]
fn a_launch_survives_a_fault_at_every_write_and_call() {
    let cluster = scenario().with(provisioner("general", "limits: {nodes: 5}")).with(deployment("web", 0, "cpu=7"));
    let calls =
        [Call::UpdateProvisioner, Call::CreateMachine, Call::Launch, Call::Describe, Call::PatchNode, Call::Bind];
    fail_every_call(&cluster.scale("5m", "web", 2), &calls, 2, 0);
}

#[test]
fn a_drain_survives_a_fault_at_every_write_and_call() {
    let cluster = scenario().with(deployment("web", 2, "cpu=500m")).with(budget("web", "web", "maxUnavailable: 1"));
    let calls = [Call::Launch, Call::Evict, Call::Terminate, Call::RemoveNode, Call::RemoveMachine];
    fail_every_call(&cluster.at("5m", "deleteNode: {}"), &calls, 2, 1);
}
