//! The cluster and the cloud that the daemon's flags name, and the signals that stop it. Nothing is called yet.

use anyhow::Context;
use tenon_api::InputError;
use tenon_aws::{Account, AwsCloud, AwsSettings, ClusterFacts, NoRegion, Retries};
use tenon_k8s::KubeCluster;
use tenon_model::Key;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{ClusterArguments, RunArguments};

/// The cluster, and the daemon's own pod in it.
pub(crate) async fn cluster(arguments: &RunArguments) -> anyhow::Result<(KubeCluster, Option<Key>)> {
    let mut config = kube::Config::infer().await.context("cannot find the cluster")?;
    config.default_namespace = arguments.namespace.clone().unwrap_or(config.default_namespace);
    let own_pod = arguments.pod_name.as_ref().map(|name| Key::new(&config.default_namespace, name));
    let cluster = KubeCluster::new(config).context("cannot make a client for the cluster")?;
    Ok((cluster.ignoring(arguments.ignore_scheduler.iter().map(Into::into).collect()), own_pod))
}

/// The cloud, which asks EKS about the cluster unless it is given the `facts`.
pub(crate) async fn cloud(
    arguments: &RunArguments,
    facts: Option<ClusterFacts>,
    retries: Retries,
) -> Result<AwsCloud, NoRegion> {
    let (cluster_name, interruption_queue) = ((&arguments.cluster_name).into(), arguments.interruption_queue.clone());
    let account = Account::from_environment(retries).await?;
    Ok(AwsCloud::in_account(account, AwsSettings { cluster_name, cluster: facts, interruption_queue }))
}

/// What the flags say of the cluster, which is all but its version.
pub(crate) fn given_facts(arguments: &RunArguments) -> Result<Option<ClusterFacts>, InputError> {
    let read = |ClusterArguments { cluster_endpoint, cluster_ca_file: path, service_cidr }: &ClusterArguments| {
        let unreadable = |error| InputError::in_file(&path.display().to_string().into(), error);
        Ok(ClusterFacts {
            endpoint: cluster_endpoint.clone(),
            certificate_authority: std::fs::read(path).map_err(unreadable)?,
            service_cidr: *service_cidr,
            version: String::new(),
        })
    };
    arguments.cluster.as_ref().map(read).transpose()
}

/// A token that SIGTERM or SIGINT cancels.
pub(crate) fn stop_on_signal() -> std::io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let cancel = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        cancel.cancel();
    });
    Ok(stop)
}
