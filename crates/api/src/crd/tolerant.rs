//! Reading what another version of tenon has stored.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};
use tenon_model::provisioner::FieldError;
use tenon_model::{MachineSpec, ProvisionerStatus};

use super::definition::schema;
use crate::field::{At, parse};

/// Reads a Machine's spec, without the fields that this version does not know.
///
/// It shares types with a Provisioner's spec, where an unknown field is a user's mistake and those types refuse it.
pub(super) fn machine_spec(stored: &Value) -> Result<MachineSpec, FieldError> {
    static SCHEMA: LazyLock<Value> = LazyLock::new(|| schema::<MachineSpec>().to_value());
    parse(stored).or_else(|_| parse(known_fields(stored, &SCHEMA))).at("spec")
}

/// `value` without the fields that `schema` lacks, at any depth.
fn known_fields(value: &Value, schema: &Value) -> Value {
    match (value, &schema["properties"]) {
        (Value::Array(items), _) => items.iter().map(|item| known_fields(item, &schema["items"])).collect(),
        (Value::Object(fields), Value::Object(known)) => {
            fields.iter().filter_map(|(name, field)| Some((name, known_fields(field, known.get(name)?)))).collect()
        }
        _ => value.clone(),
    }
}

/// Reads the fields of a Provisioner's status that can be read, and returns an error for each of the others.
pub(super) fn provisioner_status(stored: &Value) -> (ProvisionerStatus, Vec<FieldError>) {
    let read = |json: &Value| parse::<Option<ProvisionerStatus>>(json).map(Option::unwrap_or_default).at("status");
    match (read(stored), stored) {
        (Ok(status), _) => (status, Vec::new()),
        (Err(_), Value::Object(fields)) => {
            let (mut readable, mut errors) = (Map::new(), Vec::new());
            for (name, field) in fields {
                match read(&json!({name: field})) {
                    Ok(_) => drop(readable.insert(name.clone(), field.clone())),
                    Err(error) => errors.push(error),
                }
            }
            (read(&readable.into()).expect("each field can be read, and none depends on another"), errors)
        }
        (Err(error), _) => (ProvisionerStatus::default(), vec![error]),
    }
}
