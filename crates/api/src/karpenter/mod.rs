//! Karpenter's objects as Provisioners.
//!
//! `v1` and `v1alpha5` each know one version's layout and defaults. What the versions share is in `constraints`,
//! `launch` and `volumes`. All of them read through `fields`, which names whatever nobody took.

mod constraints;
mod fields;
mod kind;
mod launch;
mod v1;
mod v1alpha5;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
pub use kind::Kind;
use tenon_model::{Name, Price, Provisioner, ProvisionerSpec};

use crate::{Document, InputError};
use fields::{Fields, Notes};

/// A `minSavingPerPod` that no node's price reaches, so that only empty nodes are consolidated.
const ONLY_WHEN_EMPTY: Price = Price::from_nanos(1_000_000_000_000);

/// What Karpenter's objects come to.
#[derive(Clone, Debug, Default)]
pub struct Import {
    /// A valid Provisioner for each pool that tenon can serve, in the order of their names.
    pub provisioners: Vec<Provisioner>,
    /// Each field that was not carried over, or whose meaning has changed.
    pub notes: Vec<String>,
}

/// Why a pool does not become a Provisioner.
enum Refusal {
    /// It is not what Karpenter would accept either.
    Invalid(InputError),
    /// It is for nodes that tenon cannot launch, which need not stop the other pools.
    Unsupported(InputError),
}

impl From<InputError> for Refusal {
    fn from(error: InputError) -> Self {
        Self::Invalid(error)
    }
}

/// The EC2NodeClasses or the AWSNodeTemplates, which are read once a pool refers to them.
struct Classes<'a> {
    kind: Kind,
    documents: BTreeMap<Name, Document>,
    used: BTreeSet<Name>,
    notes: &'a Notes,
}

impl<'a> Classes<'a> {
    /// The class that `reference` names, if it is among the files.
    fn follow(&mut self, mut reference: Fields) -> Result<Option<Fields<'a>>, InputError> {
        let Some(name) = reference.take::<Name>("name")? else {
            reference.note("name", "is missing, so `aws` is left at its defaults");
            return Ok(None);
        };
        let kind = reference.take("kind")?.unwrap_or_else(|| self.kind.to_string());
        reference.skip(&["group", "apiVersion"]);
        let Some(document) = self.documents.get(&name).filter(|_| kind == self.kind.to_string()) else {
            let wanted = self.kind;
            reference.note("", format_args!("the files hold no {wanted} {name}, so `aws` is left at its defaults"));
            return Ok(None);
        };
        self.used.insert(name);
        Fields::of(document, self.notes).map(Some)
    }
}

type Convert = fn(Fields, &mut Classes) -> Result<ProvisionerSpec, Refusal>;

impl Import {
    /// Converts the objects that `objects` gives for each kind, by name.
    pub(crate) fn of(mut objects: impl FnMut(Kind) -> BTreeMap<Name, Document>) -> Result<Self, InputError> {
        let versions: [(Kind, Kind, Convert); 2] = [
            (Kind::NodePool, Kind::EC2NodeClass, v1::node_pool),
            (Kind::Provisioner, Kind::AWSNodeTemplate, v1alpha5::provisioner),
        ];
        let notes = Notes::default();
        let mut specs = BTreeMap::new();
        for (pool_kind, kind, convert) in versions {
            let mut classes = Classes { kind, documents: objects(kind), used: BTreeSet::new(), notes: &notes };
            for (name, pool) in objects(pool_kind) {
                if specs.contains_key(&name) {
                    notes.add(pool.origin.error("", "skipped for the NodePool of the same name"));
                    continue;
                }
                let before = notes.len();
                match convert(Fields::of(&pool, &notes)?, &mut classes) {
                    Ok(spec) => {
                        validate(&pool, &name, &spec)?;
                        specs.insert(name, spec);
                    }
                    Err(Refusal::Invalid(error)) => return Err(error),
                    Err(Refusal::Unsupported(why)) => {
                        // One note for the whole pool, in place of one for each field.
                        notes.truncate(before);
                        notes.add(
                            why.origin
                                .error(why.field, format_args!("{}, so {pool_kind} {name} is skipped", why.message)),
                        );
                    }
                }
            }
            for (_, unused) in classes.documents.iter().filter(|(name, _)| !classes.used.contains(*name)) {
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
    Provisioner::validate_name(name).map_err(|error| pool.origin.blame(error))?;
    spec.validate().map_err(|error| pool.origin.error("spec", format_args!("makes an invalid Provisioner: {error}")))
}
