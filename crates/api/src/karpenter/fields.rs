//! Reading an object by taking its fields away, so that none can be lost in silence.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;

use itertools::Itertools;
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
pub(super) struct ImportNotes(RefCell<Vec<ImportNote>>);

struct ImportNote {
    text: InputError,
    /// The Provisioner means something other than the pool did.
    is_loss: bool,
}

impl ImportNotes {
    pub(super) fn add(&self, text: InputError) {
        self.0.borrow_mut().push(ImportNote { text, is_loss: false });
    }

    pub(super) fn add_loss(&self, text: InputError) {
        self.0.borrow_mut().push(ImportNote { text, is_loss: true });
    }

    pub(super) fn len(&self) -> usize {
        self.0.borrow().len()
    }

    /// Forgets all but the first `len`.
    pub(super) fn truncate(&self, len: usize) {
        self.0.borrow_mut().truncate(len);
    }

    /// Each note once, and how many of them are losses. Pools that share a class each find the same things in it.
    pub(super) fn into_lines(self) -> (Vec<String>, usize) {
        let notes = self.0.into_inner().into_iter().map(|note| (note.text.to_string(), note.is_loss));
        let (lines, losses): (Vec<_>, Vec<_>) = notes.unique().unzip();
        (lines, losses.into_iter().filter(|&is_loss| is_loss).count())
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
                metadata
                    .note(format_args!("{list}.{key}"), "is left out: it describes the object itself, not its nodes");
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

    /// Takes a field that is one of two words, and says whether it is the `second`.
    pub(super) fn either(&mut self, name: &'static str, first: &str, second: &str) -> Result<Option<bool>, InputError> {
        match self.take::<String>(name)? {
            Some(word) if word != first && word != second => {
                Err(self.error(name, format_args!("must be {first} or {second}")))
            }
            word => Ok(word.map(|word| word == second)),
        }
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
        self.notes.add_loss(self.error(field, format_args!("not carried over: {why}")));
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
