use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::json;
use tenon_model::{Change, Key, Machine, Meta, Notice, Pod, Protection, Provisioner, Scheduling, fixture};
use tenon_policy::Action;

use super::*;
use crate::observation::Observation;

fn minute(minutes: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minutes)
}

/// The value of `series` in a scrape.
fn sample(monitor: &Monitor, series: &str) -> Option<f64> {
    monitor.metrics().lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

fn pod(name: &str, scheduling: Scheduling) -> Change {
    Change::Pod(Arc::new(Pod {
        key: Key::new("default", name),
        uid: name.into(),
        shape: fixture::pod("web", "cpu=1").into(),
        scheduling,
        created: minute(0),
        ready: false,
        deleted_by: None,
        protection: Protection::default(),
    }))
}

/// A Machine of the Provisioner `general` that has been draining for its age since it was launched.
fn machine(name: &str, launched: Timestamp) -> Arc<Machine> {
    let spec = json!({
        "decidedAt": launched, "provisionerGeneration": 1, "index": 0, "maxCapacity": {},
        "planned": {"instanceType": "m5.large", "zone": "a", "capacityType": "spot"},
        "launch": {"token": "t", "count": 1, "provisioner": "general", "capacityType": "spot", "overrides": [],
                   "node": tenon_model::NodeSettings::default()},
    });
    let status = json!({
        "phase": "Draining", "since": launched, "departure": {"reason": "Expired", "id": name},
        "instance": {"id": name, "instanceType": "m5.large", "zone": "a", "capacityType": "spot", "subnet": "s",
                     "image": "i", "pricePerHour": 0.03, "capacity": {}, "launchedAt": launched},
    });
    let (spec, status) = (serde_json::from_value(spec).unwrap(), serde_json::from_value(status).unwrap());
    Arc::new(Machine { meta: Meta::named(name), spec, status })
}

#[test]
fn a_wait_runs_from_the_refusal_through_a_nomination_to_the_binding_and_only_the_leader_counts_it() {
    for (role, counted) in [(Role::Leader, 180.0), (Role::Standby, 0.0)] {
        let (monitor, mut snapshot) = (Monitor::default(), Snapshot::default());
        for (at, change, longest) in [
            (0, pod("patient", Scheduling::Queued), 0.0),
            (1, pod("patient", Scheduling::Unschedulable), 0.0),
            (2, pod("deleted", Scheduling::Unschedulable), 60.0),
            (3, pod("patient", Scheduling::Nominated("node".into())), 120.0),
            (4, pod("patient", Scheduling::Bound("node".into())), 120.0),
            (5, Change::PodRemoved(Key::new("default", "deleted"), "deleted".into()), 0.0),
        ] {
            snapshot.apply(change, minute(at));
            monitor.observe_pass(&snapshot, role, minute(at), Duration::ZERO);
            assert_eq!(sample(&monitor, "tenon_longest_pod_wait_seconds"), Some(longest), "minute {at}");
        }
        assert_eq!(sample(&monitor, "tenon_pod_wait_seconds_sum"), Some(counted));
    }
}

#[test]
fn a_provisioners_gauges_go_with_it_and_those_of_its_machines_stay() {
    let (monitor, mut snapshot) = (Monitor::default(), Snapshot::default());
    let spec = json!({"limits": {"cpu": "2500m", "nvidia.com/gpu": 8}, "disruption": {"maxAge": "1h"}});
    let mut general = Provisioner::new("general", fixture::spec(spec));
    general.status.usage.add(&fixture::resources("cpu=2 memory=1Gi"));
    snapshot.apply(Change::Provisioner(general.into()), minute(0));
    snapshot.apply(Change::Machine(machine("old", minute(0))), minute(0));
    snapshot.apply(Change::Machine(machine("young", minute(30))), minute(30));
    monitor.observe_pass(&snapshot, Role::Leader, minute(61), Duration::ZERO);

    let draining = r#"tenon_machines{provisioner="general",phase="Draining"}"#;
    let overdue = r#"tenon_overdue_nodes{provisioner="general"}"#;
    for (series, value) in [
        (draining, 2.0),
        (overdue, 1.0),
        (r#"tenon_longest_phase_seconds{provisioner="general",phase="Draining"}"#, 3660.0),
        (r#"tenon_limit{provisioner="general",resource="cpu"}"#, 2.5),
        (r#"tenon_usage{provisioner="general",resource="cpu"}"#, 2.0),
        (r#"tenon_usage{provisioner="general",resource="memory"}"#, 1_073_741_824.0),
        (r#"tenon_usage{provisioner="general",resource="nvidia.com/gpu"}"#, 0.0),
    ] {
        assert_eq!(sample(&monitor, series), Some(value), "{series}");
    }

    snapshot.apply(Change::ProvisionerRemoved("general".into(), "".into()), minute(62));
    monitor.observe_pass(&snapshot, Role::Leader, minute(62), Duration::ZERO);
    assert_eq!((sample(&monitor, overdue), sample(&monitor, draining)), (None, Some(2.0)));
}

#[test]
fn a_disruption_is_counted_by_the_daemon_that_ends_it() {
    let (monitor, expired) = (Monitor::default(), r#"tenon_disruptions_total{reason="Expired"}"#);
    assert_eq!(sample(&monitor, expired), Some(0.0));
    for by_us in [true, false] {
        let observation = Observation::Removed { removal: Change::MachineRemoved("old".into(), "".into()), by_us };
        monitor.counters.count_effect(&Action::RemoveMachine(machine("old", minute(0))), &observation);
    }
    assert_eq!(sample(&monitor, expired), Some(1.0));
}

#[test]
fn a_message_about_no_instance_is_not_taken_for_an_unreadable_one() {
    let monitor = Monitor::default();
    let notices = [None, Some(Vec::new())].map(|about| Notice { receipt: String::new(), time: None, about });
    monitor.counters.count_effect(&Action::ReceiveNotices, &Observation::Notices(notices.into()));
    assert_eq!(sample(&monitor, "tenon_unreadable_messages_total"), Some(1.0));
}
