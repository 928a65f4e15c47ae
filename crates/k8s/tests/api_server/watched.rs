//! A cluster, and the snapshot that its watch builds.

use futures::StreamExt;
use futures::stream::BoxStream;
use jiff::Timestamp;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use tenon_engine::Cluster;
use tenon_k8s::KubeCluster;
use tenon_model::{Change, Snapshot};
use tenon_testbed::{Components, ControlPlane, PATIENCE};

pub(crate) struct WatchedCluster {
    pub(crate) cluster: KubeCluster,
    pub(crate) snapshot: Snapshot,
    changes: BoxStream<'static, Change>,
    pub(crate) plane: ControlPlane,
}

impl WatchedCluster {
    /// A synced view of a new cluster that holds `manifests`.
    pub(crate) async fn of(manifests: &str) -> Self {
        let plane = ControlPlane::start(Components::ApiServer).await;
        let kubeconfig = Kubeconfig::read_from(plane.install_service_account().await).expect("a kubeconfig");
        plane.apply(manifests).await;
        let mut config =
            Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.expect("valid");
        config.default_namespace = "tenon".into();
        config.proxy_url = None;
        let cluster = KubeCluster::new(config).expect("a client");
        let mut view = Self { changes: cluster.watch(), cluster, snapshot: Snapshot::default(), plane };
        view.until("it is synced", |snapshot| snapshot.is_synced()).await;
        view
    }

    /// Takes in changes until `holds`.
    pub(crate) async fn until(&mut self, what: &str, holds: impl Fn(&Snapshot) -> bool) {
        while !holds(&self.snapshot) {
            let change = tokio::time::timeout(PATIENCE, self.changes.next()).await.ok().flatten();
            self.snapshot.apply(change.unwrap_or_else(|| panic!("timed out waiting until {what}")), Timestamp::now());
        }
    }
}
