//! Kubernetes' built-in objects, as the model.

mod admission;
mod budget;
mod context;
mod metadata;
mod node;
mod pod;
mod protection;
mod requests;
mod rules;
mod selector;
mod storage;
mod storage_capacity;
mod template;

pub use budget::disruption_budget;
pub use context::Context;
pub(crate) use metadata::is_read_annotation;
pub use metadata::{key, meta, wants_surge};
pub use node::{ebs_attachments, node};
pub use pod::TrackedPod;
pub(crate) use requests::amounts;
pub(crate) use template::PodTemplate;
