//! Which Commitments cover each offer.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tenon_model::CapacityType;
use tenon_model::commitment::Eligibility;
use typed_index_collections::{TiSlice, TiVec};

use super::offers::Offer;
use crate::ids::OfferId;
use crate::problem::Problem;

/// The Commitments, as they bear on the offers.
#[derive(Debug, Default)]
pub(crate) struct OfferCommitments {
    /// Empty if there are no Commitments.
    eligibility: TiVec<OfferId, Option<Arc<Eligibility>>>,
    /// For each Commitment, whether the instances that are there leave some of it unused.
    is_idle: Vec<bool>,
}

impl OfferCommitments {
    pub(super) fn new(&Problem { pools, bill, .. }: &Problem, offers: &TiSlice<OfferId, Offer>) -> Self {
        if bill.commitments().is_empty() {
            return Self::default();
        }
        let mut known = FxHashMap::default();
        let eligibility = |offer: &Offer| {
            let (pool, choice) = (&pools[offer.pool], &pools[offer.pool].choices[offer.choice()]);
            let on_demand = Some(&choice.offering).filter(|it| it.capacity_type == CapacityType::OnDemand)?;
            let zone = bill.tells_zones_apart(&on_demand.instance_type).then_some(&on_demand.zone);
            let kind = (offer.pool, &on_demand.instance_type, zone, choice.price);
            known.entry(kind).or_insert_with(|| bill.eligibility_of(choice, &pool.spec)).clone()
        };
        let is_idle = bill.coverage().unused.iter().map(|&unused| unused > 0.0).collect();
        Self { eligibility: offers.iter().map(eligibility).collect(), is_idle }
    }

    /// How the Commitments apply to a node of `offer`, unless none covers it.
    pub(crate) fn of(&self, offer: OfferId) -> Option<&Arc<Eligibility>> {
        self.eligibility.get(offer)?.as_ref()
    }

    /// Whether `other` can use each idle Commitment that `planned` can.
    ///
    /// Only the packer knows what a node adds to the bill. The later steps compare prices, and so would give up a node
    /// that is paid for in favour of a cheaper one that is not.
    pub(crate) fn are_kept(&self, planned: OfferId, other: OfferId) -> bool {
        let covers_other = |commitment| self.of(other).is_some_and(|it| it.share_of(commitment).is_some());
        self.of(planned).is_none_or(|it| it.shares().all(|(index, _)| !self.is_idle[index] || covers_other(index)))
    }

    /// Whether `one` can use each Commitment that `other` can, and takes no more of it.
    pub(crate) fn cover_as_well(&self, one: OfferId, other: OfferId) -> bool {
        let takes_no_more = |(commitment, most): (usize, f64)| {
            self.of(one).and_then(|it| it.share_of(commitment)).is_some_and(|share| share <= most)
        };
        self.of(other).is_none_or(|it| it.shares().all(takes_no_more))
    }
}
