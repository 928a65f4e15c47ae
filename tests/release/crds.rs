//! The CRDs' names, fields, keywords and columns.

use serde_json::{Value, json};

use crate::fixtures::{CRDS, assert_none_removed};

fn released() -> Vec<Value> {
    serde_saphyr::from_multiple(CRDS).unwrap()
}

fn current() -> Vec<Value> {
    tenon_api::definitions().iter().map(|definition| json!(definition)).collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn versions(definitions: &[Value]) -> impl Iterator<Item = (String, &Value)> {
    definitions.iter().map(|definition| &definition["spec"]).flat_map(|spec| {
        let name = |version: &Value| format!("{}/{} {}", spec["group"], version["name"], spec["names"]["kind"]);
        items(&spec["versions"]).map(move |version| (name(version).replace('"', ""), version))
    })
}

/// The schema of every field, item and map value of `definitions`, each with its path.
fn schemas(definitions: &[Value]) -> Vec<(String, &Value)> {
    fn within<'a>(path: &str, schema: &'a Value) -> Vec<(String, &'a Value)> {
        let fields = schema["properties"].as_object().into_iter().flatten();
        let elements = [("items", "[]"), ("additionalProperties", ".*")].into_iter();
        let inner = (fields.map(|(name, field)| (format!("{path}.{name}"), field)))
            .chain(elements.filter_map(|(keyword, step)| Some((format!("{path}{step}"), schema.get(keyword)?))));
        inner.flat_map(|(path, schema)| within(&path, schema)).chain([(path.into(), schema)]).collect()
    }
    versions(definitions).flat_map(|(name, version)| within(&name, &version["schema"]["openAPIV3Schema"])).collect()
}

/// What `describe` says of the schemas of `definitions`, each line with its path.
fn facts(definitions: &[Value], describe: fn(&Value) -> Vec<&Value>) -> Vec<String> {
    let of_one = |(path, schema): (String, _)| describe(schema).into_iter().map(move |fact| format!("{path}: {fact}"));
    schemas(definitions).into_iter().flat_map(of_one).collect()
}

#[test]
fn every_released_field_has_its_type_and_its_keywords() {
    let describe: fn(&Value) -> Vec<&Value> = |schema| items(&schema["enum"]).chain([&schema["type"]]).collect();
    assert_none_removed(facts(&released(), describe), facts(&current(), describe));
}

#[test]
fn no_released_object_has_a_new_required_field() {
    let (released, current) = (released(), current());
    let old_schemas = schemas(&released);
    for (path, schema) in schemas(&current) {
        if let Some((_, old)) = old_schemas.iter().find(|(old_path, _)| *old_path == path) {
            let is_new = |field: &&Value| items(&old["required"]).all(|old_field| old_field != *field);
            assert_eq!(items(&schema["required"]).find(is_new), None, "{path}");
        }
    }
}

/// A rollback keeps the newer CRDs, and the released daemon launches nothing for a spec with a field that it does not
/// know. Nobody could remove a field that the API server fills in.
#[test]
fn the_api_server_adds_no_new_field_to_a_released_object() {
    let (released, current) = (released(), current());
    let old_schemas = schemas(&released);
    let is_released = |path: &str| old_schemas.iter().any(|(old_path, _)| old_path == path);
    for (path, schema) in schemas(&current).into_iter().filter(|(path, _)| is_released(path)) {
        let fields = schema["properties"].as_object().into_iter().flatten();
        for (name, field) in fields.filter(|(name, _)| !is_released(&format!("{path}.{name}"))) {
            assert_eq!((field.get("default"), schema["default"].get(name)), (None, None), "{path}.{name}");
        }
    }
}

#[test]
fn kubectl_has_every_released_name_and_column() {
    fn names(definitions: &[Value]) -> Vec<String> {
        let kinds = definitions.iter().map(|it| format!("{} {}", it["metadata"]["name"], it["spec"]["scope"]));
        let columns = versions(definitions).flat_map(|(name, version)| {
            items(&version["additionalPrinterColumns"]).map(move |column| format!("{name} {}", column["name"]))
        });
        kinds.chain(columns).collect()
    }
    assert_none_removed(names(&released()), names(&current()));
}

/// Kubernetes 1.30 runs the spec's rules on a write of the status, so a rule that a stored Provisioner breaks would
/// stop the daemon from writing that. The API server of the tests does not.
#[test]
fn every_newer_cel_rule_lets_an_unchanged_value_pass() {
    let unconditional: fn(&Value) -> Vec<&Value> = |schema| {
        let rules = items(&schema["x-kubernetes-validations"]);
        rules.filter(|rule| rule["optionalOldSelf"] != true).map(|rule| &rule["rule"]).collect()
    };
    let released = facts(&released(), unconditional);
    for rule in facts(&current(), unconditional) {
        assert!(released.contains(&rule), "put this rule on the list, and not on its items: {rule}");
    }
}
