//! The rules that tenon must keep. They are checked against the real state of the simulation, not tenon's view of it.
//!
//! `launching`, `binding`, `removal` and `liveness` check each action as it happens. `end_of_run` checks what is left.
//! Each adds methods to the [`RuleChecker`], which keeps what it must remember in a [`History`].

mod binding;
mod checker;
mod constraints;
mod end_of_run;
mod history;
mod launching;
mod liveness;
mod removal;
mod rule;

pub(crate) use self::checker::RuleChecker;
pub(crate) use self::end_of_run::REST_PERIOD;
pub(crate) use self::history::History;
pub use self::rule::{Rule, Violation};
