//! What `explain` makes of a cluster's stored objects, when it knows less than the daemon.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tenon_api::Manifests;
use tenon_model::{Change, Phase, Snapshot, fixture};
use tenon_policy::{explain_pod, reconstruct};
use tenon_sim::{START, Simulation, State};

use crate::{provisioner, web};

/// A cluster whose one pod waits for a Machine that is Registering, and the time.
fn registering() -> (State, Timestamp) {
    let scenario = "---\n{apiVersion: tenon.sh/v1alpha1, kind: Scenario, metadata: {name: a}, spec: {duration: 2m}}\n";
    let manifests = Manifests::parse("test", &(provisioner("") + &web(1, "1", "") + scenario)).unwrap();
    let outcome = Simulation::new(manifests, Arc::new(fixture::catalog())).unwrap().run(0);
    let mut states = (1..120).map(SignedDuration::from_secs).map(|time| (outcome.at(time), START + time));
    states.find(|(state, _)| state.machines.values().any(|it| it.status.phase == Phase::Registering)).unwrap()
}

fn reason(snapshot: &Snapshot, now: Timestamp) -> String {
    explain_pod(snapshot, snapshot.pods.iter().next().unwrap(), now).reason
}

#[test]
fn a_seat_counts_though_the_catalog_lacks_the_machines_type() {
    let (state, now) = registering();
    let machine = state.machines.values().next().unwrap().clone();
    let objects = (state.pods.into_values().map(Change::Pod))
        .chain(state.provisioners.into_values().map(Change::Provisioner))
        .chain([Change::Machine(machine.clone()), Change::Synced]);
    let (mut snapshot, mut catalog) = (reconstruct(objects, now), fixture::catalog());
    catalog.instance_types.retain(|it| it.name != machine.offering().instance_type);
    snapshot.catalog = Some(Arc::new(catalog));
    let reason = reason(&snapshot, now);
    assert!(reason.contains(&format!("room reserved on machine {}", machine.name())), "{reason}");
}

#[test]
fn a_provisioner_without_a_status_is_not_said_to_be_missing() {
    let (state, now) = registering();
    let fresh = Manifests::parse("test", &provisioner("")).unwrap();
    let mut snapshot = reconstruct(state.pods.into_values().map(Change::Pod).chain(fresh.changes()), now);
    snapshot.catalog = Some(Arc::new(fixture::catalog()));
    let reason = reason(&snapshot, now);
    assert!(reason.contains("no Provisioner is ready to launch one"), "{reason}");
}
