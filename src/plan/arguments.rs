//! The flags of `tenon plan`.

use std::path::PathBuf;

use crate::cluster::ClusterTarget;
use crate::input::Inputs;
use crate::output::Format;

#[derive(clap::Args)]
#[command(mut_arg("paths", |paths| paths.required(false).required_unless_present("cluster")))]
#[command(mut_arg("context", |context| context.requires("cluster")))]
pub(crate) struct PlanArguments {
    #[command(flatten)]
    pub(super) inputs: Inputs,
    /// Start from the kubeconfig's cluster, without changing it. Objects in files are added to it
    #[arg(long)]
    pub(super) cluster: bool,
    #[command(flatten)]
    pub(super) target: ClusterTarget,
    /// Also plan the running pods from scratch, and compare that plan with today's nodes and cost
    #[arg(long)]
    pub(super) repack: bool,
    /// Ignore the Provisioners' resilience, and the risk of spot pools
    #[arg(long)]
    pub(super) cheapest: bool,
    /// How hard to look for a cheaper plan
    #[arg(long, value_enum, default_value_t)]
    pub(super) effort: EffortArgument,
    /// Exit with status 1 if any pod does not fit
    #[arg(long)]
    pub(super) strict: bool,
    /// Also write an HTML report that shows the pods on each node
    #[arg(long, value_name = "FILE.html")]
    pub(super) report: Option<PathBuf>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    pub(super) output: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub(super) enum EffortArgument {
    /// As hard as the daemon does
    #[default]
    Fast,
    /// Search for several seconds, to save about one percent more
    Thorough,
}

impl From<EffortArgument> for tenon_solver::Effort {
    fn from(effort: EffortArgument) -> Self {
        match effort {
            EffortArgument::Fast => Self::Fast,
            EffortArgument::Thorough => Self::Thorough,
        }
    }
}
