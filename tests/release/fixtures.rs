//! The record of version 0.1.0, and ways to compare this version with it.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tenon_testbed::{ControlPlane, eventually};

pub(crate) const TENON: &str = env!("CARGO_BIN_EXE_tenon");
pub(crate) const CRDS: &str = include_str!("0.1.0/crds.yaml");
const STORED_AT: &str = "2026-07-01T07:00:00Z";

/// The stored Provisioners and Machines, as if they had just been written.
pub(crate) fn stored_objects() -> Vec<Value> {
    objects_as_of_now(include_str!("0.1.0/stored.yaml"))
}

/// The items of a List, with every time moved so that 07:00 on the fixtures' day is now.
pub(crate) fn objects_as_of_now(list: &str) -> Vec<Value> {
    let mut list: Value = serde_saphyr::from_str(list).unwrap();
    let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
    move_times(&mut list, now.duration_since(STORED_AT.parse().unwrap()));
    serde_json::from_value(list["items"].take()).unwrap()
}

fn move_times(value: &mut Value, by: SignedDuration) {
    match value {
        Value::String(text) if let Ok(time) = text.parse::<Timestamp>() => *text = (time + by).to_string(),
        Value::Array(items) => items.iter_mut().for_each(|item| move_times(item, by)),
        Value::Object(fields) => fields.values_mut().for_each(|field| move_times(field, by)),
        _ => {}
    }
}

pub(crate) fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// Installs the CRDs of version 0.1.0, and waits until they are served.
pub(crate) async fn install_released_crds(plane: &ControlPlane) {
    plane.apply(CRDS).await;
    eventually("the CRDs are served", async || plane.try_kubectl(&["get", "provisioners,machines"], "").await.is_ok())
        .await;
}

/// Stores `objects` with their statuses.
pub(crate) async fn store(plane: &ControlPlane, objects: &[Value]) {
    let list = |items: Vec<&Value>| json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    plane.apply(&list(objects.iter().collect())).await;
    let with_subresource = objects.iter().filter(|it| it["kind"] != "Machine" && it.get("status").is_some());
    let apply = ["apply", "--server-side", "--subresource=status", "--filename=-"];
    plane.try_kubectl(&apply, &list(with_subresource.collect())).await.unwrap();
}

/// The path of every key in `value`, such as `.nodes[].zone`.
pub(crate) fn key_paths(value: &Value) -> BTreeSet<String> {
    let below = |step: String, inner| key_paths(inner).into_iter().map(move |path| format!("{step}{path}"));
    match value {
        Value::Array(items) => items.iter().flat_map(|item| below("[]".into(), item)).collect(),
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, field)| below(format!(".{key}"), field).chain([format!(".{key}")])).collect()
        }
        _ => BTreeSet::new(),
    }
}

/// Fails with the list of what was `released` and is not among the `present`.
#[track_caller]
pub(crate) fn assert_none_removed(
    released: impl IntoIterator<Item = impl ToString>,
    present: impl IntoIterator<Item = impl ToString>,
) {
    let released: BTreeSet<_> = released.into_iter().map(|it| it.to_string()).collect();
    let present: BTreeSet<_> = present.into_iter().map(|it| it.to_string()).collect();
    assert!(!released.is_empty());
    assert!(released.is_subset(&present), "version 0.1.0 had these: {:#?}", &released - &present);
}
