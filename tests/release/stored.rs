//! Stored Provisioners and Machines are read whole.

use std::num::NonZeroU32;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tenon_api::Stored;
use tenon_model::{Machine, Provisioner};
use tenon_testbed::{Components, ControlPlane};

use crate::fixtures::{CRDS, assert_none_removed, install_released_crds, key_paths, name, store, stored_objects};

fn of_kind<K: DeserializeOwned>(kind: &str) -> Vec<(Value, K)> {
    let objects = stored_objects().into_iter().filter(|object| object["kind"] == kind);
    objects.map(|object| (object.clone(), serde_json::from_value(object).unwrap())).collect()
}

/// `written` without the fields that `stored` lacks, which a later version may add.
fn restricted_to(written: &Value, stored: &Value) -> Value {
    match (written, stored) {
        (Value::Object(fields), Value::Object(known)) => {
            fields.iter().filter_map(|(key, field)| Some((key, restricted_to(field, known.get(key)?)))).collect()
        }
        (Value::Array(items), _) => (0..).zip(items).map(|(index, item)| restricted_to(item, &stored[index])).collect(),
        _ => written.clone(),
    }
}

/// The paths of the fields below `schema`, as [`key_paths`] writes them.
fn field_paths(path: &str, schema: &Value) -> Vec<String> {
    if let Some(item) = schema.get("items") {
        return field_paths(&format!("{path}[]"), item);
    }
    let fields = schema["properties"].as_object().into_iter().flatten();
    let paths = fields.map(|(name, field)| (format!("{path}.{name}"), field));
    paths.flat_map(|(path, field)| field_paths(&path, field).into_iter().chain([path])).collect()
}

#[test]
fn the_fixtures_have_every_released_field_and_phase() {
    let objects = stored_objects();
    for definition in serde_saphyr::from_multiple::<Value>(CRDS).unwrap() {
        let schema = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let of_this_kind = || objects.iter().filter(|object| object["kind"] == definition["spec"]["names"]["kind"]);
        // A term has an ID or tags, and the two lists of terms and of taints have the same types.
        let alike = |path: String| path.replace("securityGroups[]", "subnets[]").replace("startupTaints", "taints");
        assert_none_removed(
            field_paths("", schema).into_iter().map(alike),
            of_this_kind().flat_map(key_paths).map(alike),
        );
        if let Some(phases) = schema["properties"]["status"]["properties"]["phase"]["enum"].as_array() {
            assert_none_removed(phases, of_this_kind().map(|machine| &machine["status"]["phase"]));
        }
    }
}

#[test]
fn a_stored_provisioner_is_written_back_as_it_was() {
    for (json, stored) in of_kind::<Stored<Provisioner>>("Provisioner") {
        let provisioner = Provisioner::from(&stored);
        assert_eq!((provisioner.spec.as_ref().err(), &provisioner.status_errors[..]), (None, &[][..]));
        assert_eq!(restricted_to(&json!(Stored::from(&provisioner)), &json), json);
    }
}

#[test]
fn a_stored_machine_is_written_back_as_it_was() {
    for (json, stored) in of_kind::<Stored<Machine>>("Machine") {
        let machine = Machine::try_from(&stored).unwrap();
        assert_eq!(restricted_to(&json!(Stored::from(&machine)), &json), json);
    }
}

#[test]
fn only_a_running_machine_with_a_message_has_had_a_disruption_cancelled() {
    for (json, mut stored) in of_kind::<Stored<Machine>>("Machine") {
        let cancellations = |stored: &_| Machine::try_from(stored).unwrap().status.cancellations.map(NonZeroU32::get);
        assert_eq!(cancellations(&stored), (name(&json) == "general-cancelled").then_some(1), "{}", name(&json));
        stored.status["cancellations"] = json!(3);
        assert_eq!(cancellations(&stored), Some(3));
    }
}

#[tokio::test]
async fn what_the_released_crds_stored_is_whole_and_valid_under_the_current_ones() {
    let plane = ControlPlane::start(Components::ApiServer).await;
    install_released_crds(&plane).await;
    let objects = stored_objects();
    store(&plane, &objects).await;

    plane.shell("kubectl apply --server-side --force-conflicts --filename deploy/crds").await.unwrap();
    store(&plane, &objects).await;
    let machines = plane.list::<Stored<Machine>>().await.into_iter().map(|machine| json!(machine));
    let provisioners = plane.list::<Stored<Provisioner>>().await.into_iter().map(|provisioner| json!(provisioner));
    assert_none_removed(
        objects.iter().flat_map(named_key_paths),
        machines.chain(provisioners).flat_map(|object| named_key_paths(&object)),
    );
}

fn named_key_paths(object: &Value) -> Vec<String> {
    key_paths(object).into_iter().map(|path| format!("{} {path}", name(object))).collect()
}
