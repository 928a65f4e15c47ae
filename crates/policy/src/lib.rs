//! Everything that tenon decides: a snapshot, the time and a seed go in, and actions come out.
//!
//! [`decide()`] is one pass of the control loop. It is level-triggered: it asks for whatever the snapshot still lacks,
//! so a failed action, a restart and a second leader need no special code. [`scan`] is the slow search for nodes to
//! remove. It runs in the background, and a later pass checks its proposals again.
//!
//! Each module uses only those below it.
//!
//! | Module | Job |
//! |---|---|
//! | `decide`, `explain`, `offline` | The entry points: the daemon's pass, `tenon explain` and `tenon plan` |
//! | `settled` | Which Machines later passes may skip, until something about them changes |
//! | `machine` | The life cycle. Its `step` is the only code that changes a Machine's status |
//! | `disruption` | Which nodes to remove, and the gate that every voluntary removal passes |
//! | `gc` | Instances without a Machine, and Machines without an instance |
//! | `provision` | From pending pods to launch requests |
//! | `discovery`, `interruption` | When to refresh what is known of the account, and to read the interruption queue |
//! | `view` | What is derived once in a pass and shared: reservations, bindings, room, budgets, supply |
//! | `status` | A Provisioner's usage, conditions, backoff and unavailable offerings, and a Commitment's use and problems |
//! | `take_over` | Which nodes of other managers are selected, and what holds them up |
//! | `replicas` | The nodes that a Provisioner with a fixed number of them lacks, or has too many of |
//! | `premium` | How much of what resilience may cost a Provisioner's nodes have left unused |
//! | `pass`, `estimate` | The inputs of one pass, and the node that a Machine is expected to become |
//! | `state` | What the controller remembers between passes. Nothing else is mutable |
//! | `label_values` | The values of the labels that a Provisioner leaves to its pods |
//! | `action`, `reason`, `backoff`, `text` | What a pass returns, and why. A reason becomes text only in its `Display` |

mod action;
pub mod backoff;
mod decide;
mod discovery;
mod disruption;
mod estimate;
mod explain;
#[cfg(test)]
mod fixture;
mod gc;
mod interruption;
mod label_values;
mod machine;
mod offline;
mod pass;
mod premium;
mod provision;
mod reason;
mod replicas;
mod settled;
mod state;
mod status;
mod take_over;
mod text;
mod view;

pub use action::{Action, Binding, Bindings, Decision, Precondition, Task};
pub use decide::decide;
pub use disruption::{KeptBy, Scan, Waste, drifted_machines, scan, waste};
pub use estimate::price_of;
pub use explain::{
    BlockedNode, BlockerCount, EmptiedNode, Explanation, RollProgress, TakeOverProgress, Verdict, assume_resolved,
    explain_machine, explain_node, explain_pod, explain_provisioner, explain_workload, reconstruct, roll_progress,
    take_over_progress,
};
pub use offline::{CurrentNode, KeepReason, NodeOutcome, Preview, Repack, preview, repack};
pub use provision::launch_request;
pub use reason::NoOffering;
pub use state::{ControllerState, Identity, Mark, Proposal};
pub use status::commitment_notes;
pub use tenon_solver::Effort;
