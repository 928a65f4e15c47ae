//! Runs a script in place of the daemon, to make calls that tenon would not.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use tenon_engine::Cluster;
use tenon_model::{Change, Pod};
use tenon_sim::SimClient;
use tokio::time::sleep;

use crate::builder::Builder;
use crate::run::Run;

/// Runs `script` from ten seconds after the start. A panic in it shows as [`tenon_sim::Rule::KeepsRunning`].
pub(crate) fn run_script<F>(cluster: &Builder, duration: &str, script: impl Fn(Arc<SimClient>) -> F) -> Run
where
    F: Future<Output = ()> + Send + 'static,
{
    Run(cluster.simulation(duration).expect("a valid scenario").run_with(0, |client, _, _| {
        let script = script(client);
        async {
            sleep(Duration::from_secs(10)).await;
            script.await;
            std::future::pending::<()>().await;
        }
    }))
}

/// Everything in the cluster.
pub(crate) async fn list_all(client: &SimClient) -> Vec<Change> {
    client.watch().take_while(|change| std::future::ready(*change != Change::Synced)).collect().await
}

pub(crate) fn pod_of(change: Change) -> Option<Arc<Pod>> {
    if let Change::Pod(pod) = change { Some(pod) } else { None }
}
