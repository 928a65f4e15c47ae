//! Wires the engine to the real cluster, the real cloud and the process's signals.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tenon_api::InputError;
use tenon_aws::{AwsCloud, ClusterFacts};
use tenon_engine::{Clock, Monitor, Settings};
use tenon_k8s::KubeCluster;
use tenon_model::Key;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{ClusterArguments, RunArguments, endpoints, karpenter, logs};

const VERSION_RETRY: Duration = Duration::from_secs(3);

pub(crate) fn run(arguments: &RunArguments) -> anyhow::Result<ExitCode> {
    logs::start(arguments.log_format);
    // The allocator keeps memory for each thread, so a worker for each core would grow with the node that it runs on.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(serve(arguments));
    // A search for consolidations may still be running, and nobody wants its answer.
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn serve(arguments: &RunArguments) -> anyhow::Result<()> {
    let stop = stop_on_signal()?;
    let given = arguments.cluster.as_ref().map(read_facts).transpose()?;

    let mut config = kube::Config::infer().await.context("cannot find the cluster")?;
    config.default_namespace = arguments.namespace.clone().unwrap_or(config.default_namespace);
    let own_pod = arguments.pod_name.as_ref().map(|name| Key::new(&config.default_namespace, name));
    let cluster = KubeCluster::new(config).context("cannot make a client for the cluster")?;
    let cluster = Arc::new(cluster.ignoring(arguments.ignore_scheduler.iter().map(Into::into).collect()));

    let monitor = Arc::new(Monitor::default());
    let listen = arguments.listen;
    let listener = TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    tokio::spawn(axum::serve(listener, endpoints::router(monitor.clone())).into_future());
    tracing::info!(version = env!("CARGO_PKG_VERSION"), cluster = arguments.cluster_name, %listen, "starting");
    tokio::spawn(karpenter::warn_of_active_pools(cluster.clone()));

    let facts = match given {
        Some(given) => tokio::select! {
            version = await_version(&cluster) => Some(ClusterFacts { version, ..given }),
            () = stop.cancelled() => return Ok(()),
        },
        None => None,
    };
    let cloud = AwsCloud::new(tenon_aws::AwsSettings {
        cluster_name: (&arguments.cluster_name).into(),
        cluster: facts,
        interruption_queue: arguments.interruption_queue.clone(),
    });
    let seed = rand::random();
    // Under its pod's name, a restarted container takes its lease up again at once.
    let identity = arguments.pod_name.clone().unwrap_or_else(|| format!("tenon-{seed:016x}")).into();
    let settings = Settings { identity, seed, clock: Clock::System, own_pod, dry_run: arguments.dry_run, monitor };
    tenon_engine::run(cluster, Arc::new(cloud.await?), settings, stop).await;
    tracing::info!("stopped");
    Ok(())
}

/// A token that SIGTERM or SIGINT cancels.
fn stop_on_signal() -> std::io::Result<CancellationToken> {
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

/// What the flags say of the cluster, which is all but its version.
fn read_facts(cluster: &ClusterArguments) -> Result<ClusterFacts, InputError> {
    let path = &cluster.cluster_ca_file;
    let unreadable = |error| InputError::in_file(&path.display().to_string().into(), error);
    Ok(ClusterFacts {
        endpoint: cluster.cluster_endpoint.clone(),
        certificate_authority: std::fs::read(path).map_err(unreadable)?,
        service_cidr: cluster.service_cidr,
        version: String::new(),
    })
}

async fn await_version(cluster: &KubeCluster) -> String {
    loop {
        match cluster.version().await {
            Ok(version) => return version,
            Err(error) => tracing::warn!(%error, retry_in = ?VERSION_RETRY, "cannot ask the cluster for its version"),
        }
        tokio::time::sleep(VERSION_RETRY).await;
    }
}
