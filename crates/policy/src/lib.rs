//! Everything that tenon decides: a snapshot, the time and a seed in, actions out.
//!
//! [`decide`] is one pass. It is level-triggered: it asks for whatever the snapshot still lacks, so a failed action, a
//! restart and a second leader are no special cases. [`survey`] is the slow search for nodes that should leave. It runs
//! beside the passes, which check its proposals again. [`preview`] plans offline, and [`repack`] does so for the pods
//! that run already. [`explain_pod`] and [`explain_node`] put the same decisions into words.
//!
//! | Module | Decides |
//! |---|---|
//! | `discovery` | when to look the catalog, subnets and images up |
//! | `standing` | each Provisioner's status: usage, backoff, what its nodes have taught |
//! | `growth` | what to buy, and each step from a draft to a node with its pods on it |
//! | `removal` | which nodes leave, and each step from the gate to a terminated instance |
//! | `sweep` | what to do about instances without Machines, and Machines without instances |
//!
//! `ledger`, `hosts`, `supply` and `outage` are the readings of the snapshot that these share.

mod agenda;
mod discovery;
mod doubling;
mod explain;
mod growth;
mod hosts;
mod ledger;
mod outage;
mod preview;
mod removal;
mod repack;
mod standing;
mod supply;
mod sweep;

pub use agenda::{Action, Agenda, Binding, Bindings, Precondition, Task};
pub use doubling::Doubling;
pub use explain::{Explanation, Verdict, explain_node, explain_pod, reconstruct};
use jiff::Timestamp;
pub use preview::{Preview, preview};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
pub use removal::{Survey, survey};
pub use repack::{Fate, Incumbent, Repack, repack};
pub use standing::BACKOFF;
pub use supply::quota_use;
use tenon_model::Snapshot;
pub use tenon_solver::Effort;

use crate::ledger::Ledger;
use crate::standing::Standings;

/// What to do now. The seed names new Machines and their client tokens, so it must differ from pass to pass.
pub fn decide(snapshot: &Snapshot, now: Timestamp, seed: u64) -> Agenda {
    let mut agenda = Agenda::new(snapshot, now);
    discovery::refresh(snapshot, &mut agenda);
    if !snapshot.synced {
        return agenda;
    }
    let mut standings = Standings::assess(snapshot, &mut agenda);
    if snapshot.catalog.is_some() {
        let ledger = Ledger::draw_up(snapshot, now);
        // One write to a Machine goes out at a time, so what is most pressing for it comes first.
        removal::heed_notices(snapshot, &mut agenda);
        sweep::reconcile(snapshot, &mut agenda);
        removal::advance(snapshot, &ledger, &mut standings, &mut agenda);
        growth::advance(snapshot, &ledger, &mut standings, &mut agenda, &mut ChaCha8Rng::seed_from_u64(seed));
    }
    removal::guard_pods(snapshot, &mut agenda);
    standings.publish(snapshot, &mut agenda);
    agenda
}

/// Such as "1 pod" or "3 pods".
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
