//! tenon's vocabulary, as plain data. Nothing here does I/O or reads a clock.
//!
//! | About | Modules |
//! |---|---|
//! | Amounts | `quantity`, `resources`, `price`, `period` |
//! | What a pod asks of a node | [`label`], `labels`, `selector`, `taint`, `shape` |
//! | What the cluster holds | `object`, `pod`, `protection`, `node`, `host`, `exposure` |
//! | What can be bought | `offering`, `catalog`, `burstable`, [`allocatable`], [`addresses`], `pool`, `unmet_requirement`, `shortage` |
//! | What the cloud is asked, and answers | `launch`, `instance` |
//! | tenon's own records | [`provisioner`], `machine`, `disruption_reason`, `take_over`, `stand_in`, `event`, `stored` |
//! | What is paid for in any case, and what the instances have cost | [`commitment`], [`cost`] |
//! | All of it at one moment, and changes to it | [`snapshot`], `change` |
//!
//! A type that derives `JsonSchema` is stored in a CRD as it stands: its fields are public interface, and its
//! comments are what `kubectl explain` prints.

pub mod addresses;
pub mod allocatable;
mod burstable;
mod catalog;
mod change;
pub mod commitment;
pub mod cost;
mod disruption_reason;
mod event;
mod exposure;
pub mod fixture;
mod host;
mod instance;
pub mod label;
mod labels;
mod launch;
mod machine;
mod node;
mod object;
mod offering;
mod period;
mod pod;
mod pool;
mod price;
mod protection;
pub mod provisioner;
mod quantity;
mod resources;
mod selector;
mod shape;
mod shortage;
pub mod snapshot;
mod stand_in;
mod stored;
mod taint;
mod take_over;
mod unmet_requirement;

pub use burstable::CpuCredits;
pub use catalog::{Catalog, InstanceTypes};
pub use change::Change;
pub use commitment::{Bill, Commitment};
pub use cost::CostHistory;
pub use disruption_reason::DisruptionReason;
pub use event::{Event, EventReason, Subject, SubjectKind};
pub use exposure::{Exposure, FailureDomain, ReplicaCap, ReplicaCounts, SpotPool, spot_pool};
pub use host::Host;
pub use instance::{Instance, InstanceId, InstanceState, Notice, NoticeKind};
pub use labels::{Labelled, Labels};
pub use launch::{ErrorScope, LaunchError, LaunchOutcome, LaunchRequest, NodeSettings, Override};
pub use machine::{BindingLease, Disruption, Launched, Machine, MachineSpec, MachineStatus, Phase, Reservation};
pub use node::{Cordon, Node, NodePatch};
pub use object::{Key, Meta, Name, Version};
pub use offering::{CapacityType, FamilyClass, InstanceType, Listing, Offering, Quota};
pub use period::{Period, PeriodOrNever};
pub use pod::{Pod, PodDisruptionBudget, Scheduling};
pub use pool::{Choice, NodeTemplate, Pool, PoolLabels};
pub use price::{Money, Price};
pub use protection::{DoNotDisrupt, Protection};
pub use provisioner::{Provisioner, ProvisionerSpec, ProvisionerStatus};
pub use quantity::{Quantity, QuantityError};
pub use resources::{Resource, Resources};
pub use selector::{LabelSelector, NodeSelector, NodeTerm, Operator, PodSelector, Requirement};
pub use shape::{
    AffinityTerm, HostPort, Obstacle, PodSpec, Preferences, Shape, ShapeDigest, Spread, Volumes, Weighted, Workload,
    WorkloadKind,
};
pub use shortage::{AccountRefusal, ExhaustedQuota, FullSubnet, Shortage, Shortages, UnavailableOffering};
pub use snapshot::{Snapshot, WatchHealth};
pub use stored::is_default;
pub use taint::{Effect, Taint, Toleration};
pub use take_over::{ActivePool, KarpenterPools, TakeOverRecord};
pub use unmet_requirement::UnmetRequirement;
