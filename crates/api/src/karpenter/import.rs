//! Converting every pool, of either version.

use std::collections::BTreeMap;

use tenon_model::{Name, Provisioner, ProvisionerSpec};

use super::error::ImportError;
use super::fields::{Fields, ImportNotes};
use super::kind::Kind;
use super::node_classes::NodeClasses;
use super::{overlays, v1, v1alpha5};
use crate::validation::{check_name, check_spec};
use crate::{Document, InputError};

/// What Karpenter's objects come to.
#[derive(Clone, Debug, Default)]
pub struct Import {
    /// A valid Provisioner for each pool that tenon can serve, in the order of their names.
    pub provisioners: Vec<Provisioner>,
    /// Each field that was not carried over, or whose meaning has changed.
    pub notes: Vec<String>,
    /// How many of the notes say that meaning is lost.
    pub losses: usize,
    /// The pools that tenon cannot serve.
    pub skipped: Vec<Name>,
}

type PoolConverter = fn(Fields, &mut NodeClasses) -> Result<ProvisionerSpec, ImportError>;

impl Import {
    /// Converts the objects that `objects` gives for each kind, by name.
    pub(crate) fn of(mut objects: impl FnMut(Kind) -> BTreeMap<Name, Document>) -> Result<Self, InputError> {
        let versions: [(Kind, PoolConverter); 2] =
            [(Kind::NodePool, v1::node_pool), (Kind::Provisioner, v1alpha5::provisioner)];
        let notes = ImportNotes::default();
        let overlays = overlays::read(&objects(Kind::NodeOverlay), &notes)?;
        let mut classes = NodeClasses::new(&mut objects, &notes);
        let (mut specs, mut skipped) = (BTreeMap::new(), Vec::new());
        for (kind, convert) in versions {
            for (name, pool) in objects(kind) {
                if specs.contains_key(&name) {
                    notes.add_loss(pool.origin.error("", "skipped, because a NodePool has the same name"));
                    continue;
                }
                let before = notes.len();
                match convert(Fields::of(&pool, &notes)?, &mut classes) {
                    Ok(mut spec) => {
                        for overlay in &overlays {
                            match overlays::for_pool(overlay, &name, &spec) {
                                Ok(overlay) => spec.overlays.extend(overlay),
                                Err(key) => notes.add_loss(pool.origin.error(
                                    "",
                                    format_args!(
                                        "a NodeOverlay is left out, since it selects by {key}, which pods choose"
                                    ),
                                )),
                            }
                        }
                        validate(&pool, &name, &spec)?;
                        specs.insert(name, spec);
                    }
                    Err(ImportError::Invalid(error)) => return Err(error),
                    Err(ImportError::Unsupported(why)) => {
                        // One note for the whole pool, in place of one for each field.
                        notes.truncate(before);
                        let message = format_args!("{}, so {kind} {name} is skipped", why.message);
                        notes.add_loss(why.origin.error(why.field, message));
                        skipped.push(name);
                    }
                }
            }
        }
        classes
            .unused()
            .for_each(|unused| notes.add(unused.origin.error("", "skipped: no imported pool refers to it")));
        let provisioners = specs.into_iter().map(|(name, spec)| Provisioner::new(name, spec)).collect();
        let (notes, losses) = notes.into_lines();
        Ok(Self { provisioners, notes, losses, skipped })
    }
}

/// Each part was checked where it stood. This finds what is wrong only with the parts together.
fn validate(pool: &Document, name: &str, spec: &ProvisionerSpec) -> Result<(), InputError> {
    check_name(name).map_err(|error| pool.origin.field_error(error))?;
    check_spec(spec).map_err(|error| pool.origin.error("spec", format_args!("makes an invalid Provisioner: {error}")))
}
