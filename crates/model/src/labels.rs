//! A set of labels, and what has them.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, btree_map};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use crate::{Name, label};

/// The labels that every plan reads of every node or instance type.
const OFTEN_READ: [&str; 6] =
    [label::ARCH, label::INSTANCE_TYPE, label::ZONE, label::HOSTNAME, label::CAPACITY_TYPE, label::PROVISIONER];

type LabelMap = BTreeMap<Name, Name>;

/// Something that a selector can be tested against.
pub trait Labelled {
    /// The value of the label `key`.
    fn label(&self, key: &str) -> Option<&str>;
}

/// Values by key. A node has dozens, and each trial of a move copies it, so clones share them until one is changed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "LabelMap", into = "LabelMap")]
pub struct Labels(Arc<SharedLabels>);

#[derive(Clone, Default)]
struct SharedLabels {
    all: LabelMap,
    /// The values of [`OFTEN_READ`], once one has been asked for.
    often_read: OnceLock<[Option<Name>; OFTEN_READ.len()]>,
}

impl Labels {
    /// None.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.all.is_empty()
    }
}

impl Labelled for Labels {
    fn label(&self, key: &str) -> Option<&str> {
        match OFTEN_READ.iter().position(|&known| known == key) {
            Some(index) => {
                self.0.often_read.get_or_init(|| OFTEN_READ.map(|it| self.get(it).cloned()))[index].as_deref()
            }
            None => self.get(key).map(Name::as_str),
        }
    }
}

impl Deref for Labels {
    type Target = LabelMap;

    fn deref(&self) -> &LabelMap {
        &self.0.all
    }
}

impl DerefMut for Labels {
    fn deref_mut(&mut self) -> &mut LabelMap {
        let shared = Arc::make_mut(&mut self.0);
        shared.often_read.take();
        &mut shared.all
    }
}

impl From<LabelMap> for Labels {
    fn from(all: LabelMap) -> Self {
        Self(Arc::new(SharedLabels { all, often_read: OnceLock::new() }))
    }
}

impl From<Labels> for LabelMap {
    fn from(labels: Labels) -> Self {
        Arc::unwrap_or_clone(labels.0).all
    }
}

impl<const N: usize> From<[(Name, Name); N]> for Labels {
    fn from(pairs: [(Name, Name); N]) -> Self {
        pairs.into_iter().collect()
    }
}

impl FromIterator<(Name, Name)> for Labels {
    fn from_iter<T: IntoIterator<Item = (Name, Name)>>(pairs: T) -> Self {
        LabelMap::from_iter(pairs).into()
    }
}

impl IntoIterator for Labels {
    type Item = (Name, Name);
    type IntoIter = btree_map::IntoIter<Name, Name>;

    fn into_iter(self) -> Self::IntoIter {
        LabelMap::from(self).into_iter()
    }
}

impl<'a> IntoIterator for &'a Labels {
    type Item = (&'a Name, &'a Name);
    type IntoIter = btree_map::Iter<'a, Name, Name>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl PartialEq for Labels {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl Eq for Labels {}

impl Ord for Labels {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.all.cmp(&other.0.all)
    }
}

impl PartialOrd for Labels {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Labels {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.all.hash(state);
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.all.fmt(f)
    }
}

impl JsonSchema for Labels {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        LabelMap::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        LabelMap::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_shows_in_the_changed_clone_alone() {
        let original = Labels::from([(label::ZONE.into(), "a".into())]);
        assert_eq!(original.label(label::ZONE), Some("a"));
        let mut changed = original.clone();
        changed.insert(label::ZONE.into(), "b".into());
        assert_eq!([&original, &changed].map(|it| it.label(label::ZONE)), [Some("a"), Some("b")]);
    }
}
