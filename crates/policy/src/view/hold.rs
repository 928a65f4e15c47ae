//! Whether the hold would keep off a DaemonSet that a new node needs in order to become usable.

use tenon_model::{Resource, Shape, Snapshot, Taint};

/// Whether it keeps off a DaemonSet that may be the plugin of one of `devices`, or may remove a startup taint.
pub(crate) fn is_harmful(
    snapshot: &Snapshot,
    taints: &[Taint],
    startup_taints: &[Taint],
    mut devices: impl Iterator<Item = Resource>,
) -> bool {
    let needs_plugin = devices.any(|device| !device.is_huge_pages());
    let may_remove = |daemon: &Shape| startup_taints.iter().any(|taint| !taint.repels(&daemon.tolerations));
    kept_off(snapshot, taints).any(|daemon| needs_plugin || may_remove(daemon))
}

/// The DaemonSets that would run on a node with `taints`, were it not held.
pub(crate) fn kept_off<'a>(snapshot: &'a Snapshot, taints: &'a [Taint]) -> impl Iterator<Item = &'a Shape> {
    snapshot.daemons.values().filter(|daemon| Taint::held().repels(&daemon.tolerations) && daemon.tolerates(taints))
}
