//! Changing a status, and keeping the fields in it that only another version of tenon knows.

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value, json};
use tenon_model::{Machine, MachineStatus, Provisioner, ProvisionerStatus, Version};

/// The fields that reading fills in where they are not stored. They go with every change, or might never be stored.
const FILLED_IN: [&str; 3] = ["cancellations", "costPerHour", "usage"];

/// The fields by which the entries of a status's lists differ from each other, and which do not change.
const ENTRY_KEYS: [&str; 10] =
    ["capacityType", "familyClass", "footprint", "id", "instanceType", "machine", "subnet", "type", "workload", "zone"];

/// A change of the status of a Machine or a Provisioner, as a JSON merge patch of the fields that differ.
#[derive(Debug)]
pub struct StatusPatch {
    version: Version,
    old: Value,
    new: Value,
    /// The fields that could not be read, for which `old` has defaults.
    unreadable: Vec<String>,
}

impl StatusPatch {
    /// The change from the status that `machine` was read with to `status`.
    pub fn of_machine(machine: &Machine, status: &MachineStatus) -> Self {
        Self::new(machine.meta.version, &machine.status, status)
    }

    /// The same for a Provisioner. A field that could not be read stays as it is, unless `status` has a value for it.
    pub fn of_provisioner(provisioner: &Provisioner, status: &ProvisionerStatus) -> Self {
        let unreadable = provisioner.status_errors.iter().filter_map(|error| error.field.split(['.', '[']).nth(1));
        Self {
            unreadable: unreadable.map_into().collect(),
            ..Self::new(provisioner.meta.version, &provisioner.status, status)
        }
    }

    fn new<S: Serialize>(version: Version, old: &S, new: &S) -> Self {
        Self { version, old: json!(old), new: json!(new), unreadable: Vec::new() }
    }

    /// Whether [`Self::body`] needs the status as it is stored. A merge patch replaces a list whole, so it has to
    /// repeat the unknown fields of the entries that stay. To replace an unreadable field, it has to name all that is
    /// in it.
    pub fn needs_stored_status(&self) -> bool {
        self.fields()
            .any(|name| self.is_unreadable(name) || has_entries(&self.old[name]) && has_entries(&self.new[name]))
    }

    /// The patch. Even if it changes nothing, it fails on an object whose version has changed.
    pub fn body(&self, stored_status: Option<&Value>) -> Value {
        let stored = stored_status.unwrap_or(&self.old);
        let mut body = json!({"metadata": {"resourceVersion": self.version.to_string()}});
        for name in self.fields() {
            let (stored, old, new) = (&stored[name], &self.old[name], &self.new[name]);
            let wanted = if self.is_unreadable(name) { new.clone() } else { with_unknown_fields(stored, old, new) };
            body["status"][name] = replacement(stored, wanted);
        }
        body
    }

    /// The fields to write.
    fn fields(&self) -> impl Iterator<Item = &str> {
        let is_filled_in = |name| FILLED_IN.contains(&name) && !self.is_unreadable(name) && self.old != self.new;
        let all = keys(&self.old).chain(keys(&self.new)).unique();
        all.filter(move |&name| self.old[name] != self.new[name] || is_filled_in(name))
    }

    fn is_unreadable(&self, field: &str) -> bool {
        self.unreadable.iter().any(|name| name == field)
    }
}

fn keys(value: &Value) -> impl Iterator<Item = &str> {
    value.as_object().into_iter().flat_map(Map::keys).map(String::as_str)
}

/// Whether there is a list of objects anywhere in `value`.
fn has_entries(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(Value::is_object),
        Value::Object(fields) => fields.values().any(has_entries),
        _ => false,
    }
}

/// `new`, with the fields of `stored` that were left out when it was read as `old`.
fn with_unknown_fields(stored: &Value, old: &Value, new: &Value) -> Value {
    match new {
        Value::Object(fields) => {
            let unknown = keys(stored).filter(|name| old.get(name).is_none()).map(|name| (name, stored[name].clone()));
            let known = fields.iter().map(|(name, new)| (&**name, with_unknown_fields(&stored[name], &old[name], new)));
            unknown.chain(known).collect()
        }
        Value::Array(entries) => {
            entries.iter().map(|new| with_unknown_fields(same_entry(stored, new), same_entry(old, new), new)).collect()
        }
        _ => new.clone(),
    }
}

/// The entry of `list` that is about the same thing as `entry`, or null.
fn same_entry<'a>(list: &'a Value, entry: &Value) -> &'a Value {
    let is_same = |other: &&Value| ENTRY_KEYS.iter().all(|key| entry.get(key).is_none_or(|own| *own == other[key]));
    list.as_array().into_iter().flatten().find(is_same).unwrap_or(&Value::Null)
}

/// The merge patch that turns `stored` into `wanted`.
fn replacement(stored: &Value, wanted: Value) -> Value {
    let Value::Object(fields) = wanted else { return wanted };
    let removed = keys(stored).map(|name| (name.to_owned(), Value::Null));
    let kept = fields.into_iter().map(|(name, field)| {
        let patch = replacement(&stored[&name], field);
        (name, patch)
    });
    // Of two entries with one name, the later stays.
    removed.chain(kept).collect()
}
