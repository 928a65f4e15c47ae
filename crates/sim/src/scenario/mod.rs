//! A Scenario: what happens to a simulated cluster, and when.
//!
//! `action` lists what a step can do. `perform` does it, with `faults` for launches and the cloud, and `classify` tells
//! the rules. `document`, `step` and `known_names` parse and validate.

mod action;
mod classify;
mod document;
mod faults;
mod known_names;
mod perform;
mod step;

pub(crate) use self::document::Scenario;
pub(crate) use self::perform::perform;
pub(crate) use self::step::ScenarioStep;
