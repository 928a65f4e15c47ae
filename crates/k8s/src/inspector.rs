//! What `tenon doctor` asks of the cluster.

use std::collections::BTreeMap;
use std::fmt::{self, Debug};

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview};
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ListParams, Patch, PatchParams, PostParams};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tenon_api::Stored;
use tenon_engine::ClusterError;
use tenon_model::{Key, Node, Provisioner};

use crate::KubeCluster;

/// One thing that RBAC allows or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Permission {
    /// Such as `list`.
    pub verb: String,
    /// The API group, which is empty for the core one.
    pub group: String,
    /// Such as `pods` or `pods/eviction`.
    pub resource: String,
    /// The one object that it is about.
    pub name: Option<String>,
    /// It is needed only in the daemon's own namespace.
    pub is_namespaced: bool,
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)
    }
}

/// Whether the CRDs in the cluster are this binary's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CrdState {
    /// All are.
    Current,
    /// This one is not installed.
    Missing(String),
    /// This one has another schema.
    Different(String),
}

impl KubeCluster {
    /// The name that the API server knows the caller by.
    pub async fn user(&self) -> Result<String, ClusterError> {
        let (api, params) = (self.all::<SelfSubjectReview>(), PostParams::default());
        let review = self.record_calls.run(api.create(&params, &SelfSubjectReview::default())).await?;
        Ok(review.status.and_then(|status| status.user_info?.username).unwrap_or_default())
    }

    /// Whether the caller has `permission`.
    pub async fn allows(&self, permission: &Permission) -> Result<bool, ClusterError> {
        let mut path = permission.resource.split('/').map(String::from);
        let mut review = SelfSubjectAccessReview::default();
        review.spec.resource_attributes = Some(ResourceAttributes {
            verb: Some(permission.verb.clone()),
            group: Some(permission.group.clone()),
            resource: path.next(),
            subresource: path.next(),
            name: permission.name.clone(),
            namespace: permission.is_namespaced.then(|| self.client.default_namespace().into()),
            ..ResourceAttributes::default()
        });
        let answer = self.record_calls.run(self.all().create(&PostParams::default(), &review)).await?;
        Ok(answer.status.is_some_and(|status| status.allowed))
    }

    /// Compares the installed CRDs with this binary's.
    pub async fn crd_state(&self) -> Result<CrdState, ClusterError> {
        for wanted in tenon_api::definitions() {
            let name = wanted.name_any();
            match self.record_calls.run(self.all::<CustomResourceDefinition>().get_opt(&name)).await? {
                None => return Ok(CrdState::Missing(name)),
                Some(found) if !is_same(&json!(found.spec.versions), &json!(wanted.spec.versions)) => {
                    return Ok(CrdState::Different(name));
                }
                Some(_) => {}
            }
        }
        Ok(CrdState::Current)
    }

    /// The Provisioners.
    pub async fn provisioners(&self) -> Result<Vec<Provisioner>, ClusterError> {
        Ok(self.list::<Stored<Provisioner>>(&ListParams::default()).await?.iter().map(Provisioner::from).collect())
    }

    /// The nodes that the label `selector` matches, and that can be read.
    pub async fn nodes(&self, selector: &str) -> Result<Vec<Node>, ClusterError> {
        let nodes = self.list::<core::Node>(&ListParams::default().labels(selector)).await?;
        Ok(nodes.iter().filter_map(|node| tenon_api::node(node, None).ok()).collect())
    }

    /// Keeps the scheduler off the node called `name`.
    pub async fn cordon(&self, name: &str) -> Result<(), ClusterError> {
        let patch = Patch::Merge(json!({"spec": {"unschedulable": true}}));
        self.record_calls.run(self.all::<core::Node>().patch(name, &PatchParams::default(), &patch)).await.map(drop)
    }

    /// The environment of the VPC CNI, if the cluster has it.
    pub async fn vpc_cni_settings(&self) -> Result<Option<BTreeMap<String, String>>, ClusterError> {
        let found = self.list::<DaemonSet>(&ListParams::default().fields("metadata.name=aws-node")).await?;
        let Some(pod) = found.into_iter().find_map(|it| it.spec?.template.spec) else { return Ok(None) };
        let variables = pod.containers.into_iter().filter_map(|container| container.env).flatten();
        Ok(Some(variables.filter_map(|variable| Some((variable.name, variable.value?))).collect()))
    }

    /// The Deployments of Cluster Autoscaler that have replicas.
    pub async fn cluster_autoscalers(&self) -> Result<Vec<Key>, ClusterError> {
        let is_running_it = |deployment: &&Deployment| {
            let spec = deployment.spec.as_ref().filter(|spec| spec.replicas != Some(0));
            let containers = spec.iter().flat_map(|spec| &spec.template.spec).flat_map(|pod| &pod.containers);
            containers.filter_map(|container| container.image.as_ref()).any(|it| it.contains("cluster-autoscaler"))
        };
        let all = self.list::<Deployment>(&ListParams::default()).await?;
        Ok(all.iter().filter(is_running_it).map(|it| tenon_api::key(&it.metadata)).collect())
    }

    /// The `mapRoles` of the ConfigMap `aws-auth`, which lets nodes in where access entries do not.
    pub async fn aws_auth_roles(&self) -> Result<String, ClusterError> {
        let api = Api::<core::ConfigMap>::namespaced(self.client.clone(), "kube-system");
        let map = self.record_calls.run(api.get_opt("aws-auth")).await?;
        Ok(map.and_then(|map| map.data?.remove("mapRoles")).unwrap_or_default())
    }

    async fn list<K>(&self, params: &ListParams) -> Result<Vec<K>, ClusterError>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
    {
        let mut all = Vec::new();
        self.record_calls.list_pages(&self.all(), params, |object| all.push(object)).await?;
        Ok(all)
    }
}

/// Equality, but that the API server writes 0.0 as 0.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Value::Object(fields), Value::Object(others)) => {
            fields.len() == others.len() && fields.iter().all(|(key, field)| is_same(field, &b[key]))
        }
        _ => a == b,
    }
}
