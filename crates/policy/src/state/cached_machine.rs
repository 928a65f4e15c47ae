//! What has been worked out about one Machine.

use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use tenon_model::{Choice, Host, Machine, Node, Resources, Snapshot};

use crate::reason::Drift;

/// It holds until something changes about the Machine, its instance, its node or the pods there, or about its
/// Provisioner, what that resolves to, the DaemonSets or the catalog.
#[derive(Debug)]
pub(crate) struct CachedMachine {
    pub machine: Arc<Machine>,
    pub node: Option<Arc<Node>>,
    pub pods: PodSummary,
    /// The node that it is expected to become.
    pub estimate: Memo<Option<Choice>>,
    pub drift: Memo<Option<Drift>>,
    /// Its node as plans see it while it starts and afterwards, and as bindings see it.
    pub starting_host: Memo<Option<Box<Host>>>,
    pub established_host: Memo<Box<Host>>,
    pub host_for_binding: Memo<Box<Host>>,
}

/// The pods that are bound or nominated to one node.
#[derive(Debug, Default)]
pub(crate) struct PodSummary {
    /// Some are not a DaemonSet's, nor static.
    pub has_workload: bool,
    /// How many of those are not being deleted, what they request, and whether any has preferences.
    pub to_move: usize,
    pub requests: Resources,
    pub has_preferences: bool,
    /// When they last changed. If there are any, the pods of Jobs are left out.
    pub changed: Timestamp,
    /// A workload's pod is nominated. That expires, so the node's room can change with time alone.
    pub has_nominated: bool,
    pub has_pending_daemon: bool,
}

impl CachedMachine {
    pub(super) fn new(snapshot: &Snapshot, machine: &Arc<Machine>) -> Self {
        let node = snapshot.node_of(machine).cloned();
        Self {
            machine: machine.clone(),
            pods: node.as_ref().map(|node| PodSummary::of(snapshot, node)).unwrap_or_default(),
            node,
            estimate: Memo::default(),
            drift: Memo::default(),
            starting_host: Memo::default(),
            established_host: Memo::default(),
            host_for_binding: Memo::default(),
        }
    }
}

impl PodSummary {
    fn of(snapshot: &Snapshot, node: &Node) -> Self {
        let (mut summary, name) = (Self::default(), &node.meta.name);
        for pod in snapshot.pods.on(name) {
            if pod.shape.is_node_bound() {
                summary.has_pending_daemon |= pod.node().is_none();
                continue;
            }
            summary.has_workload = true;
            summary.has_nominated |= pod.node().is_none();
            if !pod.is_deleting() {
                summary.to_move += 1;
                summary.requests += &pod.shape.requests;
                summary.has_preferences |= !pod.shape.preferences.is_empty();
            }
        }
        let changed = if summary.has_workload {
            snapshot.pods.changed_except_jobs_on(name)
        } else {
            snapshot.pods.changed_on(name)
        };
        Self { changed: changed.unwrap_or_default(), ..summary }
    }
}

/// A value that is worked out when it is first needed.
#[derive(Debug)]
pub(crate) struct Memo<T>(OnceLock<T>);

impl<T: Debug + PartialEq> Memo<T> {
    /// The value. A debug build works it out each time, so that every test checks that none is kept for too long.
    pub(crate) fn get(&self, work_out: impl Fn() -> T) -> &T {
        if let Some(known) = self.0.get() {
            debug_assert_eq!(*known, work_out(), "a cached value is out of date");
        }
        self.0.get_or_init(work_out)
    }
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}
