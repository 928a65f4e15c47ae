//! A Scenario: what happens to a simulated cluster, and when.
//!
//! `action` lists what a step can do, and `perform` does it. `document`, `step` and `known_names` parse and validate.

mod action;
mod document;
mod known_names;
mod perform;
mod step;

pub(crate) use self::document::Scenario;
pub(crate) use self::perform::perform;
