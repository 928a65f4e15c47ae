//! tenon's own kinds of object.

mod definition;
mod manifest;
mod rules;
mod stored;

pub use definition::{definitions, definitions_yaml};
pub use manifest::provisioners_yaml;
pub(crate) use stored::provisioner_spec;
pub use stored::{CustomKind, Stored};

/// The API group of tenon's kinds.
pub const GROUP: &str = "tenon.sh";
pub(crate) const VERSION: &str = "v1alpha1";
pub(crate) const API_VERSION: &str = "tenon.sh/v1alpha1";
