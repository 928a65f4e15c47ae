//! From pending pods to launch requests and bindings.
//!
//! `batch` decides when to plan. `exposure` plans the replacements that keep replicas apart, and `scale_up` all other
//! nodes for pods. `top_up` plans those that `replicas` asks for. `request` turns a plan into pending Machines, with the offerings that `fallbacks` chooses. `store` claims their
//! share of the limits and stores them, and `launch` then sends their request to EC2.

mod batch;
mod exposure;
mod fallbacks;
mod launch;
mod request;
mod scale_up;
mod store;
mod top_up;

use rand::Rng;

pub use self::request::launch_request;
pub(crate) use self::request::{PriceCeiling, fits_subnets, machines_for, node_settings};
pub(crate) use self::scale_up::{PodOutcome, ScaleUp};
use crate::action::{Action, Bindings, Decision};
use crate::state::ControllerState;
use crate::status::StatusAdditions;
use crate::view::View;

/// Advances the launches that are decided, binds pods to new nodes, and decides on further launches.
pub(crate) fn provision(
    view: &View,
    state: &mut ControllerState,
    decision: &mut Decision,
    additions: &mut StatusAdditions,
    rng: &mut impl Rng,
) {
    store::store_pending(view, state, decision, additions);
    launch::send_requests(view, state, decision);
    if view.bindings().bindings != Bindings::default() {
        decision.push(Action::Bind(view.bindings().bindings.clone()));
    }
    // The view does not count the pending Machines that this pass has added, so planning has to wait for the next.
    let is_counted =
        |state: &ControllerState| state.pending_machines.keys().all(|it| view.state.pending_machines.contains_key(it));
    if is_counted(state) {
        batch::plan_if_due(view, state, decision, rng);
    }
    if is_counted(state) {
        top_up::plan(view, state, rng);
    }
    if state.pending_machines.keys().ne(view.state.pending_machines.keys()) {
        view.wake_at(view.now);
    }
}
