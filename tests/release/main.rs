//! What version 0.1.0 stored and offered still works. A later addition passes these tests, and a removal fails them.
//!
//! The files in `0.1.0` record that version, so they never change.
#![cfg(test)]

mod chart;
mod commands;
mod crds;
#[cfg(feature = "aws")]
mod daemon;
mod fixtures;
mod json;
#[cfg(feature = "aws")]
mod metrics;
mod stored;
