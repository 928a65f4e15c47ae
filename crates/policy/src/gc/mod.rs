//! Garbage collection, both ways: Machines whose instance is `missing`, and `orphans`, the instances without a Machine.

mod adoption;
mod missing;
mod orphans;

use jiff::SignedDuration;

pub(crate) use self::missing::{InstanceLoss, instance_loss};
use crate::action::{Action, Decision};
use crate::pass::Pass;
use crate::state::ControllerState;

const LIST_EVERY: SignedDuration = SignedDuration::from_mins(1);

/// Compares EC2's list of instances with the Machines and the nodes.
pub(crate) fn collect(pass: &Pass, state: &mut ControllerState, decision: &mut Decision) {
    let list = pass.snapshot.cloud.instance_list.as_deref();
    if list.is_none_or(|list| pass.is_due(list.at + LIST_EVERY)) {
        decision.push(Action::ListInstances);
    }
    if let Some(list) = list {
        missing::check(pass, list, decision);
        orphans::collect(pass, list, state, decision);
    }
}
