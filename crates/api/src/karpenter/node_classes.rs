//! The node classes that pools refer to.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::Name;

use super::fields::{Fields, ImportNotes};
use super::kind::Kind;
use crate::{Document, InputError};

/// The EC2NodeClasses or the AWSNodeTemplates, which are read once a pool refers to them.
pub(super) struct NodeClasses<'a> {
    kind: Kind,
    documents: BTreeMap<Name, Document>,
    used: BTreeSet<Name>,
    notes: &'a ImportNotes,
}

impl<'a> NodeClasses<'a> {
    pub(super) fn new(kind: Kind, documents: BTreeMap<Name, Document>, notes: &'a ImportNotes) -> Self {
        Self { kind, documents, used: BTreeSet::new(), notes }
    }

    /// Those that no pool has referred to.
    pub(super) fn unused(&self) -> impl Iterator<Item = &Document> {
        self.documents.iter().filter(|(name, _)| !self.used.contains(*name)).map(|(_, document)| document)
    }

    /// The class that `reference` names, if it is among the files.
    pub(super) fn follow(&mut self, mut reference: Fields) -> Result<Option<Fields<'a>>, InputError> {
        let Some(name) = reference.take::<Name>("name")? else {
            reference.note("name", "is missing, so `aws` is left at its defaults");
            return Ok(None);
        };
        let kind = reference.take("kind")?.unwrap_or_else(|| self.kind.to_string());
        reference.skip(&["group", "apiVersion"]);
        let Some(document) = self.documents.get(&name).filter(|_| kind == self.kind.to_string()) else {
            let wanted = self.kind;
            reference.note("", format_args!("the files contain no {wanted} {name}, so `aws` is left at its defaults"));
            return Ok(None);
        };
        self.used.insert(name);
        Fields::of(document, self.notes).map(Some)
    }
}
