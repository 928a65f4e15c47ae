//! What the cluster runs.

use serde_json::{Value, json};
use tenon_model::label;

pub(crate) const PROVISIONER: &str = "general";

/// What the services' main containers request of each node. With the other pods, that fills four fifths of 8 vCPUs.
const MILLICORES_PER_NODE: u32 = 5600;

/// It allows many types, as real ones do, and leaves consolidation on. The cheapest has 8 vCPUs and 58 pod slots.
pub(crate) fn provisioner() -> Value {
    let requirement = |fact: &str, operator: &str, values: &[&str]| {
        let key = format!("{}{fact}", label::INSTANCE_PREFIX);
        json!({"key": key, "operator": operator, "values": values})
    };
    let requirements = [
        requirement("category", "In", &["c", "m", "r"]),
        requirement("generation", "Gt", &["4"]),
        requirement("cpu", "Gt", &["7"]),
    ];
    json!({
        "apiVersion": "tenon.sh/v1alpha1",
        "kind": "Provisioner",
        "metadata": {"name": PROVISIONER},
        "spec": {"requirements": requirements, "aws": {"instanceProfile": "nodes"}},
    })
}

/// A Deployment whose pods hold a host port. Each needs a node of its own, which no consolidation can then save.
pub(crate) fn ingress(nodes: u32) -> Value {
    let mut template = template("ingress", 500);
    template["spec"]["containers"][0]["ports"][0]["hostPort"] = json!(8080);
    deployment("ingress", nodes, &template)
}

/// So many Deployments of three sizes, with so many pods in all, that fit on the nodes of [`ingress`].
pub(crate) fn services(count: u32, pods: u32, nodes: u32) -> impl Iterator<Item = Value> {
    let mean = MILLICORES_PER_NODE * nodes / pods;
    (0..count).map(move |index| {
        let name = format!("service-{index}");
        let millicores = [mean, mean / 2, mean * 3 / 2][index as usize % 3];
        deployment(&name, pods / count + u32::from(index < pods % count), &template(&name, millicores))
    })
}

/// A pod that is too large for the nodes of [`ingress`], and for what another such pod leaves of its own.
pub(crate) fn lone_pod(name: &str) -> Value {
    let mut pod = template(name, 12_000);
    pod["metadata"]["name"] = json!(name);
    pod
}

fn deployment(name: &str, replicas: u32, template: &Value) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": selector(name), "template": template},
    })
}

fn selector(name: &str) -> Value {
    json!({"matchLabels": {"app.kubernetes.io/name": name}})
}

/// A pod as a Helm chart would make it, with a sidecar.
fn template(name: &str, millicores: u32) -> Value {
    let labels = json!({
        "app.kubernetes.io/name": name,
        "app.kubernetes.io/instance": format!("{name}-production"),
        "app.kubernetes.io/version": "2.14.3",
        "app.kubernetes.io/component": "server",
        "app.kubernetes.io/part-of": "shop",
        "app.kubernetes.io/managed-by": "Helm",
        "helm.sh/chart": "service-4.7.1",
    });
    let annotations = json!({
        "checksum/config": "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
        "kubectl.kubernetes.io/default-container": "main",
        "prometheus.io/scrape": "true",
        "prometheus.io/port": "9090",
        "prometheus.io/path": "/metrics",
    });
    let sidecar = json!({
        "name": "logs",
        "image": "registry.example.com/platform/log-shipper:3.1.9",
        "args": ["--input=/var/log/app", "--output=logs.platform.svc.cluster.local:24224"],
        "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}},
        "volumeMounts": [{"name": "logs", "mountPath": "/var/log/app", "readOnly": true}],
    });
    let spread = json!({
        "topologyKey": label::ZONE,
        "maxSkew": 1,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": selector(name),
    });
    // The testbed runs without the admission plugin that would add this volume.
    let api_access = json!([
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
    ]);
    let spec = json!({
        "serviceAccountName": name,
        "securityContext": {"runAsNonRoot": true, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [main_container(name, millicores), sidecar],
        "topologySpreadConstraints": [spread],
        "volumes": [
            {"name": "config", "configMap": {"name": name}},
            {"name": "logs", "emptyDir": {}},
            {"name": "kube-api-access", "projected": {"sources": api_access}},
        ],
    });
    json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec})
}

fn main_container(name: &str, millicores: u32) -> Value {
    let memory = format!("{}Mi", millicores * 3 / 2);
    let probe = |path: &str| json!({"httpGet": {"path": path, "port": "http"}, "initialDelaySeconds": 5});
    let env = json!([
        {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
        {"name": "DATABASE_PASSWORD", "valueFrom": {"secretKeyRef": {"name": name, "key": "password"}}},
        {"name": "DATABASE_URL", "value": format!("postgres://{name}.databases.svc.cluster.local:5432/shop")},
        {"name": "CACHE_URL", "value": "redis://cache.databases.svc.cluster.local:6379"},
        {"name": "OTEL_SERVICE_NAME", "value": name},
        {"name": "OTEL_EXPORTER_OTLP_ENDPOINT", "value": "http://collector.platform.svc.cluster.local:4317"},
        {"name": "LOG_LEVEL", "value": "info"},
    ]);
    json!({
        "name": "main",
        "image": format!("registry.example.com/shop/{name}:2.14.3"),
        "ports": [{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9090}],
        "env": env,
        "resources": {"requests": {"cpu": format!("{millicores}m"), "memory": memory}, "limits": {"memory": memory}},
        "livenessProbe": probe("/healthz"),
        "readinessProbe": probe("/readyz"),
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/app", "readOnly": true},
            {"name": "logs", "mountPath": "/var/log/app"},
            {"name": "kube-api-access", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true},
        ],
    })
}
