//! The offers that are worth a look.

use fixedbitset::FixedBitSet;
use itertools::Itertools;

use super::pass::Cut;
use super::{Item, Load, need_of};
use crate::amounts::Amounts;
use crate::survey::{Offer, Survey};

/// An offer that no cheaper one matches.
#[derive(Clone, Debug)]
pub(super) struct Bin {
    offer: usize,
    /// Dollars an hour, and never quite zero, since values are divided by it.
    pub(super) price: f64,
    /// No more than all the items together need.
    pub(super) room: Amounts,
    pub(super) draw: Amounts,
    /// The items of which it takes at least one.
    pub(super) takes: FixedBitSet,
}

/// Items, and the bins for them.
#[derive(Debug)]
pub(crate) struct Market<'a> {
    pub(super) survey: &'a Survey<'a>,
    pub(super) items: &'a [Item],
    /// The cheapest first.
    pub(super) bins: Vec<Bin>,
    /// The items that some bin takes, with their counts.
    pub(super) demand: Vec<(usize, u32)>,
}

impl<'a> Market<'a> {
    /// Keeps those of the available offers that pass `wanted` and that no cheaper one matches in room, in the items
    /// that it admits, and in what it takes of the limits.
    pub(crate) fn new(survey: &'a Survey<'a>, items: &'a [Item], wanted: impl Fn(&Offer) -> bool) -> Self {
        let mut demand = items.iter().map(|item| item.count).enumerate().filter(|&(_, count)| count > 0).collect_vec();
        // Room beyond the whole demand is no merit, which leaves a small problem very few bins.
        let total = need_of(items, &demand);
        // By site, the items that may go there.
        let mut admitted = vec![FixedBitSet::with_capacity(items.len()); items.first().map_or(0, |it| it.sites.len())];
        for &(item, _) in &demand {
            items[item].sites.ones().for_each(|site| admitted[site].insert(item));
        }

        let mut bins = Vec::new();
        let mut kept: Vec<(&Offer, Amounts)> = Vec::new();
        let mut settled = FixedBitSet::with_capacity(admitted.len());
        for (index, offer) in survey.offers.iter().enumerate() {
            if settled.contains(offer.site) || !offer.available || !wanted(offer) {
                continue;
            }
            let room = offer.room.at_most(&total);
            let matches = |(cheaper, its_room): &(&Offer, Amounts)| {
                room.fits_in(its_room)
                    && cheaper.draw.fits_in(&offer.draw)
                    && (cheaper.site == offer.site || admitted[offer.site].is_subset(&admitted[cheaper.site]))
            };
            // No dearer offer of this site can do more than one that has room for everything.
            settled.set(offer.site, room == total && offer.draw.iter().all(|&draw| draw == 0));
            if kept.iter().rev().any(matches) {
                continue;
            }
            let mut takes = FixedBitSet::with_capacity(items.len());
            takes.extend(admitted[offer.site].ones().filter(|&item| items[item].need.fits_in(&room)));
            kept.push((offer, room.clone()));
            if !takes.is_clear() {
                let price = offer.price.dollars().max(1e-9);
                bins.push(Bin { offer: index, price, room, draw: offer.draw.clone(), takes });
            }
        }
        demand.retain(|&(item, _)| bins.iter().any(|bin| bin.takes.contains(item)));
        Self { survey, items, bins, demand }
    }

    /// The bins that take `item`, with their indices.
    pub(super) fn bins_for(&self, item: usize) -> impl Iterator<Item = (usize, &Bin)> {
        self.bins.iter().enumerate().filter(move |(_, bin)| bin.takes.contains(item))
    }

    /// What the nodes of `cuts` cost.
    pub(super) fn cost(&self, cuts: &[Cut]) -> f64 {
        cuts.iter().map(|cut| self.bins[cut.bin].price * f64::from(cut.times)).sum()
    }

    /// `cut`, in the survey's terms.
    pub(super) fn load(&self, cut: Cut) -> Load {
        Load { offer: self.bins[cut.bin].offer, items: cut.items, times: cut.times }
    }

    /// Whether an offer that no limit holds could take `item`, in a pool of any weight.
    pub(super) fn has_way_out(&self, item: &Item) -> bool {
        let mut offers = item.sites.ones().flat_map(|site| self.survey.on_sale(site));
        offers.any(|(_, offer)| offer.draw.iter().all(|&draw| draw == 0) && item.need.fits_in(&offer.room))
    }
}
