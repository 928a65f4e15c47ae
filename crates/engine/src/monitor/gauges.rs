//! The gauges, as readings of one snapshot.

use std::sync::atomic::AtomicU64;

use itertools::Itertools;
use jiff::Timestamp;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use strum::IntoEnumIterator;
use tenon_model::commitment::CommitmentStatus;
use tenon_model::provisioner::Limits;
use tenon_model::{Commitment, Machine, Phase, Provisioner, Quantity, Scheduling, Snapshot};

use super::registry::{By, register, registry};

type FloatGauge = Gauge<f64, AtomicU64>;

/// The part that a daemon plays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Role {
    #[default]
    Standby,
    Leader,
    DryRun,
}

/// What the gauges are read from.
#[derive(Clone, Debug, Default)]
pub(super) struct LastPass {
    pub snapshot: Snapshot,
    pub now: Timestamp,
    pub role: Role,
}

/// Every gauge at `last_pass`. The pod that has waited longest has been `waiting_since` then.
pub(super) fn read(last_pass: &LastPass, waiting_since: Option<Timestamp>) -> Registry {
    let mut registry = registry();
    of_the_daemon(&mut registry, last_pass, waiting_since);
    of_provisioners(&mut registry, last_pass);
    of_limits(&mut registry, last_pass);
    of_machines(&mut registry, last_pass);
    of_commitments(&mut registry, last_pass);
    registry
}

fn of_the_daemon(
    registry: &mut Registry,
    LastPass { snapshot, now, role }: &LastPass,
    waiting_since: Option<Timestamp>,
) {
    let roles = register(registry, "role", "1 for the part that this daemon plays", By::<1, FloatGauge>::default());
    for each in Role::iter() {
        roles.get_or_create(&[("role", each.to_string())]).set((each == *role).into());
    }
    let mut gauge = |name, help, value: f64| registry.register(name, help, ConstGauge::new(value));
    gauge("synced", "1 while the view of the cluster is current", snapshot.is_synced().into());
    let estimated = snapshot.catalog.as_ref().is_some_and(|catalog| catalog.estimated);
    gauge("prices_estimated", "1 while built-in prices stand in for the account's", estimated.into());
    let unschedulable = snapshot.pods.unbound().filter(|it| it.pod.scheduling == Scheduling::Unschedulable);
    gauge("unschedulable_pods", "Pods that the scheduler has found no node for", unschedulable.count() as f64);
    gauge("longest_pod_wait_seconds", "The longest wait for a node that still lasts", age(waiting_since, *now));
}

fn of_provisioners(registry: &mut Registry, LastPass { snapshot, now, .. }: &LastPass) {
    let mut gauge = |name, help, read: &dyn Fn(&Provisioner) -> f64| {
        let family = register(registry, name, help, By::<1, FloatGauge>::default());
        for provisioner in snapshot.provisioners() {
            family.get_or_create(&[("provisioner", provisioner.meta.name.to_string())]).set(read(provisioner));
        }
    };
    gauge("cost_dollars_per_hour", "What its instances cost", &|it| it.status.cost_per_hour.dollars());
    gauge("invalid", "1 while its settings are invalid or match nothing", &|it| it.status.not_ready().is_some().into());
    gauge("backing_off", "1 from a failed scale-up until it recovers", &|it| it.status.backoff.is_some().into());
    gauge("consolidation_backing_off", "1 while it pauses after moves that failed or did not pay", &|it| {
        it.status.consolidation_paused_until(*now).is_some().into()
    });
    gauge("unavailable_offerings", "Its offerings that are unavailable for lack of capacity", &|it| {
        it.status.unavailable.offerings.len() as f64
    });

    let machines = snapshot.machines().into_group_map_by(|machine| machine.provisioner());
    gauge("overdue_nodes", "Its instances that are older than its maxAge", &|it| {
        let Some(max_age) = it.spec.as_ref().ok().and_then(|spec| spec.disruption.max_age.0) else { return 0.0 };
        let own = machines.get(&it.meta.name).into_iter().flatten().filter(|it| it.status.phase != Phase::Gone);
        let instances = own.filter_map(|machine| machine.status.instance.as_ref());
        instances.filter(|instance| now.duration_since(instance.launched_at) > max_age).count() as f64
    });
}

fn of_limits(registry: &mut Registry, LastPass { snapshot, .. }: &LastPass) {
    let usage = register(registry, "usage", "What its nodes and launches add up to", By::<2, FloatGauge>::default());
    let limit = register(registry, "limit", "The most that they may add up to", By::<2, FloatGauge>::default());
    let number = |quantity: Quantity| quantity.to_milli() as f64 / 1000.0;
    for provisioner in snapshot.provisioners() {
        let by = |resource: &str| [("provisioner", provisioner.meta.name.to_string()), ("resource", resource.into())];
        let limits = || provisioner.spec.iter().flat_map(|spec| &spec.limits.0);
        for resource in [Limits::NODES, "cpu", "memory"].into_iter().chain(limits().map(|(name, _)| name.as_str())) {
            usage.get_or_create(&by(resource)).set(number(provisioner.status.usage.get(resource)));
        }
        for (resource, &most) in limits() {
            limit.get_or_create(&by(resource)).set(number(most));
        }
    }
}

fn of_machines(registry: &mut Registry, LastPass { snapshot, now, .. }: &LastPass) {
    let count = register(registry, "machines", "Its Machines in each phase", By::<2, FloatGauge>::default());
    let help = "How long its Machine that has been in a phase longest has been there";
    let longest = register(registry, "longest_phase_seconds", help, By::<2, FloatGauge>::default());
    let groups = snapshot.machines().into_group_map_by(|machine| (machine.provisioner(), machine.status.phase));
    // Machines outlive a deleted Provisioner.
    let names = snapshot.provisioners().map(|it| &it.meta.name).chain(snapshot.machines().map(|it| it.provisioner()));
    for (provisioner, phase) in names.unique().cartesian_product(Phase::iter()) {
        let by = [("provisioner", provisioner.to_string()), ("phase", phase.to_string())];
        let machines = || groups.get(&(provisioner, phase)).into_iter().flatten().map(|it| -> &Machine { it });
        count.get_or_create(&by).set(machines().count() as f64);
        longest.get_or_create(&by).set(age(machines().map(|machine| machine.status.since).min(), *now));
    }
}

fn of_commitments(registry: &mut Registry, LastPass { snapshot, now, .. }: &LastPass) {
    let mut gauge = |name, help, read: &dyn Fn(&Commitment) -> Option<f64>| {
        let family = register(registry, name, help, By::<1, FloatGauge>::default());
        for (commitment, value) in snapshot.commitments().filter_map(|it| Some((it, read(it)?))) {
            family.get_or_create(&[("commitment", commitment.meta.name.to_string())]).set(value);
        }
    };
    gauge("commitment_dollars_per_hour", "What it costs, used or not", &|it| Some(it.active_at(*now)?.fee().dollars()));
    gauge("commitment_used_ratio", "The share of it that the nodes use", &|it| {
        Some(f64::from(it.measured_at(*now)?.used_percent) / 100.0)
    });
    gauge("commitment_remaining_seconds", "The time until it ends", &|it| {
        Some(it.active_at(*now)?.until?.duration_since(*now).as_secs_f64())
    });
    gauge("commitment_invalid", "1 while it is invalid, or does not fit the catalog or the other settings", &|it| {
        Some((it.spec.is_err() || it.status.unmet(CommitmentStatus::CONSISTENT).is_some()).into())
    });
}

fn age(since: Option<Timestamp>, now: Timestamp) -> f64 {
    since.map_or(0.0, |since| now.duration_since(since).as_secs_f64())
}
