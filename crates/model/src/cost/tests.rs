use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::*;
use crate::{CapacityType, Change, Commitment, Disruption, DisruptionReason, Machine, Meta, Override, Phase, fixture};

/// A Monday, at midnight.
const START: Timestamp = Timestamp::constant(1_767_571_200, 0);

fn after(minutes: i64) -> Timestamp {
    START + SignedDuration::from_mins(minutes)
}

/// A Running Machine that costs `dollars` an hour.
fn machine(name: &str, provisioner: &str, dollars: f64, launched: i64) -> Machine {
    let offering = json!({"instanceType": "m5.large", "zone": "a", "capacityType": "spot"});
    let launch = json!({
        "token": name, "count": 1, "provisioner": provisioner, "capacityType": "spot", "overrides": [], "node": {},
    });
    let spec = json!({
        "decidedAt": START, "provisionerGeneration": 1, "planned": offering, "maxCapacity": {}, "index": 0,
        "launch": launch,
    });
    let instance = json!({
        "id": name, "instanceType": "m5.large", "zone": "a", "capacityType": "spot", "subnet": "", "image": "",
        "pricePerHour": dollars, "capacity": {}, "launchedAt": after(launched),
    });
    let status = json!({"phase": "Running", "since": START, "instance": instance});
    let (spec, status) = (serde_json::from_value(spec).unwrap(), serde_json::from_value(status).unwrap());
    Machine { meta: Meta::named(name), spec, status }
}

fn gone(mut machine: Machine, reason: DisruptionReason, at: i64) -> Machine {
    (machine.status.phase, machine.status.since) = (Phase::Gone, after(at));
    machine.status.disruption = Some(Disruption::new(reason, machine.name().clone()));
    machine
}

fn reading(at: i64, machines: &[Machine]) -> Reading {
    let mut reading = Reading { at: after(at), ..Reading::default() };
    machines.iter().for_each(|it| reading.snapshot.apply(Change::Machine(Arc::new(it.clone())), START));
    reading
}

fn total(history: &CostHistory) -> Totals {
    history.days.values().flat_map(|day| day.spending.provisioners.values().copied()).sum()
}

#[test]
fn a_gap_is_marked_by_the_hour_and_charged_to_the_days_that_it_covers() {
    let mut history = CostHistory::starting(after(23 * 60 - 30));
    history.record(&reading(24 * 60 + 15, &[machine("one", "general", 4.0, 0)]));
    let days: Vec<_> = history.days.values().collect();
    assert_eq!(
        days.iter().map(|day| day.spending.provisioners["general"].spent.dollars()).collect::<Vec<_>>(),
        [6.0, 1.0]
    );
    assert_eq!((&days[0].unseen, &days[1].unseen), (&[(22, 1800), (23, 3600)].into(), &[(0, 900)].into()));
}

#[test]
fn an_instance_in_a_capacity_reservation_or_a_block_is_charged_too() {
    for kind in ["default", "capacity-block"] {
        let mut reserved = machine("one", "general", 4.0, 0);
        reserved.status.instance.as_mut().unwrap().offering.capacity_type = CapacityType::Reserved;
        let capacity_reservation = serde_json::from_value(json!({"id": "cr-1", "type": kind})).unwrap();
        Arc::make_mut(&mut reserved.spec.launch).overrides = vec![Override { capacity_reservation, ..<_>::default() }];
        let mut history = CostHistory::starting(START);
        history.record(&reading(30, &[reserved]));
        assert_eq!(total(&history).spent.dollars(), 2.0, "{kind}");
    }
}

#[test]
fn a_clock_that_is_set_back_charges_nothing_twice() {
    let (mut history, machines) = (CostHistory::starting(START), [machine("one", "general", 60.0, 0)]);
    for minutes in [1, 2, 1, 2, 3] {
        history.record(&reading(minutes, &machines));
    }
    assert_eq!(total(&history).spent.dollars(), 3.0);
    assert!(history.days.values().all(|day| day.unseen.is_empty()));
}

#[test]
fn a_saving_lasts_until_the_room_is_bought_again_or_for_a_day() {
    let saved = |reason, later: &[Machine]| {
        let (mut history, large) = (CostHistory::starting(START), machine("large", "general", 3.0, 0));
        let mut small = machine("small", "general", 1.0, 0);
        history.record(&reading(0, std::slice::from_ref(&large)));
        small.status.serves = Some("large".into());
        history.record(&reading(60, &[gone(large, reason, 60), small.clone()]));
        let machines = [&[small], later].concat();
        for minutes in [180, 3 * 24 * 60] {
            history.record(&reading(minutes, &machines));
        }
        total(&history).saved.dollars()
    };
    assert_eq!(saved(DisruptionReason::Underused, &[]), 2.0 * 24.0);
    assert_eq!(saved(DisruptionReason::Underused, &[machine("new", "general", 5.0, 180)]), 2.0 * 2.0);
    assert_eq!(saved(DisruptionReason::Drifted, &[]), 0.0);
}

#[test]
fn it_keeps_35_days_within_half_a_configmap_and_loses_no_money_to_its_limits() {
    let name = |index| format!("{index:063}");
    let machines: Vec<_> = (0..300).map(|index| machine(&name(index), &name(index), 1.234_567_891, 0)).collect();
    let mut history = CostHistory::starting(START);
    for day in 1..=50 {
        history.record(&reading(day * 24 * 60, &machines));
    }
    let text = serde_json::to_string(&history).unwrap();
    assert!(text.len() < 512 << 10, "{} bytes", text.len());
    assert_eq!(serde_json::from_str::<CostHistory>(&text).unwrap(), history);
    assert_eq!(history.days.len(), 36);
    assert!((total(&history).spent.dollars() - 300.0 * 1.234_567_891 * 35.0 * 24.0).abs() < 0.001);
}

/// A reading of so many on-demand m5.large, which cost $0.096, under `commitments` of one such instance at $0.06.
fn committed_reading(at: i64, machines: &[Machine], commitments: usize) -> Reading {
    let mut machines = machines.to_vec();
    for instance in machines.iter_mut().flat_map(|it| &mut it.status.instance) {
        (instance.offering.zone, instance.offering.capacity_type) =
            ("us-east-1a".into(), crate::CapacityType::OnDemand);
    }
    let mut reading = reading(at, &machines);
    reading.snapshot.catalog = Some(fixture::catalog().into());
    let spec = json!({"reservedInstances": {"instanceType": "m5.large", "count": 1, "pricePerHour": 0.06}});
    for name in (0..commitments).map(|index| format!("{index:063}")) {
        let commitment = Commitment::new(&name, serde_json::from_value(spec.clone()).unwrap());
        reading.snapshot.apply(Change::Commitment(name.into(), Some(commitment.into())), START);
    }
    reading
}

#[test]
fn a_burst_uses_what_lay_idle_in_the_same_hour_even_across_a_change_of_leader() {
    let burst = ["one", "two"].map(|name| machine(name, "general", 0.096, 30));
    let mut history = CostHistory::starting(START);
    for minute in 1..=60 {
        history = serde_json::from_str(&serde_json::to_string(&history).unwrap()).unwrap();
        history.record(&committed_reading(minute, &burst, 1));
        let spending = &history.days.values().next().unwrap().spending;
        let millionths = |name: &str| (spending.provisioners[name].spent.dollars() * 1e6).round();
        match minute {
            30 => assert_eq!(millionths(IDLE_COMMITMENTS), 30_000.0),
            60 => assert_eq!([millionths(IDLE_COMMITMENTS), millionths("general")], [0.0, 60_000.0]),
            _ => {}
        }
    }
}

#[test]
fn a_history_that_predates_commitments_opens_whole_and_suggests_nothing_for_its_old_hours() {
    let totals = json!({"spent": 5.0, "onDemand": 9.0, "unrequested": 1.0, "saved": 0.5, "evictions": {"all": 3, "consolidation": 2}});
    let day = json!({"provisioners": {"general": totals}, "namespaces": {"shop": 4.0}, "unseen": {"3": 200}, "estimated": false});
    let stored = json!({"since": START, "until": after(330), "days": {"2026-01-05": day}, "savings": {}});
    let mut history: CostHistory = serde_json::from_str(&stored.to_string()).unwrap();
    assert_eq!((json!(history), history.steady_use(START)), (stored, None));
    for minute in 331..=430 {
        history.record(&committed_reading(minute, &[machine("one", "general", 0.096, 0)], 0));
    }
    let SteadyUse { hours, on_demand, .. } = history.steady_use(START).unwrap();
    assert_eq!((hours, on_demand.dollars()), (1, 0.096));
}

#[test]
fn with_many_commitments_it_still_fits_in_a_configmap() {
    let name = |index| format!("{index:063}");
    let machines: Vec<_> = (0..249).map(|index| machine(&name(index), &name(index), 1.234_567_891, 0)).collect();
    let mut history = CostHistory::starting(START);
    for day in 1..=37 {
        history.record(&committed_reading(day * 24 * 60 + 7, &machines, 100));
    }
    let bytes = serde_json::to_string(&history).unwrap().len();
    assert!(bytes < 768 << 10, "{bytes} bytes");
}
