//! The node classes that pools refer to.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::Name;

use super::fields::{Fields, ImportNotes};
use super::kind::Kind;
use crate::{Document, InputError};

/// The classes of every kind, which are read once a pool refers to them.
pub(super) struct NodeClasses<'a> {
    documents: BTreeMap<(Kind, Name), Document>,
    used: BTreeSet<(Kind, Name)>,
    notes: &'a ImportNotes,
}

impl<'a> NodeClasses<'a> {
    pub(super) fn new(mut objects: impl FnMut(Kind) -> BTreeMap<Name, Document>, notes: &'a ImportNotes) -> Self {
        let of_kind = |kind| objects(kind).into_iter().map(move |(name, document)| ((kind, name), document));
        let kinds = [Kind::EC2NodeClass, Kind::NodeClass, Kind::AWSNodeTemplate];
        Self { documents: kinds.into_iter().flat_map(of_kind).collect(), used: BTreeSet::new(), notes }
    }

    /// Those that no pool has referred to.
    pub(super) fn unused(&self) -> impl Iterator<Item = &Document> {
        self.documents.iter().filter(|(key, _)| !self.used.contains(key)).map(|(_, document)| document)
    }

    /// The class that `reference` names, if it is among the files. Its kind is the `usual` one unless it says otherwise.
    pub(super) fn follow(
        &mut self,
        mut reference: Fields,
        usual: Kind,
    ) -> Result<Option<(Kind, Fields<'a>)>, InputError> {
        let Some(name) = reference.take::<Name>("name")? else {
            reference.lose("name", "it is missing, so `aws` is left at its defaults");
            return Ok(None);
        };
        let kind = reference.take("kind")?.unwrap_or_else(|| usual.to_string());
        reference.skip(&["group", "apiVersion"]);
        let Some((key, document)) =
            self.documents.iter().find(|((its, own), _)| *own == name && its.to_string() == kind)
        else {
            reference.lose("", format_args!("the files contain no {kind} {name}, so `aws` is left at its defaults"));
            return Ok(None);
        };
        self.used.insert(key.clone());
        Ok(Some((key.0, Fields::of(document, self.notes)?)))
    }
}
