//! The real SDK against the simulated cloud, over the wire.

mod discovery;
mod errors;
mod launching;
mod policy;
mod rig;
