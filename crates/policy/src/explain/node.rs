//! Why a node stays or goes.

use jiff::Timestamp;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use tenon_model::{CapacityType, DisruptionReason, EventReason, Machine, Node, Phase, Snapshot, Subject};

use super::{Explanation, SEED, Verdict};
use crate::ledger::Ledger;
use crate::outage::Outage;
use crate::removal::{Allowance, Candidate, Market, SPOT_TO_SPOT, Search, Unrest, best_move, blocker, resting_until};
use crate::standing::Standings;
use crate::{Agenda, counted, decide, survey};

/// What tenon means to do with `node`, and why.
pub fn explain_node(snapshot: &Snapshot, node: &Node, now: Timestamp) -> Explanation {
    let is_its = |machine: &&Machine| node.instance.is_some() && machine.instance_id() == node.instance.as_ref();
    let Some(machine) = snapshot.machines().map(|machine| &**machine).find(is_its) else {
        return Explanation::new(
            Verdict::Foreign,
            "it has no Machine, and tenon disrupts no node that it did not launch",
        );
    };
    let answer = match machine.status.phase {
        Phase::Running => in_service(snapshot, Candidate { machine, node }, now),
        _ => in_transit(snapshot, Candidate { machine, node }, now),
    };
    let what =
        format!("it is machine {} of Provisioner {}: {}", machine.name(), machine.provisioner(), machine.offering());
    answer.with([what]).with(node.expires_at.map(|deadline| format!("its deadline under maxAge is {deadline:.0}")))
}

fn in_transit(snapshot: &Snapshot, Candidate { machine, node }: Candidate, now: Timestamp) -> Explanation {
    let status = &machine.status;
    let step = match status.phase {
        Phase::Launching | Phase::Registering | Phase::Initializing => {
            "it waits to be Ready, with its devices and without its startup taints"
        }
        Phase::Seating | Phase::Running => "it is held for the pods that it was bought for",
        Phase::Replacing => "it waits for room for its pods",
        Phase::Draining => "its pods are being evicted",
        Phase::Detaching => "it waits for its volumes to detach",
        Phase::Terminating | Phase::Gone => "its instance is being terminated",
    };
    let step = format!("{step} ({} since {:.0})", status.phase, status.since);
    if status.phase.is_arriving() {
        return Explanation::new(Verdict::Arriving, step);
    }
    let holdups = decide(snapshot, now, SEED).events.into_iter().filter(|event| event.subject == Subject::from(node));
    Explanation::new(Verdict::Leaving, &status.message).with([step]).with(holdups.map(|event| event.message))
}

fn in_service(snapshot: &Snapshot, candidate: Candidate, now: Timestamp) -> Explanation {
    let Candidate { machine, node } = candidate;
    if machine.meta.deleting || node.meta.deleting {
        return Explanation::new(Verdict::Leaving, "it has been deleted, and is to be drained");
    }
    if let Some(Err(error)) = snapshot.provisioner(machine.provisioner()).map(|provisioner| &provisioner.spec) {
        return Explanation::new(Verdict::Staying, format!("its Provisioner is invalid: {error}"));
    }
    if let Some(until) = resting_until(machine).filter(|&until| now < until) {
        let reason = format!("it is left alone until {until:.0}, as it was to leave and {}", machine.status.message);
        return Explanation::new(Verdict::Staying, reason);
    }
    let found = survey(snapshot, now, SEED);
    if let Some(proposal) = found.proposals.iter().find(|proposal| proposal.machines.contains(machine.name())) {
        let from_catalog = proposal.disruption.reason == DisruptionReason::Underused;
        return Explanation { from_catalog, ..Explanation::new(Verdict::Leaving, &proposal.message) };
    }
    let mut events = found.events.iter().filter(|event| event.reason == EventReason::DisruptionBlocked);
    match events.find(|event| event.subject == Subject::from(node)) {
        Some(event) => Explanation::new(Verdict::Blocked, &event.message),
        None => passed_over(snapshot, candidate, now),
    }
}

/// Why a survey neither proposes the node nor reports it.
fn passed_over<'a>(snapshot: &'a Snapshot, candidate: Candidate<'a>, now: Timestamp) -> Explanation {
    let Candidate { machine, node } = candidate;
    let mut agenda = Agenda::new(snapshot, now);
    let (standings, ledger) = (Standings::assess(snapshot, &mut agenda), Ledger::draw_up(snapshot, now));
    let mut search = Search::new(snapshot, &ledger, &standings, &mut agenda);
    if let Some(finding) = search.examine(candidate) {
        let reason = format!("it should leave, as {}, but waits for the nodes that go before it", finding.message);
        return Explanation::new(Verdict::Blocked, reason);
    }
    let unrest = search.unrest(candidate).map(|unrest| match unrest {
        Unrest::NotReady => format!("it is NotReady since {:.0}, and repairAfter has not run out", node.ready_changed),
        Unrest::Forever => "its Provisioner's consolidateAfter is Never".into(),
        Unrest::Until(time) => format!("it is new or its pods have changed, so consolidateAfter runs until {time:.0}"),
        Unrest::CountedOn => "pods that need room are counting on it".into(),
    });
    let blocker = blocker::of_node(snapshot, node, DisruptionReason::Underused).map(|blocker| blocker.to_string());
    let outage = Outage::of(snapshot).any.then(|| "so many nodes are failing that none is removed".into());
    let mut reasons = outage.into_iter().chain(blocker).chain(unrest);
    if let Some(first) = reasons.next() {
        return Explanation::new(Verdict::Staying, first).with(reasons);
    }
    let Some(gainful) = best_move(&search.market, vec![candidate], 1, &mut ChaCha8Rng::seed_from_u64(SEED)) else {
        return Explanation::by_catalog(Verdict::Staying, without_gain(snapshot, &search.market, candidate));
    };
    let holdup = match Allowance::of(snapshot, machine.provisioner(), now).left() {
        0 => "the disruption budget allows no further node to leave now",
        _ => "other nodes go first",
    };
    Explanation::by_catalog(Verdict::Blocked, format!("moving its pods would gain {}, but {holdup}", gainful.gain))
}

/// The figures behind a consolidation that does not pay.
fn without_gain(snapshot: &Snapshot, market: &Market, candidate: Candidate) -> String {
    let Candidate { machine, node } = candidate;
    let plan = match market.rehouse(node) {
        Ok(plan) => plan,
        Err(why) => return why,
    };
    let (price, pods) = (market.price(machine), counted(market.movers(node).count(), "pod"));
    if !plan.placed.is_empty() {
        return format!("the other nodes have room for its {pods} only in an order that the scheduler would not find");
    }
    if plan.cost() >= price {
        return format!("it costs {price}, and room for its {pods} elsewhere would cost {}", plan.cost());
    }
    let spec = snapshot.spec_of(machine);
    let toll = spec.map(|spec| spec.disruption.min_saving_per_pod).unwrap_or_default();
    let spot = match machine.offering().capacity_type {
        CapacityType::Spot => format!(", and a spot node must save {}%", 100 - SPOT_TO_SPOT),
        CapacityType::OnDemand => String::new(),
    };
    format!("moving its {pods} would save only {} of {price}: minSavingPerPod is {toll}{spot}", price - plan.cost())
}
