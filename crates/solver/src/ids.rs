//! A type of index for each of the solver's lists, so that an index into one cannot be used in another.
//!
//! The lists are `TiVec`s. Pools and their choices keep the plain `usize` of the public interface.

use std::fmt::Debug;
use std::hash::Hash;

/// What every type of index can do.
pub(crate) trait TypedIndex: Copy + Debug + Eq + Hash + From<usize> + Into<usize> {}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(u32);

        impl From<usize> for $name {
            fn from(index: usize) -> Self {
                // No list that fits in memory is this long, and the packer converts in its inner loops.
                debug_assert!(u32::try_from(index).is_ok());
                Self(index as u32)
            }
        }

        impl From<$name> for usize {
            fn from(id: $name) -> Self {
                id.0 as Self
            }
        }

        impl TypedIndex for $name {}
    )*};
}

ids! {
    /// A resource that some pending pod requests.
    ResourceId,
    /// One limit of one pool.
    LimitId,
    /// A group of pending pods.
    GroupId,
    /// An offer. A cheaper offer has a lower ID.
    OfferId,
    /// A node profile.
    ProfileId,
    /// A topology class.
    TopologyId,
    /// A distinct combination of node selector, tolerations and preferred node affinity.
    NodeFilterId,
    /// A pod counter.
    CounterId,
    /// The set of nodes that a spread constraint applies to.
    ScopeId,
    /// A label that some rule uses as its topology key.
    LabelKeyId,
    /// A value of such a label.
    LabelValueId,
    /// A node of a partial plan. The hosts come first, in the problem's order, and the new nodes follow.
    NodeId,
    /// An item of the packer.
    ItemId,
    /// A bin of the packer. A cheaper bin has a lower ID.
    BinId,
    /// A shape of pending pods.
    ShapeId,
    /// A workload that has pending pods.
    WorkloadId,
    /// A failure domain or a topology domain, among the domains of its kind.
    DomainId,
}
