//! The solver through its public functions, with the referee as the judge.

mod cluster;
mod nodes;
mod pods;
mod properties;
mod random;
mod setup;
