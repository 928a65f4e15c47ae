//! A cluster and a cloud in memory, on virtual time, for the real daemon to run against.
//!
//! | About | Modules |
//! |---|---|
//! | Running one, and what comes of it | `simulation`, `outcome` |
//! | What happens in it | `scenario`, [`chaos`] |
//! | What is true in it | `cluster`, [`cloud`], and `world`, which joins them |
//! | The daemon's place in it | `daemons`, `link` |
//! | What must hold | `rules` |

pub mod chaos;
pub mod cloud;
mod cluster;
mod daemons;
mod link;
mod outcome;
mod rules;
mod scenario;
mod simulation;
mod world;

pub use cluster::State;
pub use link::{Call, Link};
pub use outcome::Outcome;
pub use rules::{Rule, Violation};
pub use simulation::{START, Simulation};
