//! Running a real cluster forward until it is at rest, as quickly as that can be done.
//!
//! A forecast checks no rules. It spaces the daemon's passes and scans further apart in a larger cluster, and stops the daemon
//! while there is nothing to do but wait, which a restart makes harmless.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tenon_engine::Intervals;

use crate::cluster::State;
use crate::ending::{SETTLE_TIME, settles_at};
use crate::outcome::Outcome;
use crate::simulation::{READ_COST_EVERY, RunOptions, Simulation};
use crate::world::World;

/// A cluster counts as stuck once none of the pods and nodes that it started with has gone for this long.
const STUCK_AFTER: SignedDuration = SignedDuration::from_mins(75);
/// The longest that the daemon runs without the cluster coming to rest.
const LONGEST_STRETCH: SignedDuration = SignedDuration::from_hours(24);
/// The intervals for a cluster of [`LARGE_CLUSTER`] pods or more.
///
/// Longer ones save little, since the nodes of a roll then no longer move in step.
const LONGEST_INTERVALS: Intervals = Intervals {
    pass: Duration::from_millis(600),
    scan: Duration::from_secs(15),
    idle_scan: Duration::from_mins(4),
    reading: READ_COST_EVERY,
};
const LARGE_CLUSTER: u32 = 15_000;

/// A moment at which a forecast has found nothing more happening.
#[derive(Clone, Copy, Debug)]
pub struct Standstill<'a> {
    /// The cluster.
    pub state: &'a State,
    /// It has settled. Otherwise it is stuck, or goes on replacing nodes that it has launched itself.
    pub is_at_rest: bool,
    /// The moment.
    pub now: Timestamp,
}

impl Simulation {
    /// How far ahead a forecast looks.
    pub const HORIZON: SignedDuration = SignedDuration::from_hours(35 * 24);

    /// Runs tenon's daemon until the cluster is at rest, and regularly calls `watch` with the time that has passed.
    ///
    /// `next` says when the daemon has something to do again after a standstill. If it never has, the run ends.
    pub fn forecast(
        &self,
        watch: impl Fn(SignedDuration),
        mut next: impl FnMut(Standstill) -> Option<Timestamp>,
    ) -> Outcome {
        let missing: u32 = self.manifests.missing_pods().iter().map(|(_, pods)| pods).sum();
        let pods = u32::try_from(self.manifests.pods.len()).unwrap_or(u32::MAX).saturating_add(missing);
        let (mut running_since, mut progress) = (self.start(), Progress { at: self.start(), nodes: 0, evictions: 0 });
        let end = |world: &mut World| {
            let (now, since) = (world.cluster.now(), progress.update(world, self.start()).max(running_since));
            let stuck_at = (since + STUCK_AFTER).min(running_since + LONGEST_STRETCH);
            let settles_at = settles_at(world, running_since, SETTLE_TIME).unwrap_or(Timestamp::MAX);
            let end = settles_at.min(stuck_at);
            if now < end {
                return end;
            }
            let wake = next(Standstill { state: world.cluster.state(), is_at_rest: settles_at <= now, now });
            let Some(wake) = wake.filter(|&wake| wake < self.start() + Self::HORIZON) else { return now };
            running_since = wake.max(now);
            world.daemons.kill_leader(running_since, SignedDuration::ZERO);
            running_since + SETTLE_TIME
        };
        self.run_under(RunOptions { seed: 0, checks_rules: false, intervals: intervals(pods), watch, end })
    }
}

/// The intervals grow with the number of `pods`, as the work of a pass does.
fn intervals(pods: u32) -> Intervals {
    let (usual, longest) = (Intervals::default(), LONGEST_INTERVALS);
    let scaled = |usual: Duration, longest: Duration| usual.max(longest * pods.min(LARGE_CLUSTER) / LARGE_CLUSTER);
    Intervals {
        pass: scaled(usual.pass, longest.pass),
        scan: scaled(usual.scan, longest.scan),
        idle_scan: scaled(usual.idle_scan, longest.idle_scan),
        ..longest
    }
}

/// When the cluster last lost one of the nodes or, to an eviction, one of the pods that it started with.
struct Progress {
    at: Timestamp,
    nodes: usize,
    evictions: usize,
}

impl Progress {
    fn update(&mut self, world: &World, start: Timestamp) -> Timestamp {
        let nodes = world.cluster.state().nodes.values().filter(|node| node.meta.created <= start).count();
        let has_evicted = world.evictions[self.evictions..].iter().any(|(_, pod)| pod.created <= start);
        let at = if has_evicted || nodes != self.nodes { world.cluster.now() } else { self.at };
        *self = Self { at, nodes, evictions: world.evictions.len() };
        self.at
    }
}
