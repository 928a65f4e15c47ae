//! Reading an object by taking its fields away, so that none can be lost in silence.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tenon_model::ProvisionerSpec;
use tenon_model::provisioner::FieldError;

use crate::field::{self, At};
use crate::validation::check_spec;
use crate::{Document, InputError, Origin};

/// How the annotations start that kubectl and Karpenter keep their own books in.
const BOOKKEEPING: [&str; 3] = ["kubectl.kubernetes.io/", "karpenter.sh/", "karpenter.k8s.aws/"];

/// What the user has to hear about an import.
#[derive(Default)]
pub(super) struct ImportNotes(RefCell<Vec<InputError>>);

impl ImportNotes {
    pub(super) fn add(&self, note: InputError) {
        self.0.borrow_mut().push(note);
    }

    pub(super) fn len(&self) -> usize {
        self.0.borrow().len()
    }

    /// Forgets all but the first `len`.
    pub(super) fn truncate(&self, len: usize) {
        self.0.borrow_mut().truncate(len);
    }

    pub(super) fn into_lines(self) -> impl Iterator<Item = String> {
        self.0.into_inner().into_iter().map(|note| note.to_string())
    }
}

/// One mapping of an object. The fields that are still in it when it is dropped are noted as not carried over.
pub(super) struct Fields<'a> {
    origin: Origin,
    path: String,
    left: Map<String, Value>,
    /// The names that were looked for, one of which a misspelt field was meant to be.
    asked: Vec<&'static str>,
    notes: &'a ImportNotes,
}

impl<'a> Fields<'a> {
    /// The top of an object, less its identity.
    pub(super) fn of(document: &Document, notes: &'a ImportNotes) -> Result<Self, InputError> {
        let mut left: Map<_, _> = document.parse()?;
        left.values_mut().for_each(field::drop_nulls);
        let mut top = Self { origin: document.origin.clone(), path: String::new(), left, asked: Vec::new(), notes };
        top.skip(&["apiVersion", "kind"]);
        let mut metadata = top.child("metadata")?;
        for list in ["labels", "annotations"] {
            let own = metadata.take::<BTreeMap<String, Value>>(list)?.unwrap_or_default().into_keys();
            for key in own.filter(|key| !BOOKKEEPING.iter().any(|start| key.starts_with(start))) {
                metadata.lose(format_args!("{list}.{key}"), "it describes the object itself, not its nodes");
            }
        }
        metadata.left.clear();
        Ok(top)
    }

    /// Takes the field `name`.
    pub(super) fn take<T: DeserializeOwned>(&mut self, name: &'static str) -> Result<Option<T>, InputError> {
        self.asked.push(name);
        let value = self.left.remove(name).unwrap_or_default();
        field::parse(value).at(self.path_of(name)).map_err(|error| self.origin.field_error(error))
    }

    /// Takes a field that has to be there.
    pub(super) fn require<T: DeserializeOwned>(&mut self, name: &'static str) -> Result<T, InputError> {
        self.take(name)?.ok_or_else(|| self.error(name, "is missing"))
    }

    /// Takes the mapping `name`, which is empty if it is absent.
    pub(super) fn child(&mut self, name: &'static str) -> Result<Self, InputError> {
        let left = self.take(name)?.unwrap_or_default();
        Ok(self.nested(name, left))
    }

    /// Takes each mapping in the list `name`.
    pub(super) fn list(&mut self, name: &'static str) -> Result<Vec<Self>, InputError> {
        let items: Vec<_> = self.take(name)?.unwrap_or_default();
        Ok(items.into_iter().enumerate().map(|(at, left)| self.nested(format_args!("{name}[{at}]"), left)).collect())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.left.contains_key(name)
    }

    /// Whether the field `name` has this value.
    pub(super) fn is(&self, name: &str, value: &str) -> bool {
        self.left.get(name).is_some_and(|own| own == value)
    }

    /// Takes fields that say nothing about nodes.
    pub(super) fn skip(&mut self, names: &[&str]) {
        self.left.retain(|name, _| !names.contains(&name.as_str()));
    }

    /// Takes a field that tenon has no setting for, and loses it unless it asks for what tenon does anyway.
    pub(super) fn fixed(&mut self, name: &str, ours: impl Into<Value>, why: &str) {
        let ours = ours.into();
        if self.left.remove(name).is_some_and(|theirs| theirs != ours) {
            self.lose(name, why);
        }
    }

    /// Takes and loses a field that has no counterpart.
    pub(super) fn unsupported(&mut self, name: &str, why: &str) {
        self.fixed(name, Value::Null, why);
    }

    /// Notes that `field`, or the whole mapping if that is empty, is not carried over.
    pub(super) fn lose(&self, field: impl Display, why: impl Display) {
        self.note(field, format_args!("not carried over: {why}"));
    }

    pub(super) fn note(&self, field: impl Display, message: impl Display) {
        self.notes.add(self.error(field, message));
    }

    pub(super) fn error(&self, field: impl Display, message: impl Display) -> InputError {
        self.origin.error(self.path_of(field), message)
    }

    /// Fails with an error in `field` if no Provisioner could be given `setting`.
    pub(super) fn check(
        &self,
        field: impl Display,
        setting: impl FnOnce(&mut ProvisionerSpec),
    ) -> Result<(), InputError> {
        validation_error(setting).map_or(Ok(()), |error| Err(self.error(field, error.message)))
    }

    /// Fails if no Provisioner could be given `setting`, whose fields under `place` have the same names as these.
    pub(super) fn check_within(
        &self,
        place: &str,
        setting: impl FnOnce(&mut ProvisionerSpec),
    ) -> Result<(), InputError> {
        let Some(FieldError { field, message }) = validation_error(setting) else { return Ok(()) };
        Err(self.error(field.trim_start_matches(place).trim_start_matches('.'), message))
    }

    /// Whether a Provisioner could be given `setting`. If not, `field` is lost.
    pub(super) fn allows(&self, field: impl Display, setting: impl FnOnce(&mut ProvisionerSpec)) -> bool {
        validation_error(setting).inspect(|error| self.lose(field, &error.message)).is_none()
    }

    fn nested(&self, field: impl Display, left: Map<String, Value>) -> Self {
        Self { origin: self.origin.clone(), path: self.path_of(field), left, asked: Vec::new(), notes: self.notes }
    }

    fn path_of(&self, field: impl Display) -> String {
        let field = field.to_string();
        let dot = if self.path.is_empty() || field.is_empty() { "" } else { "." };
        format!("{}{dot}{field}", self.path)
    }
}

impl Drop for Fields<'_> {
    fn drop(&mut self) {
        for name in self.left.keys() {
            let is_typo = |asked: &&&str| strsim::damerau_levenshtein(asked, name) <= 2;
            match self.asked.iter().find(is_typo) {
                Some(meant) => self.lose(name, format_args!("unknown field; did you mean `{meant}`?")),
                None => self.lose(name, "tenon has no such setting"),
            }
        }
    }
}

/// What would be wrong with a Provisioner that had only `setting`.
pub(super) fn validation_error(setting: impl FnOnce(&mut ProvisionerSpec)) -> Option<FieldError> {
    let mut spec = ProvisionerSpec::default();
    setting(&mut spec);
    check_spec(&spec).err()
}
