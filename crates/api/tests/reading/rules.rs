//! Where a pod may run, and beside whom.

use tenon_model::{Obstacle, PodSpec, Taint};

use crate::{read, shape, workload};

fn node_terms(terms: &str) -> String {
    format!(
        "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: {terms}}}}}}}"
    )
}

fn away_from(term: &str) -> String {
    format!(
        "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{topologyKey: k, {term}}}]}}}}"
    )
}

#[test]
fn the_node_selector_joins_every_term_and_an_empty_term_matches_nothing() {
    let terms = "[{}, {matchExpressions: [{key: a, operator: Exists}]},
                  {matchFields: [{key: metadata.name, operator: In, values: [one]}]}]";
    let pod = shape(&format!("nodeSelector: {{disk: ssd}}, {}", node_terms(terms)), &[]);
    assert_eq!(pod.node_selector.to_string(), "disk=ssd, a Exists or disk=ssd, metadata.name=one");
    assert_eq!(shape(&node_terms("[{}]"), &[]).node_selector.0, []);
}

#[test]
fn on_the_hosts_network_every_port_is_the_hosts_and_of_init_containers_only_sidecars_hold_any() {
    let containers = "containers: [{ports: [{containerPort: 53, protocol: UDP}, {containerPort: 80, hostPort: 80}]}],
        initContainers: [{ports: [{containerPort: 1, hostPort: 1}]}, {restartPolicy: Always, ports: [{containerPort: 2}]}]";
    let ports = |network| {
        let pod = shape(&format!("hostNetwork: {network}, {containers}"), &[]);
        Vec::from_iter(pod.host_ports.iter().map(|held| format!("{}/{}", held.port, held.protocol)))
    };
    assert_eq!(ports(false), ["80/TCP"]);
    assert_eq!(ports(true), ["53/UDP", "80/TCP", "2/TCP"]);
}

#[test]
fn a_templates_hash_keeps_its_spread_from_counting_another_deployments_pods() {
    let spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: k, whenUnsatisfiable: DoNotSchedule,
                  labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [pod-template-hash, absent]}]";
    let web = workload("Deployment", "", spread);
    let both = read(&[&web, &web.replace("name: web", "name: web-next")]).workloads;
    let selector = &both[0].shape.spreads[0].selector;
    assert_eq!([&both[0], &both[1]].map(|other| selector.matches(&other.shape)), [true, false]);
}

#[test]
fn mismatched_keys_select_the_pods_whose_value_differs() {
    let pod = shape(&away_from("labelSelector: {}, mismatchLabelKeys: [app]"), &[]);
    assert_eq!(pod.anti_affinity[0].selector.labels.as_ref().unwrap().to_string(), "app NotIn [web]");
}

#[test]
fn a_term_is_about_its_own_namespace_unless_it_names_or_selects_others() {
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: bank, labels: {guarded: 'yes'}}}";
    let teller = workload("Deployment", "", "").replace("name: web", "name: teller, namespace: bank");
    let teller = read(&[&teller, namespace]).workloads.remove(0).shape;
    let reach = |fields: &str| {
        let pod = shape(&away_from(&format!("labelSelector: {{}}, {fields}")), &[]);
        [&pod, &teller].map(|other| pod.anti_affinity[0].selector.matches(other as &PodSpec))
    };
    assert_eq!(reach(""), [true, false]);
    assert_eq!(reach("namespaces: [bank]"), [false, true]);
    assert_eq!(reach("namespaceSelector: {}"), [true, true]);
    assert_eq!(reach("namespaceSelector: {matchLabels: {guarded: 'yes'}}"), [false, true]);
    assert_eq!(reach("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}}"), [true, false]);
}

#[test]
fn a_daemon_tolerates_a_cordon_and_a_missing_network_only_if_it_uses_the_hosts() {
    let tolerates =
        |pod, key| read(&[&workload("DaemonSet", "", pod)]).daemons[0].tolerates(&[Taint::no_schedule(key)]);
    assert!(tolerates("", "node.kubernetes.io/unschedulable"));
    assert!(!tolerates("", "node.kubernetes.io/network-unavailable"));
    assert!(tolerates("hostNetwork: true", "node.kubernetes.io/network-unavailable"));
}

#[test]
fn what_is_not_modelled_is_named() {
    let obstacle = shape("resourceClaims: [{name: gpu, resourceClaimName: gpu}]", &[]).obstacle.clone();
    assert!(matches!(obstacle, Some(Obstacle::Unmodelled(what)) if what.contains("resourceClaims")));
}
