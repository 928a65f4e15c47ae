//! What consolidation takes off one Provisioner's bill.
//!
//! The comparison is with a cluster that keeps each removed node until its room is needed again, for a day at most.
//! Without that end, one peak of load would count as a saving for ever.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::charges::Charge;
use crate::{DisruptionReason, Money, Phase, Price};

const LONGEST_SAVING: SignedDuration = SignedDuration::from_hours(24);

/// The savings that still last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Savings {
    /// The uncovered price of the nodes at the last reading, less the replacements of those that were leaving.
    price: Price,
    /// By the hour at which they end.
    lasting: BTreeMap<Timestamp, Price>,
}

impl Savings {
    /// What they come to within `span`.
    pub(super) fn over(&self, span: &Range<Timestamp>) -> Money {
        let lasting = self.lasting.range(span.start..);
        lasting.map(|(&end, price)| price.over(end.min(span.end).duration_since(span.start))).sum()
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Takes in how the Provisioner's `charges` have changed during `span`.
    pub(super) fn update(&mut self, charges: &[&Charge], span: &Range<Timestamp>) {
        let machines = charges.iter().flat_map(|&charge| charge.instances.iter().map(move |it| (it.machine, charge)));
        let (gone, live): (Vec<_>, Vec<_>) = machines.partition(|(machine, _)| machine.status.phase == Phase::Gone);
        // A replacement counts once the nodes that it replaces are gone, so that a move changes the price in one step.
        let leaving: BTreeSet<_> = live.iter().filter_map(|(machine, _)| machine.disruption_id()).collect();
        let counted = live.iter().filter(|(it, _)| it.status.serves.as_ref().is_none_or(|id| !leaving.contains(id)));
        let price = counted.map(|(_, charge)| charge.price - charge.covered).sum();
        let fall = std::mem::replace(&mut self.price, price) - price;

        let consolidated = gone.iter().filter(|(machine, _)| {
            machine.status.since > span.start
                && machine.disruption_reason().is_some_and(DisruptionReason::is_consolidation)
        });
        let saving = fall.min(consolidated.map(|(_, charge)| charge.price).sum());
        if saving > Price::ZERO {
            let hour = span.end - SignedDuration::from_secs(span.end.as_second().rem_euclid(3600));
            let hour = hour - SignedDuration::from_nanos(hour.subsec_nanosecond().into());
            *self.lasting.entry(hour + LONGEST_SAVING).or_default() += saving;
        }
        self.lasting.retain(|&end, _| span.end < end);
        let mut rise = (Price::ZERO - fall).max(Price::ZERO);
        for saving in self.lasting.values_mut().rev() {
            let undone = rise.min(*saving);
            (*saving, rise) = (*saving - undone, rise - undone);
        }
        self.lasting.retain(|_, saving| *saving > Price::ZERO);
    }
}
