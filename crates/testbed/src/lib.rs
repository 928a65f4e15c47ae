//! Real programs for tests, all on loopback.
//!
//! `scripts/install-tools` installs them. What goes wrong here panics, which fails the test and keeps the logs.

mod control_plane;
mod moto;
mod poll;
mod port;
mod process;
mod scratch;

pub use control_plane::{Components, ControlPlane};
pub use moto::Moto;
pub use poll::{PATIENCE, eventually, throughout, within};
