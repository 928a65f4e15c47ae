//! Rules for limits, resources, prices and the kubelet's settings.

use serde_json::{Value, json};

use super::labels::is_key;
use super::schema::{FieldKeywords, cel};
use crate::validation::{EVICTION_SIGNALS, RESERVABLE};

const QUANTITY: &str = r"\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?";
const UP_TO_100_PERCENT: &str = r"\+?0*(100(\.0*)?|[0-9]{1,2}(\.[0-9]*)?|\.[0-9]+)%";
/// Such as `1.5` or `1500m`. Finer fractions are left to the daemon, since rounding to thousandths can make them whole.
const FRACTION: &str = "^[+0-9]*([.][0-9]{0,2}[1-9]0*|[1-9][0-9]{0,2}m)$";
/// The API server's formats allow an IPv4 address to have leading zeros, and the daemon does not.
const NO_LEADING_ZEROS: &str = r"^([0-9A-Fa-f:]*:)?([0-9A-Fa-f]*|(0|[1-9][0-9]*)(\.(0|[1-9][0-9]*)){3})$";
/// The highest [`tenon_model::Price`], in dollars an hour.
const MAX_PRICE: u32 = 9000;

pub(super) fn rules() -> Vec<FieldKeywords> {
    [amounts(), kubelet()].concat()
}

fn not_negative() -> Value {
    json!({"minimum": 0})
}

fn amounts() -> Vec<FieldKeywords> {
    let is_extended = format!(r"k.matches(r'^hugepages-{QUANTITY}$') || k.contains('/') && {}", is_key("k"));
    let limit_names = cel(
        format!("self.all(k, k in ['nodes', 'cpu', 'memory'] || {is_extended})"),
        "a limit must be on nodes, cpu, memory, or a resource such as nvidia.com/gpu",
    );
    let resource_names = cel(
        format!("self.all(k, {is_extended})"),
        "a resource must be huge pages such as hugepages-2Mi, or have a domain, as example.com/device has",
    );
    // The API server can bound the length of `self['nodes']`, and not of `self.nodes`.
    let whole_nodes = cel(
        format!("!has(self.nodes) || type(self.nodes) == int || !self['nodes'].matches('{FRACTION}')"),
        "nodes must be a whole number",
    );
    let price = json!({"minimum": 0, "maximum": MAX_PRICE});
    vec![
        ("weight", json!({"minimum": i32::MIN, "maximum": i32::MAX})),
        ("limits", json!({"maxProperties": 100})),
        ("limits", limit_names),
        ("limits", whole_nodes),
        ("limits.*", not_negative()),
        ("resources", json!({"maxProperties": 100})),
        ("resources", resource_names),
        ("resources.*", not_negative()),
        ("spareRoom.[].requests.*", not_negative()),
        ("pricing.nodeFee", price.clone()),
        ("disruption.minSavingPerPod", price),
    ]
}

fn kubelet() -> Vec<FieldKeywords> {
    let keys_among = |known: &[&str]| {
        let mut keywords =
            cel(format!("self.all(k, k in {})", json!(known)), format!("a key must be one of {}", known.join(", ")));
        keywords["maxProperties"] = 10.into();
        keywords
    };
    let address = json!({"anyOf": [{"format": "ipv4"}, {"format": "ipv6"}], "pattern": NO_LEADING_ZEROS});
    vec![
        ("kubelet.kubeReserved", keys_among(&RESERVABLE)),
        ("kubelet.kubeReserved.*", not_negative()),
        ("kubelet.systemReserved", keys_among(&RESERVABLE)),
        ("kubelet.systemReserved.*", not_negative()),
        ("kubelet.evictionHard", keys_among(&EVICTION_SIGNALS)),
        ("kubelet.evictionHard.*", json!({"minimum": 0, "pattern": format!("^({QUANTITY}|{UP_TO_100_PERCENT})$")})),
        ("kubelet.evictionSoft", keys_among(&EVICTION_SIGNALS)),
        ("kubelet.clusterDNS.[]", address),
    ]
}
