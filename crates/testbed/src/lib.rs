//! Real programs for tests, all on loopback.
//!
//! | Type | What runs |
//! |---|---|
//! | [`Testbed`] | The next three together, ready for a [`DaemonProcess`]. Most tests start here |
//! | [`ControlPlane`] | etcd and Kubernetes' own servers |
//! | [`AwsServer`] | The simulator's cloud, behind AWS's wire protocols |
//! | [`Kubelets`] | A stand-in kubelet for each instance |
//! | [`Moto`], [`MotoAccount`] | An AWS that we did not write |
//!
//! `scripts/install-tools` installs the programs. What goes wrong here panics, which fails the test and keeps the
//! logs.

mod aws;
mod control_plane;
mod daemon;
mod kubelet;
mod moto;
mod moto_account;
mod poll;
mod port;
mod process;
mod scratch;
mod shell;
mod testbed;
mod usage;

pub use aws::{AwsServer, read_user_data};
pub use control_plane::{Components, ControlPlane};
pub use daemon::DaemonProcess;
pub use kubelet::{BootSettings, Kubelets, Power};
pub use moto::Moto;
pub use moto_account::{MotoAccount, MotoInstance};
pub use poll::{PATIENCE, eventually, throughout, within};
pub use shell::shell;
pub use testbed::Testbed;
pub use usage::ResourceUsage;
