//! A cluster whose nodes have real kubelets and run real containers. It needs root, and namespaces of its own.

mod network;
mod node;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tenon_engine::Clock;
use tenon_model::Catalog;
use tenon_sim::cloud::{Region, SimCloud};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::node::RealNode;
use crate::aws::{SimulatedAccount, node_config};
use crate::control_plane::SERVICE_ADDRESS;
use crate::scratch::Scratch;
use crate::{AwsServer, Components, ControlPlane, shell, start_unmanaged_instance};

/// Makes the nodes' images in `$FOLDER`: busybox, which sleeps unless it is given a command, and `$IMAGE` with two tags.
const MAKE_IMAGES: &str = r#"
    install -D "$(command -v busybox)" "$FOLDER/busybox/bin/busybox"
    for applet in sh sleep; do ln --symbolic busybox "$FOLDER/busybox/bin/$applet"; done
    scripts/pack-image "$FOLDER/busybox" '{"Entrypoint": ["sleep", "infinity"], "Env": ["PATH=/bin"]}' "$FOLDER/busybox.tar:1"
    for tag in 0.1.0 next; do skopeo --insecure-policy copy "oci-archive:$IMAGE" "oci:$FOLDER/tenon:$tag"; done
    tar --create --file "$FOLDER/tenon.tar" --directory "$FOLDER/tenon" ."#;

/// A real kubelet on each instance of a simulated EC2, until this is dropped.
pub struct RealNodes {
    _task: AbortOnDropHandle<()>,
    may_boot: watch::Sender<bool>,
    _scratch: Scratch,
}

impl RealNodes {
    /// Starts a control plane, a cloud that sells `catalog`, and two nodes that tenon does not manage.
    pub(crate) async fn start(catalog: Catalog, image: &Path) -> (ControlPlane, SimCloud, AwsServer, Self) {
        network::start();
        network::add_address(SERVICE_ADDRESS);
        let scratch = Scratch::new();
        let script = format!("FOLDER='{}' IMAGE='{}'{MAKE_IMAGES}", scratch.path().display(), image.display());
        let (plane, built) = tokio::join!(ControlPlane::start(Components::ForContainers), shell(&script));
        built.unwrap_or_else(|error| panic!("cannot make the images: {error}"));

        let cloud = SimCloud::new(Arc::new(catalog), Clock::System, 0);
        let aws = AwsServer::start_at(SERVICE_ADDRESS, cloud.reconnect()).await;
        let (endpoint, certificate) = plane.endpoint();
        let cluster =
            json!({"apiServerEndpoint": endpoint, "certificateAuthority": BASE64_STANDARD.encode(&certificate)});
        aws.set_up(|setup| (setup.endpoint, setup.certificate_authority) = (Some(endpoint), certificate));
        (0..2).for_each(|zone| start_unmanaged_instance(&cloud, zone, Region::SECURITY_GROUP));

        let (may_boot, booting) = watch::channel(true);
        let power = follow_instances(
            aws.account(),
            json!({"cluster": cluster}),
            plane.token().into(),
            scratch.path().into(),
            booting,
        );
        let nodes = Self { _task: AbortOnDropHandle::new(tokio::spawn(power)), may_boot, _scratch: scratch };
        (plane, cloud, aws, nodes)
    }

    /// Makes new instances wait before they boot, or lets them.
    pub fn allow_booting(&self, is_allowed: bool) {
        self.may_boot.send_replace(is_allowed);
    }
}

/// Boots each instance from its user data, or as `unmanaged` says if it has none, and stops it when it ends.
///
/// `folder` has the images, and gets the logs.
async fn follow_instances(
    account: Arc<SimulatedAccount>,
    unmanaged: Value,
    token: String,
    folder: PathBuf,
    mut may_boot: watch::Receiver<bool>,
) {
    let images = ["busybox.tar", "tenon.tar"].map(|name| folder.join(name));
    let (mut changes, mut nodes) = (account.cloud.changes(), HashMap::new());
    for number in 1.. {
        let instance = changes.next().await;
        if !instance.is_running() {
            nodes.remove(&instance.id);
            continue;
        }
        may_boot.wait_for(|&may| may).await.expect("the sender outlives this task");
        let node = match account.user_data(&instance) {
            Some(data) => {
                let spec = node_config(&data).expect("user data that nodeadm can read").expect("a NodeConfig");
                RealNode::boot(&instance, &spec, number, &token, &images[..1], &folder)
            }
            None => RealNode::boot(&instance, &unmanaged, number, &token, &images, &folder),
        };
        nodes.insert(instance.id.clone(), node);
    }
}
