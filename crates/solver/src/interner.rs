//! An [`IndexSet`] with typed indices.

use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::Index;

use derive_more::Deref;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use typed_index_collections::TiVec;

use crate::ids::TypedIndex;

/// Distinct values, numbered in the order in which they were first added.
#[derive(Clone, Debug, Deref)]
pub(crate) struct Interner<I, T>(#[deref] IndexSet<T, FxBuildHasher>, PhantomData<I>);

impl<I: TypedIndex, T: Eq + Hash> Interner<I, T> {
    /// The ID of `value`, which is added if it is new.
    pub(crate) fn intern(&mut self, value: T) -> I {
        self.0.insert_full(value).0.into()
    }

    pub(crate) fn iter_enumerated(&self) -> impl Iterator<Item = (I, &T)> {
        self.0.iter().enumerate().map(|(index, value)| (index.into(), value))
    }

    /// The values, for when no more will be added.
    pub(crate) fn into_vec(self) -> TiVec<I, T> {
        self.0.into_iter().collect()
    }
}

impl<I, T> Default for Interner<I, T> {
    fn default() -> Self {
        Self(IndexSet::default(), PhantomData)
    }
}

impl<I: TypedIndex, T> Index<I> for Interner<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.0[id.into()]
    }
}
