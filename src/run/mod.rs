//! `tenon run`: the daemon.

#[cfg(feature = "aws")]
pub(crate) mod connect;
#[cfg(feature = "aws")]
mod daemon;
#[cfg(feature = "aws")]
mod endpoints;
#[cfg(feature = "aws")]
mod karpenter;
#[cfg(feature = "aws")]
mod logs;

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
#[cfg(feature = "aws")]
pub(crate) use daemon::run;
use ipnet::IpNet;

#[derive(clap::Args)]
pub(crate) struct RunArguments {
    /// The cluster's name in EKS, which its instances are tagged with
    #[arg(long, env = "TENON_CLUSTER_NAME", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) cluster_name: String,
    /// Log what would be done, and change nothing
    #[arg(long, env = "TENON_DRY_RUN")]
    pub(crate) dry_run: bool,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// The SQS queue that EventBridge sends interruption notices to
    #[arg(long, env = "TENON_INTERRUPTION_QUEUE", value_name = "NAME|URL")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub(crate) interruption_queue: Option<String>,
    /// Launch no node for the pods of this scheduler. Can be repeated
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    ignore_scheduler: Vec<String>,
    /// The log format. RUST_LOG sets their level
    #[arg(long, value_enum, default_value_t)]
    log_format: LogFormat,
    /// The namespace of the leader's lease, and of the daemon's own pod [default: the kubeconfig's]
    #[arg(long, env = "POD_NAMESPACE")]
    namespace: Option<String>,
    /// The daemon's own pod, whose node is the last to be disrupted
    #[arg(long, env = "POD_NAME", value_name = "NAME")]
    pub(crate) pod_name: Option<String>,
    #[command(flatten)]
    cluster: Option<ClusterArguments>,
}

/// What nodes are told of their cluster, in place of the look-up in EKS.
#[derive(clap::Args)]
#[group(requires_all = ["cluster_endpoint", "cluster_ca_file", "service_cidr"])]
#[command(next_help_heading = "Instead of the look-up in EKS (all three)")]
struct ClusterArguments {
    /// The API server's URL, as nodes reach it
    #[arg(long, value_name = "URL", required = false)]
    cluster_endpoint: String,
    /// The certificate of the cluster's authority, in PEM
    #[arg(long, value_name = "FILE", required = false)]
    cluster_ca_file: PathBuf,
    /// The range of the Services' addresses
    #[arg(long, value_name = "CIDR", required = false)]
    service_cidr: IpNet,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum LogFormat {
    /// For people
    #[default]
    Text,
    /// One JSON object a line
    Json,
}

#[cfg(not(feature = "aws"))]
pub(crate) fn run(_: &RunArguments) -> anyhow::Result<std::process::ExitCode> {
    Err(crate::exit::needs_aws("run"))
}
