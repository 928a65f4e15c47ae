//! The one gate that every voluntary disruption passes.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::provisioner::DisruptionStart;
use tenon_model::{Machine, Name, Phase};

use crate::reason::{Consolidation, DisruptionCause};
use crate::state::{ControllerState, Proposal};
use crate::status::{PromisedSaving, StatusAdditions};
use crate::view::{View, blockers};

/// After this long, the snapshot behind a proposal is too old to act on.
const PROPOSAL_LIFE: SignedDuration = SignedDuration::from_secs(30);

/// Checks each proposal against the cluster as it is now, and claims its share of the budget.
///
/// Returns, by Machine, the proposals whose claims are stored. Their replacements become pending Machines.
pub(crate) fn admit(
    view: &View,
    state: &mut ControllerState,
    additions: &mut StatusAdditions,
) -> BTreeMap<Name, Arc<Proposal>> {
    let (mut budgets, mut admitted) = (BTreeMap::new(), BTreeMap::new());
    for mut proposal in std::mem::take(&mut state.proposals) {
        let Some(machines) = machines_to_start(view, &proposal) else { continue };
        let (provisioner, reason) = (machines[0].provisioner(), proposal.disruption.reason);
        let budget = budgets.entry(provisioner).or_insert_with(|| view.budgets()[provisioner].clone());
        if !budget.take(&proposal.machines, reason) {
            continue;
        }
        // A deleted Provisioner has no status to claim in.
        let claims = view.snapshot.provisioner(provisioner).map(|stored| &stored.status.disrupting);
        let names = || machines.iter().map(|machine| machine.name().clone());
        let unclaimed =
            names().filter(|name| claims.is_some_and(|all| all.iter().all(|it| it.machine != *name))).collect_vec();
        if unclaimed.is_empty() {
            // They are taken out, so that they are launched once however often the proposal is admitted.
            for mut replacement in Arc::make_mut(&mut proposal).replacements.drain(..) {
                (replacement.spec.decided_at, replacement.status.since) = (view.now, view.now);
                state.add_pending(replacement);
            }
            if let DisruptionCause::Underused(Consolidation { saving, .. }) = proposal.cause {
                additions
                    .moves
                    .push((provisioner.clone(), PromisedSaving { id: proposal.disruption.id.clone(), saving }));
            }
            admitted.extend(names().map(|name| (name, proposal.clone())));
        }
        let claim = |machine| (provisioner.clone(), DisruptionStart { machine, reason, at: view.now });
        additions.disruption_claims.extend(unclaimed.into_iter().map(claim));
        state.proposals.push(proposal);
    }
    admitted
}

/// The proposal's Machines that are still Running, unless there are none or the proposal is no longer valid.
fn machines_to_start<'a>(view: &View<'a>, proposal: &Proposal) -> Option<Vec<&'a Machine>> {
    let (snapshot, reason, mut machines) = (view.snapshot, proposal.disruption.reason, Vec::new());
    for name in &proposal.machines {
        let machine = snapshot.record(name)?;
        if machine.disruption_id() == Some(&proposal.disruption.id) {
            continue;
        }
        let node = snapshot.node_of(machine)?;
        let pods_changed = snapshot.pods.changed_on(&node.meta.name).is_some_and(|changed| changed > proposal.at);
        let is_valid = machine.status.phase == Phase::Running
            && machine.status.since <= proposal.at
            && !(reason.is_consolidation() && pods_changed)
            && view.cluster_blocker(node).is_none()
            && blockers::of_node(view, node, reason).is_none();
        machines.push(is_valid.then_some(&**machine)?);
    }
    (!machines.is_empty() && !view.is_due(proposal.at + PROPOSAL_LIFE)).then_some(machines)
}
