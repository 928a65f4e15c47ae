//! The flags of `tenon doctor`.

use std::path::PathBuf;

use tenon_model::Period;

use crate::output::Format;
use crate::run::RunArguments;

#[derive(clap::Args)]
pub(crate) struct DoctorArguments {
    /// Check the Provisioners in these files or folders [default: the cluster's]
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1..)]
    pub(super) paths: Vec<PathBuf>,
    /// Also launch one node of the first Provisioner, see it join, and remove it
    #[arg(long, conflicts_with = "dry_run")]
    pub(super) launch: bool,
    /// How long that node may take to become Ready
    #[arg(long, value_name = "TIME", default_value = "5m", requires = "launch")]
    pub(super) launch_timeout: Period,
    /// The form of the result
    #[arg(short, long, value_enum, default_value_t)]
    pub(super) output: Format,
    #[command(flatten)]
    pub(super) daemon: RunArguments,
}
