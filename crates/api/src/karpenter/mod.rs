//! Karpenter's objects as Provisioners.
//!
//! `import` goes through the pools. `v1` and `v1alpha5` each know one version's layout and defaults, and
//! `auto_mode` and `overlays` one further kind each. What the versions
//! share is in `constraints`, `launch` and `volumes`. All of them read through `fields`, which reports every field that
//! is left unread.

mod auto_mode;
mod constraints;
mod error;
mod fields;
mod import;
mod kind;
mod launch;
mod node_classes;
mod overlays;
mod v1;
mod v1alpha5;
mod volumes;

pub use import::Import;
pub use kind::Kind;
