//! The real scheduler, asked about one pod at a time. Stands in for the controllers.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, PostParams};
use kube::{Api, Client};
use serde_json::{Value, json};
use tenon_model::{Host, Name, Quantity, Resource};
use tenon_testbed::PATIENCE;

use super::generate::{EBS, NAMESPACES};

/// Each node has a resource of its own, and a pod is steered by asking for it. A selector would not do: it changes
/// which nodes form the domains of a spread.
pub(super) const STEERING: &str = "steering.example.com/";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

/// The node that the scheduler chose, or its reasons for choosing none.
pub(super) type SchedulingResult = Result<String, String>;

pub(super) struct RealScheduler {
    client: Client,
    /// Numbers the pods.
    serial: Cell<u32>,
}

impl RealScheduler {
    pub(super) fn new(client: Client) -> Self {
        Self { client, serial: Cell::new(0) }
    }

    /// Creates an object, and returns it as the API server has completed it.
    pub(super) async fn create(&self, object: &Value) -> Value {
        let created =
            self.api(object).create(&PostParams::default(), &serde_json::from_value(object.clone()).unwrap()).await;
        json!(created.unwrap_or_else(|error| panic!("cannot create {object}: {error}")))
    }

    /// Creates a Ready node and its CSINode, and returns both.
    pub(super) async fn add_node(&self, mut node: Value, ebs_slots: i64) -> [Value; 2] {
        let name = text(&node["metadata"]["name"]);
        let driver = json!({"name": EBS, "nodeID": name, "allocatable": {"count": ebs_slots}});
        let csi = json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": name}, "spec": {"drivers": [driver]}});
        node["status"]["allocatable"][format!("{STEERING}{name}")] = "1000".into();
        node["status"]["capacity"] = node["status"]["allocatable"].clone();
        node["status"]["conditions"] = json!([{"type": "Ready", "status": "True"}]);
        [self.create(&csi).await, self.create(&node).await]
    }

    /// Creates the node that `host` describes.
    pub(super) async fn add_host(&self, host: &Host) {
        let slots = host.allocatable.get(&Resource::VolumeAttachments);
        let allocatable: BTreeMap<Name, Quantity> =
            host.allocatable.clone().with(&Resource::VolumeAttachments, 0).into();
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": host.name, "labels": host.labels},
                          "spec": {"taints": host.taints}, "status": {"allocatable": allocatable}});
        self.add_node(node, slots).await;
    }

    /// A pod as the controller of `workload` would make it.
    fn pod_of(&self, workload: &Value) -> Value {
        let (owner, template) = (text(&workload["metadata"]["name"]), &workload["spec"]["template"]);
        let mut pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]});
        let metadata = &mut pod["metadata"];
        metadata["name"] = format!("{owner}-{}", self.next_serial()).into();
        metadata["namespace"] = workload["metadata"]["namespace"].clone();
        let (mut kind, mut name) = (text(&workload["kind"]), owner.clone());
        if kind == "Deployment" {
            let hash = owner.replace('-', "x");
            (kind, name) = ("ReplicaSet".into(), format!("{owner}-{hash}"));
            metadata["labels"]["pod-template-hash"] = hash.into();
        }
        metadata["ownerReferences"] =
            json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": "0", "controller": true}]);
        pod
    }

    /// Puts a pod of `workload` on `node` without asking the scheduler.
    pub(super) async fn run(&self, workload: &Value, node: &str, terminating: bool) -> Value {
        let mut pod = self.pod_of(workload);
        pod["spec"]["nodeName"] = node.into();
        let pod = self.create(&pod).await;
        if terminating {
            self.delete(&pod, 3600).await;
            return self.get(&pod).await;
        }
        pod
    }

    /// Asks for a place for one more pod of `workload`, on `node` if one is given. A refused pod is removed.
    ///
    /// Also returns the pod as admission left it.
    pub(super) async fn submit(&self, workload: &Value, node: Option<&str>) -> (SchedulingResult, Value) {
        let mut pod = self.pod_of(workload);
        if let Some(node) = node {
            pod["spec"]["containers"][0]["resources"]["limits"][format!("{STEERING}{node}")] = "1".into();
        }
        let mut claim = workload["spec"]["volumeClaimTemplates"].get(0).cloned();
        if let Some(claim) = &mut claim {
            let (name, namespace) = (&pod["metadata"]["name"], &pod["metadata"]["namespace"]);
            *claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name, "namespace": namespace}, "spec": claim["spec"]});
            self.create(claim).await;
            pod["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
        }
        let pod = self.create(&pod).await;
        let result = self.await_result(&pod, claim.as_ref(), false).await;
        if result.is_err() {
            self.delete(&pod, 0).await;
        }
        (result, pod)
    }

    /// Waits until the scheduler knows every node and pod so far, by having it place a last pod on a last node.
    /// That node has no labels, so it is in no topology domain, and no room for a second pod.
    pub(super) async fn catch_up(&self) {
        let name = format!("last-{}", self.next_serial());
        let own = format!("{STEERING}{name}");
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": {"capacity": {"pods": "1", &own: "1"}}});
        self.create(&node).await;
        let container = json!({"name": "main", "image": "app", "resources": {"limits": {own: "1"}}});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default"}, "spec": {"containers": [container]}});
        self.await_result(&self.create(&pod).await, None, true).await.expect("patience takes no refusal");
    }

    /// Removes every pod and node.
    pub(super) async fn clear(&self) {
        let pods = NAMESPACES
            .into_iter()
            .chain(["default"])
            .map(|namespace| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace}}));
        for kind in pods.chain([json!({"apiVersion": "v1", "kind": "Node"})]) {
            self.api(&kind)
                .delete_collection(&DeleteParams::default().grace_period(0), &ListParams::default())
                .await
                .unwrap();
        }
    }

    fn next_serial(&self) -> u32 {
        self.serial.replace(self.serial.get() + 1)
    }

    async fn await_result(&self, pod: &Value, claim: Option<&Value>, patient: bool) -> SchedulingResult {
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            tokio::time::sleep(Duration::from_millis(3) + start.elapsed() / 4).await;
            let pod = self.get(pod).await;
            if let Some(node) = pod["spec"]["nodeName"].as_str() {
                return Ok(node.into());
            }
            let refusal = &pod["status"]["conditions"][0];
            // The scheduler may hear of a pod before it hears of the claim that was made for it.
            let is_early = claim.is_some() && text(&refusal["message"]).contains("not found");
            if refusal["reason"] == "Unschedulable" && !patient && !is_early {
                return Err(text(&refusal["message"]));
            }
            // The scheduler names its choice on the claim, and holds the pod's room while it waits for a volume.
            if let Some(claim) = claim
                && let Some(node) = self.get(claim).await["metadata"]["annotations"][SELECTED_NODE].as_str()
            {
                return Ok(node.into());
            }
        }
        panic!("the scheduler does not answer about {pod}");
    }

    async fn get(&self, object: &Value) -> Value {
        json!(self.api(object).get(&text(&object["metadata"]["name"])).await.unwrap())
    }

    async fn delete(&self, object: &Value, grace_seconds: u32) {
        let parameters = DeleteParams::default().grace_period(grace_seconds);
        self.api(object).delete(&text(&object["metadata"]["name"]), &parameters).await.unwrap();
    }

    fn api(&self, object: &Value) -> Api<DynamicObject> {
        let api_version = text(&object["apiVersion"]);
        let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &text(&object["kind"])));
        match object["metadata"]["namespace"].as_str() {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &resource),
            None => Api::all_with(self.client.clone(), &resource),
        }
    }
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
