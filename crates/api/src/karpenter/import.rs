//! Converting every pool, of either version.

use std::collections::BTreeMap;

use itertools::Itertools;
use tenon_model::{Name, Provisioner, ProvisionerSpec};

use super::error::ImportError;
use super::fields::{Fields, ImportNotes};
use super::kind::Kind;
use super::node_classes::NodeClasses;
use super::{v1, v1alpha5};
use crate::validation::{check_name, check_spec};
use crate::{Document, InputError};

/// What Karpenter's objects come to.
#[derive(Clone, Debug, Default)]
pub struct Import {
    /// A valid Provisioner for each pool that tenon can serve, in the order of their names.
    pub provisioners: Vec<Provisioner>,
    /// Each field that was not carried over, or whose meaning has changed.
    pub notes: Vec<String>,
}

type PoolConverter = fn(Fields, &mut NodeClasses) -> Result<ProvisionerSpec, ImportError>;

impl Import {
    /// Converts the objects that `objects` gives for each kind, by name.
    pub(crate) fn of(mut objects: impl FnMut(Kind) -> BTreeMap<Name, Document>) -> Result<Self, InputError> {
        let versions: [(Kind, Kind, PoolConverter); 2] = [
            (Kind::NodePool, Kind::EC2NodeClass, v1::node_pool),
            (Kind::Provisioner, Kind::AWSNodeTemplate, v1alpha5::provisioner),
        ];
        let notes = ImportNotes::default();
        let mut specs = BTreeMap::new();
        for (pool_kind, kind, convert) in versions {
            let mut classes = NodeClasses::new(kind, objects(kind), &notes);
            for (name, pool) in objects(pool_kind) {
                if specs.contains_key(&name) {
                    notes.add(pool.origin.error("", "skipped, because a NodePool has the same name"));
                    continue;
                }
                let before = notes.len();
                match convert(Fields::of(&pool, &notes)?, &mut classes) {
                    Ok(spec) => {
                        validate(&pool, &name, &spec)?;
                        specs.insert(name, spec);
                    }
                    Err(ImportError::Invalid(error)) => return Err(error),
                    Err(ImportError::Unsupported(why)) => {
                        // One note for the whole pool, in place of one for each field.
                        notes.truncate(before);
                        notes.add(
                            why.origin
                                .error(why.field, format_args!("{}, so {pool_kind} {name} is skipped", why.message)),
                        );
                    }
                }
            }
            for unused in classes.unused() {
                notes.add(unused.origin.error("", format_args!("skipped: no imported {pool_kind} refers to it")));
            }
        }
        let provisioners = specs.into_iter().map(|(name, spec)| Provisioner::new(name, spec)).collect();
        // Pools that share a class each find the same things in it.
        Ok(Self { provisioners, notes: notes.into_lines().unique().collect() })
    }
}

/// Each part was checked where it stood. This finds what is wrong only with the parts together.
fn validate(pool: &Document, name: &str, spec: &ProvisionerSpec) -> Result<(), InputError> {
    check_name(name).map_err(|error| pool.origin.field_error(error))?;
    check_spec(spec).map_err(|error| pool.origin.error("spec", format_args!("makes an invalid Provisioner: {error}")))
}
