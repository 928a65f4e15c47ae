//! A bit set of typed indices.

use std::marker::PhantomData;

use fixedbitset::FixedBitSet;

use crate::ids::TypedIndex;

/// A set of IDs. Two sets are equal only if their capacities are equal too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct IdSet<I>(FixedBitSet, PhantomData<I>);

impl<I: TypedIndex> IdSet<I> {
    /// The set of `ids`, with room for every ID below `capacity`.
    pub(crate) fn new(capacity: usize, ids: impl IntoIterator<Item = I>) -> Self {
        let mut bits = FixedBitSet::with_capacity(capacity);
        bits.extend(ids.into_iter().map(I::into));
        Self(bits, PhantomData)
    }

    pub(crate) fn contains(&self, id: I) -> bool {
        self.0.contains(id.into())
    }

    /// Adds `id`, which must be below the capacity.
    pub(crate) fn insert(&mut self, id: I) {
        self.0.insert(id.into());
    }

    pub(crate) fn remove(&mut self, id: I) {
        self.0.remove(id.into());
    }

    /// The IDs in ascending order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = I> {
        self.0.ones().map(I::from)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.count_ones(..)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    pub(crate) fn is_subset(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }
}

impl<I: TypedIndex> Default for IdSet<I> {
    fn default() -> Self {
        Self::new(0, [])
    }
}

impl<I: TypedIndex> FromIterator<I> for IdSet<I> {
    fn from_iter<T: IntoIterator<Item = I>>(ids: T) -> Self {
        Self::new(0, ids)
    }
}
