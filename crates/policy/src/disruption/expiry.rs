//! Choosing when each node expires, so that nodes of one age are not all replaced at once.

use std::ops::RangeInclusive;
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use tenon_model::provisioner::DisruptionSettings;
use tenon_model::{Machine, Node, NodePatch, Phase};

use crate::action::{Action, Decision};
use crate::pass::Pass;

/// The most time that is set aside for replacing and draining a node, and the most between two overdue ones.
const DRAIN_TIME: SignedDuration = SignedDuration::from_mins(30);
/// How many deadlines are chosen in one pass. Each is compared with all the others.
const MAX_PER_PASS: usize = 100;

/// A node's age against its Provisioner's `maxAge`.
#[derive(Clone, Copy, Debug)]
struct Lifetime {
    launched: Timestamp,
    max_age: SignedDuration,
}

impl Lifetime {
    fn earliest(self) -> Timestamp {
        self.launched + self.max_age / 2
    }

    /// The last moment that leaves time to drain before `maxAge`.
    fn latest(self) -> Timestamp {
        self.launched + self.max_age - DRAIN_TIME.min(self.max_age / 4)
    }

    /// Whether a stored deadline could have been chosen under this `maxAge`.
    fn admits(self, deadline: Timestamp, now: Timestamp) -> bool {
        let latest = if now > self.latest() { now + self.max_age } else { self.latest() };
        // The annotation is in whole seconds.
        (self.earliest()..=latest + SignedDuration::from_secs(2)).contains(&deadline)
    }

    /// Where its deadline may lie, unless it is overdue. The first tenth is left out so that no node goes at once.
    fn window(self, now: Timestamp) -> Option<RangeInclusive<Timestamp>> {
        let left = self.latest().duration_since(now);
        (!left.is_negative()).then(|| self.earliest().max(now + left / 10)..=self.latest())
    }
}

/// The node's stored deadline, if it holds under the present `maxAge`.
pub(super) fn deadline(
    machine: &Machine,
    node: &Node,
    disruption: &DisruptionSettings,
    now: Timestamp,
) -> Option<Timestamp> {
    let lifetime = Lifetime { launched: machine.status.instance.as_ref()?.launched_at, max_age: disruption.max_age.0? };
    node.expires_at.filter(|&deadline| lifetime.admits(deadline, now))
}

/// What a node's stored deadline is, against what `maxAge` asks for.
enum StoredExpiry<'a> {
    /// It has this deadline or none, as it should.
    Right(Option<Timestamp>),
    Lacking(Lifetime, &'a Arc<Node>),
    Unwanted(&'a Arc<Node>),
}

impl<'a> StoredExpiry<'a> {
    /// That of the node of `machine`, if it is in service or is still to be terminated.
    fn of(&Pass { snapshot, now, .. }: &Pass<'a>, machine: &Machine) -> Option<Self> {
        let may_expire = (Phase::Running..Phase::Terminating).contains(&machine.status.phase);
        let launched = machine.status.instance.as_ref().filter(|_| may_expire)?.launched_at;
        let (spec, node) = (snapshot.spec_of(machine)?, snapshot.node_of(machine)?);
        match (spec.disruption.max_age.0.map(|max_age| Lifetime { launched, max_age }), node.expires_at) {
            (Some(lifetime), Some(deadline)) if lifetime.admits(deadline, now) => Some(Self::Right(Some(deadline))),
            (None, None) => Some(Self::Right(None)),
            _ if machine.status.phase != Phase::Running => None,
            (Some(lifetime), _) => Some(Self::Lacking(lifetime, node)),
            (None, Some(_)) => Some(Self::Unwanted(node)),
        }
    }
}

/// Whether the node of `machine` has the deadline that it should. Time alone never voids one.
pub(crate) fn has_its_expiry(pass: &Pass, machine: &Machine) -> bool {
    matches!(StoredExpiry::of(pass, machine), Some(StoredExpiry::Right(_)))
}

/// Stores a deadline on each node that needs one, and takes it off those that no longer expire.
pub(crate) fn schedule_expiry(pass: &Pass, decision: &mut Decision) {
    let mut set = |node: &Arc<Node>, deadline| {
        decision
            .push(Action::PatchNode(node.clone(), NodePatch { expires_at: Some(deadline), ..NodePatch::default() }));
    };
    let mut lacking = Vec::new();
    for stored in pass.unsettled_machines().filter_map(|machine| StoredExpiry::of(pass, machine)) {
        match stored {
            StoredExpiry::Right(_) => {}
            StoredExpiry::Lacking(lifetime, node) => lacking.push((lifetime, node)),
            StoredExpiry::Unwanted(node) => set(node, None),
        }
    }
    if lacking.is_empty() {
        return;
    }
    let taken = pass.snapshot.machines().filter_map(|machine| match StoredExpiry::of(pass, machine)? {
        StoredExpiry::Right(deadline) => deadline,
        StoredExpiry::Lacking(..) | StoredExpiry::Unwanted(_) => None,
    });
    lacking.sort_by_key(|(lifetime, _)| lifetime.latest());
    let lifetimes = lacking.iter().map(|&(lifetime, _)| lifetime).collect_vec();
    let deadlines = choose_deadlines(&lifetimes, taken.collect(), pass.now).take(MAX_PER_PASS);
    for (deadline, (_, node)) in deadlines.zip(&lacking) {
        set(node, Some(deadline));
    }
}

/// A deadline in whole seconds for each of `lifetimes`, each as far from `taken` and from the earlier ones as it can be.
fn choose_deadlines(
    lifetimes: &[Lifetime],
    mut taken: Vec<Timestamp>,
    now: Timestamp,
) -> impl Iterator<Item = Timestamp> {
    taken.sort();
    let nodes = i32::try_from(lifetimes.len() + taken.len()).unwrap_or(i32::MAX).max(1);
    lifetimes.iter().map(move |lifetime| {
        let deadline = match lifetime.window(now) {
            Some(window) => farthest(&window, &taken),
            None => next_free(now, DRAIN_TIME.min(lifetime.max_age / 2 / nodes), &taken),
        };
        let deadline = Timestamp::from_second(deadline.as_second() + i64::from(deadline.subsec_nanosecond() > 0))
            .unwrap_or(deadline);
        taken.insert(taken.partition_point(|&other| other < deadline), deadline);
        deadline
    })
}

/// The time in `window` that is farthest from all of `taken`, and the latest such: a node should live as long as it
/// may.
fn farthest(window: &RangeInclusive<Timestamp>, taken: &[Timestamp]) -> Timestamp {
    let middles = taken.iter().tuple_windows().map(|(&early, &late)| early + late.duration_since(early) / 2);
    let clearance = |time: &Timestamp| {
        let next = taken.partition_point(|other| other < time);
        let neighbours = taken[next.saturating_sub(1)..].iter().take(2);
        neighbours.map(|other| other.duration_since(*time).abs()).min()
    };
    let candidates = middles.filter(|middle| window.contains(middle)).chain([*window.start()]);
    candidates.chain([*window.end()]).max_by_key(|time| (clearance(time), *time)).unwrap_or(*window.end())
}

/// The first time that is `spacing` after `now` and as far from all of `taken`.
fn next_free(now: Timestamp, spacing: SignedDuration, taken: &[Timestamp]) -> Timestamp {
    let clashes = |time: Timestamp, other: Timestamp| other.duration_since(time).abs() < spacing;
    taken.iter().fold(now + spacing, |time, &other| if clashes(time, other) { other + spacing } else { time })
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn aged(minutes: i64, max_age: SignedDuration) -> Lifetime {
        Lifetime { launched: NOW - SignedDuration::from_mins(minutes), max_age }
    }

    fn closest(deadlines: &[Timestamp]) -> Option<SignedDuration> {
        deadlines.iter().sorted().tuple_windows().map(|(early, late)| late.duration_since(*early)).min()
    }

    #[test]
    fn any_nodes_get_deadlines_that_lie_ahead_within_their_lives_and_stay_valid() {
        for seed in 0..300 {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            let max_age = SignedDuration::from_mins(rng.random_range(10..10_000));
            let lifetimes =
                (0..rng.random_range(1..60)).map(|_| aged(rng.random_range(0..max_age.as_mins() * 2), max_age));
            let lifetimes = lifetimes.sorted_by_key(|lifetime| lifetime.latest()).collect_vec();
            let deadlines = choose_deadlines(&lifetimes, Vec::new(), NOW).collect_vec();
            for (lifetime, &deadline) in lifetimes.iter().zip(&deadlines) {
                assert!(deadline >= NOW && deadline >= lifetime.launched + max_age / 2, "seed {seed}");
                assert!(lifetime.latest() < NOW || deadline < lifetime.launched + max_age, "seed {seed}");
                assert!(
                    [NOW, deadline, deadline + max_age].iter().all(|&now| lifetime.admits(deadline, now)),
                    "seed {seed}"
                );
            }
        }
    }

    #[test]
    fn nodes_of_one_age_are_at_least_half_as_far_apart_as_they_could_be() {
        for (count, minutes) in (2..50).cartesian_product([0, 600, 1260, 1380]) {
            let lifetime = aged(minutes, SignedDuration::from_hours(24));
            let window = lifetime.window(NOW).unwrap();
            let even = window.end().duration_since(*window.start()) / (count - 1);
            let deadlines = choose_deadlines(&vec![lifetime; count as usize], Vec::new(), NOW).collect_vec();
            assert!(
                closest(&deadlines).unwrap() >= even / 2 - SignedDuration::from_secs(1),
                "{count} nodes of {minutes} minutes"
            );
        }
    }

    #[test]
    fn overdue_nodes_leave_one_after_another() {
        let lifetimes = [aged(3000, SignedDuration::from_hours(24)); 3];
        let deadlines = choose_deadlines(&lifetimes, Vec::new(), NOW);
        assert_eq!(deadlines.map(|deadline| deadline.duration_since(NOW).as_mins()).collect_vec(), [30, 60, 90]);
    }

    #[test]
    fn a_shorter_max_age_voids_a_deadline_beyond_it() {
        let lifetime = aged(60, SignedDuration::from_hours(24));
        let deadline = choose_deadlines(&[lifetime], Vec::new(), NOW).next().unwrap();
        assert!(!Lifetime { max_age: SignedDuration::from_hours(4), ..lifetime }.admits(deadline, NOW));
    }
}
