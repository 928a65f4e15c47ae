//! Whether the hold can stay on a new node without keeping off a DaemonSet that the node needs in order to get ready.

use jiff::SignedDuration;
use tenon_model::{Machine, NodeSettings, Phase, ProvisionerSpec, Resource, Shape, Snapshot, Taint};

use super::seating;
use crate::Agenda;

/// How long a node may stay NotReady under the hold, in case it is its network plugin that the hold keeps off.
const NETWORK_PATIENCE: SignedDuration = SignedDuration::from_mins(1);

/// Whether it stays on the node of `machine`, whose pods ask for `devices`.
pub(super) fn may_stay(
    snapshot: &Snapshot,
    machine: &Machine,
    devices: impl Iterator<Item = Resource>,
    agenda: &mut Agenda,
) -> bool {
    let NodeSettings { taints, startup_taints, .. } = &machine.spec.launch.node;
    // The node's own age is by the API server's clock, which may differ from this one.
    let mut is_stuck =
        || machine.status.phase == Phase::Initializing && agenda.is_due(machine.status.since + NETWORK_PATIENCE);
    seating::is_on(snapshot, machine)
        && !is_harmful(snapshot, taints, startup_taints, devices)
        && (kept_off(snapshot, taints).next().is_none() || !is_stuck())
}

/// Whether it would stay on a node of `spec` that was bought for pods that ask for `devices`.
pub(crate) fn would_hold(snapshot: &Snapshot, spec: &ProvisionerSpec, devices: impl Iterator<Item = Resource>) -> bool {
    spec.seating && !is_harmful(snapshot, &spec.taints, &spec.startup_taints, devices)
}

/// Whether it keeps off a DaemonSet that may be a device's plugin, or the one to remove a startup taint.
fn is_harmful(
    snapshot: &Snapshot,
    taints: &[Taint],
    startup_taints: &[Taint],
    mut devices: impl Iterator<Item = Resource>,
) -> bool {
    let needs_plugin = devices.any(|device| !device.is_huge_pages());
    let may_remove = |daemon: &Shape| startup_taints.iter().any(|taint| !taint.repels(&daemon.tolerations));
    kept_off(snapshot, taints).any(|daemon| needs_plugin || may_remove(daemon))
}

/// The DaemonSets that would run on a node with `taints`, but for the hold.
fn kept_off<'a>(snapshot: &'a Snapshot, taints: &'a [Taint]) -> impl Iterator<Item = &'a Shape> {
    snapshot.daemons.values().filter(|daemon| Taint::held().repels(&daemon.tolerations) && daemon.tolerates(taints))
}
