//! What the packer packs.

use typed_index_collections::TiSlice;

use crate::amounts::Amounts;
use crate::counts::count_of;
use crate::id_set::IdSet;
use crate::ids::{CounterId, ItemId, ProfileId};

/// Bundles that are all the same to the packer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Item {
    pub(crate) count: u32,
    pub(crate) requests: Amounts,
    /// The profiles that its node may have.
    pub(crate) profiles: IdSet<ProfileId>,
    /// What one adds to its node's per-node counters.
    pub(crate) increments: Vec<(CounterId, u32)>,
    /// The highest value that each of these per-node counters may have on its node, its own increments included.
    pub(crate) caps: Vec<(CounterId, u32)>,
    /// If the limits leave too little for all, the higher priority goes first.
    pub(crate) priority: i32,
}

impl Item {
    /// An item with a count of zero.
    ///
    /// Its caps are raised so that one always fits an empty node. Affinity within a bundle outweighs a preference for
    /// being apart.
    pub(crate) fn new(
        requests: Amounts,
        profiles: IdSet<ProfileId>,
        increments: Vec<(CounterId, u32)>,
        caps: Vec<(CounterId, u32)>,
        priority: i32,
    ) -> Self {
        let caps = caps.into_iter().map(|(counter, cap)| (counter, cap.max(count_of(&increments, counter)))).collect();
        Self { count: 0, requests, profiles, increments, caps, priority }
    }

    pub(super) fn increment(&self, counter: CounterId) -> u32 {
        count_of(&self.increments, counter)
    }

    /// How many fit in `room`, with nothing else there.
    pub(super) fn most_in(&self, room: &Amounts) -> u32 {
        let capped = self.caps.iter().filter_map(|&(counter, cap)| cap.checked_div(self.increment(counter)));
        capped.fold(self.requests.times_in(room).min(self.count), u32::min)
    }
}

/// The value of one of each item, in dollars an hour.
pub(super) type ItemValues = TiSlice<ItemId, f64>;

/// The room that `contents` take.
pub(crate) fn total_requests(items: &TiSlice<ItemId, Item>, contents: &[(ItemId, u32)]) -> Amounts {
    let mut total = Amounts::zero(items.first().map_or(0, |item| item.requests.len()));
    for &(item, count) in contents {
        total.add(&items[item].requests, count);
    }
    total
}

/// The value of `contents`.
pub(super) fn total_value(contents: &[(ItemId, u32)], values: &ItemValues) -> f64 {
    contents.iter().map(|&(item, count)| values[item] * f64::from(count)).sum()
}
