//! How long a Ready node is held, and which DaemonSets' pods it waits for.

use std::cell::LazyCell;
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use tenon_model::{Machine, Node, Phase, Shape, Snapshot};

use super::hosts;
use super::reservations::unfilled;
use crate::pass::Pass;

/// How long a Ready node is held, outside of a burst. For a replacement, it starts again with each pod that the drain brings.
pub(crate) const HOLD_TIMEOUT: SignedDuration = SignedDuration::from_mins(1);
/// The longest that a replacement is held in all.
const REPLACEMENT_HOLD_TIMEOUT: SignedDuration = SignedDuration::from_mins(30);
/// The same for one that the nodes of a take-over share, which pass the gate one after another.
const TAKE_OVER_HOLD_TIMEOUT: SignedDuration = SignedDuration::from_hours(2);
/// In a burst, how long after the latest binding to any new node the others are held, and the longest that one is.
const BURST_GAP: SignedDuration = SignedDuration::from_secs(20);
const BURST_HOLD_TIMEOUT: SignedDuration = SignedDuration::from_mins(10);
/// How long the scheduler may take to see a binding. The hold outlasts the last binding by this much.
pub(crate) const SCHEDULER_LAG: SignedDuration = SignedDuration::from_secs(5);
/// How long bindings wait for DaemonSets' pods. Those that come later still find their room kept.
const DAEMON_TIMEOUT: SignedDuration = SignedDuration::from_secs(40);

/// The hold of a Seating Machine's node.
pub(crate) struct Hold<'a> {
    /// When it is lifted at the latest.
    pub deadline: Timestamp,
    /// Until when it waits for its DaemonSets' pods, and for the planned pods that exist.
    pub pods_deadline: Timestamp,
    /// The node is the replacement of one that still has pods to evict.
    pub serves_a_drain: bool,
    /// The DaemonSets that belong on the node, and have no pod bound to it.
    pub missing_daemons: Vec<&'a Shape>,
    /// No pod is bound yet, because of those.
    pub awaits_daemons: bool,
}

impl<'a> Hold<'a> {
    pub(super) fn of(pass: &Pass<'a>, machine: &Machine, node: &Node) -> Self {
        let (snapshot, since) = (pass.snapshot, machine.status.since);
        let others = machine.status.serves.iter().flat_map(|_| pass.unsettled_records());
        let mut served = others.filter(|other| serves(pass, machine, other)).collect_vec();
        let takes_over = served.iter().any(|other| other.is_stand_in());
        if takes_over && unfilled(pass, machine).is_empty() {
            served.clear();
        }
        let longest = if takes_over { TAKE_OVER_HOLD_TIMEOUT } else { REPLACEMENT_HOLD_TIMEOUT };
        // An operator may move its pod only once the new node is open, so a drain that brings nothing ends the hold.
        let drain_began =
            |it: &&Arc<Machine>| if it.status.phase < Phase::Draining { pass.now } else { it.status.since };
        let last_binding = machine.status.serves.as_ref().and_then(|_| snapshot.pods.changed_on(&node.meta.name));
        let last_progress = served.iter().map(drain_began).chain(last_binding).fold(since, Timestamp::max);
        let missing_daemons = missing_daemons(snapshot, node);
        Self {
            deadline: (last_progress + HOLD_TIMEOUT).min(since + longest),
            pods_deadline: since + HOLD_TIMEOUT,
            serves_a_drain: !served.is_empty(),
            awaits_daemons: !missing_daemons.is_empty() && !pass.is_due(since + DAEMON_TIMEOUT),
            missing_daemons,
        }
    }

    /// The same hold, given when a pod was last bound to any new node.
    ///
    /// Thousands of bindings can take minutes, and the DaemonSets' pods wait behind those pods in the scheduler's queue.
    /// On an open node, the scheduler would give away the room of both. A replacement goes by its own drain instead.
    pub(super) fn during_burst(self, machine: &Machine, latest_binding: Timestamp) -> Self {
        if machine.status.serves.is_some() {
            return self;
        }
        let deadline = self.deadline.max(latest_binding + BURST_GAP).min(machine.status.since + BURST_HOLD_TIMEOUT);
        Self { deadline, pods_deadline: deadline, ..self }
    }
}

fn missing_daemons<'a>(snapshot: &'a Snapshot, node: &Node) -> Vec<&'a Shape> {
    let host = LazyCell::new(|| hosts::without_hold(node));
    let is_bound = |daemon: &Shape| {
        snapshot.pods.on(&node.meta.name).any(|pod| pod.shape.workload == daemon.workload && pod.node().is_some())
    };
    snapshot
        .daemon_sets
        .shapes()
        .filter(|daemon| !is_bound(daemon) && daemon.may_run_on(&*host, &host.taints))
        .collect()
}

/// Whether `replacement` is held for the pods that `other` still has to evict.
fn serves(pass: &Pass, replacement: &Machine, other: &Machine) -> bool {
    // The daemon's own successor has to find the node open, since no daemon may be left to bind it.
    let has_only_own_pod = |node: &Arc<Node>| {
        pass.snapshot.workload_on(node).exactly_one().is_ok_and(|pod| pass.state.is_own_pod(&pod.key))
    };
    replacement.is_replacement_for(other)
        && !replacement.status.opens_before_drain
        && pass.snapshot.is_displacing(other, pass.now)
        && !(other.status.phase == Phase::Draining && pass.snapshot.node_of(other).is_some_and(has_only_own_pod))
}
