//! The real daemon against the simulated world, a module for each topic. Every run fails on a broken rule.
#![cfg(test)]

mod builder;
mod run;

mod chaos;
mod cluster;
mod consolidation;
mod draining;
mod drift;
mod dry_run;
mod expiry;
mod explaining;
mod input;
mod interruptions;
mod launching;
mod provisioning;
mod races;
mod recovery;
mod rules;
mod seating;
mod shortages;
