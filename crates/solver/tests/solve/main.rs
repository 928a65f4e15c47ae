//! The solver through its public functions, with the referee as the judge.

mod cluster;
mod properties;
mod random;
