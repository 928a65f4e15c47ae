//! The rules that tenon must keep. They are checked against the real state of the simulation, not tenon's view of it.
//!
//! Each rule adds methods to the [`RuleChecker`], which keeps what it must remember in a [`History`].
//!
//! | When | Called from | Files |
//! |---|---|---|
//! | At each action | The daemon's client | `launching`, `binding`, `removal`, `liveness` |
//! | At each change, with `endsAtRest` | `observer` | `steady`, `rolls`, `consolidation` |
//! | Every few minutes, with `endsAtRest` | `audit` | `pending_pods`, `daemon_pods`, `replacement`, `waste` |
//! | At the end | `end_of_run` | `leftovers`, `churn` |
//!
//! They share `constraints`, `launchable` and `managed_node`, which say what tenon could do.

mod audit;
mod binding;
mod checker;
mod churn;
mod consolidation;
mod constraints;
mod daemon_pods;
mod end_of_run;
mod history;
mod launchable;
mod launching;
mod leftovers;
mod liveness;
mod managed_node;
mod observer;
mod pending_pods;
mod removal;
mod replacement;
mod rolls;
mod rule;
mod steady;
mod waste;

pub(crate) use self::checker::RuleChecker;
pub(crate) use self::end_of_run::REST_PERIOD;
pub(crate) use self::history::{Disturbances, History, LaunchFault, LaunchFaultKind};
pub use self::rule::{Rule, Violation};
pub(crate) use self::steady::settling_time;
