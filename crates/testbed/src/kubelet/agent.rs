//! One stand-in kubelet.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tenon_api::{Context, TrackedPod};
use tenon_model::{Name, Node, Shape, label};
use tokio::sync::mpsc;
use tokio::time::{Instant, interval, interval_at, sleep};

use super::{admission, registration};

/// How often a kubelet posts its node's status though nothing has changed. Whoever watches nodes hears of each.
const REPORT: Duration = Duration::from_mins(5);
const RETRY: Duration = Duration::from_millis(500);

pub(super) struct PodEvent {
    pub(super) pod: core::Pod,
    pub(super) gone: bool,
}

pub(super) struct FakeKubelet {
    client: Client,
    node: Node,
    /// The pods that it has admitted, by UID.
    admitted: HashMap<Name, Shape>,
}

impl FakeKubelet {
    pub(super) fn new(client: Client, node: Node) -> Self {
        Self { client, node, admitted: HashMap::new() }
    }

    /// Registers after `delay`, and then keeps its lease and runs its pods.
    pub(super) async fn run(
        mut self,
        delay: Duration,
        heartbeat: Duration,
        mut inbox: mpsc::UnboundedReceiver<PodEvent>,
    ) {
        sleep(delay).await;
        self.register().await;
        let mut heartbeat = interval(heartbeat);
        // The nodes of a real cluster were not all started at once, so their reports are spread evenly.
        let mut report = interval_at(Instant::now() + REPORT.mul_f64(1.0 + rand::random::<f64>()), REPORT);
        loop {
            tokio::select! {
                biased;
                _ = heartbeat.tick() => self.renew_lease().await,
                _ = report.tick() => self.post(registration::unchanged_condition()).await,
                Some(event) = inbox.recv() => self.take(event).await,
            }
        }
    }

    async fn register(&self) {
        let nodes = Api::<core::Node>::all(self.client.clone());
        let node = serde_json::from_value(registration::node(&self.node)).expect("a Node");
        let params = PostParams::default();
        persist(|| nodes.create(&params, &node)).await;
        self.post(registration::ready_condition(true)).await;
    }

    /// Merges `condition` into its node's status.
    async fn post(&self, condition: Value) {
        let nodes = Api::<core::Node>::all(self.client.clone());
        let patch = Patch::Strategic(json!({"status": {"conditions": [condition]}}));
        let params = PatchParams::default();
        persist(|| nodes.patch_status(&self.node.meta.name, &params, &patch)).await;
    }

    async fn renew_lease(&self) {
        let leases = Api::<Lease>::namespaced(self.client.clone(), "kube-node-lease");
        let (params, lease) = (PatchParams::apply("kubelet"), Patch::Apply(registration::lease(&self.node)));
        persist(|| leases.patch(&self.node.meta.name, &params, &lease)).await;
    }

    async fn take(&mut self, PodEvent { mut pod, gone }: PodEvent) {
        // tenon's model leaves out a placeholder, which a kubelet runs like any other pod.
        pod.labels_mut().remove(label::PLACEHOLDER);
        let (name, uid) = (pod.name_any(), Name::from(pod.uid().unwrap_or_default()));
        let pods = Api::<core::Pod>::namespaced(self.client.clone(), &pod.namespace().unwrap_or_default());
        if gone {
            self.admitted.remove(&uid);
        } else if pod.metadata.deletion_timestamp.is_some() {
            let this_one = Preconditions { uid: pod.uid(), resource_version: None };
            let at_once = DeleteParams::default().grace_period(0).preconditions(this_one);
            persist(|| pods.delete(&name, &at_once)).await;
            self.admitted.remove(&uid);
        } else if let Some(TrackedPod { pod: model, .. }) = TrackedPod::new(&pod, &Context::default()) {
            // The node controller can mark a new pod as not Ready from a stale view of its node, which a kubelet
            // undoes.
            let is_misreported = !model.ready && pod.status.as_ref().is_some_and(|it| it.start_time.is_some());
            if !self.admitted.contains_key(&uid) || is_misreported {
                self.admitted.remove(&uid);
                let status = self.admit(&uid, model.shape).await;
                let patch = Patch::Strategic(json!({"metadata": {"uid": uid}, "status": status}));
                let params = PatchParams::default();
                persist(|| pods.patch_status(&name, &params, &patch)).await;
            }
        } else {
            self.admitted.remove(&uid);
        }
    }

    /// Runs or fails a new pod, and returns its status.
    async fn admit(&mut self, uid: &Name, shape: Shape) -> Value {
        let mut rejection = admission::rejection(&shape, &self.node, self.admitted.values());
        if rejection.is_some() {
            // Like a real kubelet, it looks at its Node again first: labels may have come, and taints gone.
            let nodes = Api::<core::Node>::all(self.client.clone());
            if let Some(stored) = persist(|| nodes.get(&self.node.meta.name)).await {
                self.node = tenon_api::node(&stored, None).expect("a readable Node");
            }
            rejection = admission::rejection(&shape, &self.node, self.admitted.values());
        }
        if let Some(reason) = rejection {
            return json!({"phase": "Failed", "reason": reason, "message": "Pod was rejected"});
        }
        self.admitted.insert(uid.clone(), shape);
        let now = Timestamp::now().to_string();
        let holds = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": now});
        json!({"phase": "Running", "startTime": now, "conditions": [holds("ContainersReady"), holds("Ready")]})
    }
}

/// Makes a call until the API server answers it. `None` if its object has gone or been replaced meanwhile.
async fn persist<T, F: Future<Output = kube::Result<T>>>(mut call: impl FnMut() -> F) -> Option<T> {
    loop {
        match call().await {
            Ok(answer) => return Some(answer),
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => return None,
            Err(kube::Error::Api(status)) if matches!(status.code, 400 | 422) => {
                eprintln!("the API server refused a kubelet: {}", status.message);
                return None;
            }
            Err(_) => sleep(RETRY).await,
        }
    }
}
