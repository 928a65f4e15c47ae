//! One pass of the control loop.

use jiff::Timestamp;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use tenon_model::{Snapshot, WatchHealth};

use crate::action::Decision;
use crate::pass::Pass;
use crate::state::ControllerState;
use crate::status::StatusAdditions;
use crate::view::View;
use crate::{discovery, disruption, gc, interruption, machine, provision, settled, status};

/// What to do now. The seed names new Machines and their client tokens, so it must differ from pass to pass.
pub fn decide(snapshot: &Snapshot, state: &mut ControllerState, now: Timestamp, seed: u64) -> Decision {
    state.catch_up(snapshot, now);
    // Every stage reads the state as the pass found it, so none depends on what another has written.
    let found = state.clone();
    state.marks.clear();
    let pass = Pass::new(snapshot, &found, now);
    let mut decision = Decision::default();
    discovery::refresh(&pass, &mut decision);
    interruption::read_queue(snapshot, &mut decision);

    let view = View::new(pass);
    let mut additions = StatusAdditions::default();
    if snapshot.watches == WatchHealth::Stale {
        // EC2 does not wait for the watches to recover. Everything else does.
        for machine in view.unsettled_machines().filter(|machine| interruption::needs_action(snapshot, machine)) {
            machine::step(machine, &view, None).carry_out(machine, &view, &mut decision, &mut additions);
        }
        return Decision { wake: view.wake(), ..decision };
    }
    if snapshot.catalog.is_some() {
        gc::collect(&view, state, &mut decision);
        let admitted = disruption::admit(&view, state, &mut additions);
        machine::select(&view, &mut decision);
        debug_assert!(found.machines.settled().all(|machine| machine::step(machine, &view, None).is_wait()));
        for machine in view.unsettled_records() {
            let step = machine::step(machine, &view, admitted.get(machine.name()));
            if step.is_wait() && settled::is_settled(machine, &view) {
                state.machines.settle(machine.name());
            }
            step.carry_out(machine, &view, &mut decision, &mut additions);
        }
        disruption::schedule_expiry(&view, &mut decision);
        provision::provision(&view, state, &mut decision, &mut additions, &mut ChaCha8Rng::seed_from_u64(seed));
    }
    status::write(&view, &view.statuses, &additions, state, &mut decision);
    status::write_commitments(&view, state, &mut decision);
    Decision { wake: view.wake(), ..decision }
}
