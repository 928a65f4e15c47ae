//! The totals of each day, in a size that has a bound.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{AddAssign, Range};

use itertools::Itertools;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::charges::{Charge, Reading, Spending};
use super::open_hour::OpenHour;
use super::savings::Savings;
use super::settlement::{Settlement, UncoveredUse};
use crate::{Money, Name, Snapshot};

const HOUR: i64 = 3600;
/// A longer time between two readings counts as not seen.
const LONGEST_GAP: SignedDuration = SignedDuration::from_mins(3);
/// The most Provisioners, namespaces and Commitments that a day names. With these, a history fits in a ConfigMap.
const MOST_PROVISIONERS: usize = 60;
const MOST_NAMESPACES: usize = 200;
const MOST_COMMITMENTS: usize = 25;
/// What the cheapest are added up under, past those limits.
const OTHERS: &str = "(others)";

/// What has been spent on each of the last days. It is stored as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CostHistory {
    /// When the first reading was taken.
    pub since: Timestamp,
    /// When the last was.
    pub until: Timestamp,
    /// By their dates in UTC, as on AWS's bills.
    pub days: BTreeMap<Date, Day>,
    #[serde(default)]
    savings: BTreeMap<Name, Savings>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    open_hour: Option<OpenHour>,
    /// From when on the days have `uncovered`. A daemon that does not record that drops this field too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    uncovered_since: Option<Timestamp>,
}

/// One day of a [`CostHistory`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Day {
    /// What was spent. Only the latest day keeps its namespaces.
    #[serde(flatten)]
    pub spending: Spending,
    /// By the hour of the day, the seconds in which no daemon took readings.
    ///
    /// The instances that outlasted such a gap are counted in full, and the others not at all.
    pub unseen: BTreeMap<i8, i64>,
    /// Some of its prices are built-in estimates.
    pub estimated: bool,
    /// By the hour of the day, what no Commitment covered. An hour that was not seen in full may have too little.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub uncovered: BTreeMap<i8, UncoveredUse>,
}

/// What no Commitment covered in even the quietest of some hours, at on-demand list prices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SteadyUse {
    /// How many hours those are.
    pub hours: usize,
    /// The least that the on-demand instances came to in one of them.
    pub on_demand: Money,
    /// The least that those and the spot instances came to together.
    pub with_spot: Money,
}

impl CostHistory {
    /// How many whole days it keeps, beside the current one.
    pub const DAYS: i64 = 35;

    /// A history that has nothing yet.
    pub fn starting(at: Timestamp) -> Self {
        Self {
            since: at,
            until: at,
            days: BTreeMap::new(),
            savings: BTreeMap::new(),
            open_hour: None,
            uncovered_since: None,
        }
    }

    /// The date that `time` is recorded under.
    pub fn date_of(time: Timestamp) -> Date {
        TimeZone::UTC.to_datetime(time).date()
    }

    /// Adds the time since the last reading, and returns what that has added, without the correction of an hour
    /// that has ended.
    ///
    /// No time is added twice, whichever daemon takes the reading and whatever its clock says.
    pub fn record(&mut self, reading: &Reading) -> Spending {
        let oldest = reading.at - SignedDuration::from_hours(24 * Self::DAYS);
        let span = self.until.max(oldest)..reading.at.max(self.until);
        let (charges, mut added) = (reading.charges(), Spending::default());
        let is_unseen = span.end.duration_since(span.start) > LONGEST_GAP;
        self.uncovered_since.get_or_insert(span.start);
        for hour in periods(&span, &reading.snapshot) {
            let mut spending = self.settle(reading, &charges, &hour);
            for (name, savings) in &self.savings {
                spending.provisioners.entry(name.clone()).or_default().saved = savings.over(&hour);
            }
            let start = TimeZone::UTC.to_datetime(hour.start);
            let day = self.days.entry(start.date()).or_default();
            day.spending.add(&spending);
            day.estimated |= reading.snapshot.catalog.as_ref().is_some_and(|catalog| catalog.estimated);
            if is_unseen {
                *day.unseen.entry(start.hour()).or_default() += hour.end.duration_since(hour.start).as_secs();
            }
            added.add(&spending);
        }
        let today = &mut self.days.entry(Self::date_of(span.end)).or_default().spending;
        for (name, &evictions) in &reading.evictions {
            today.provisioners.entry(name.clone()).or_default().evictions += evictions;
            added.provisioners.entry(name.clone()).or_default().evictions += evictions;
        }
        self.update_savings(&charges, &span);
        self.until = span.end;
        self.trim(Self::date_of(oldest));
        added
    }

    /// What the `charges` come to within `period`, which lies in one clock hour.
    fn settle(&mut self, reading: &Reading, charges: &[Charge], period: &Range<Timestamp>) -> Spending {
        let (snapshot, usage) = (&reading.snapshot, reading.usage(charges, period));
        let settled = Settlement::of(snapshot, &usage, period);
        let spending = reading.spending(charges, period, &usage, &settled);
        self.book_uncovered(period.start, settled.0.uncovered);

        self.close_hour(snapshot, period.start);
        self.open_hour = self.open_hour.take().or_else(|| OpenHour::starting(snapshot, period.start));
        if let Some(open) = &mut self.open_hour {
            open.extend(period.end, usage, &settled.0);
        }
        self.close_hour(snapshot, period.end);
        spending
    }

    /// Books the correction of the open hour, unless that goes on at `time`.
    fn close_hour(&mut self, snapshot: &Snapshot, time: Timestamp) {
        let Some(closed) = self.open_hour.take_if(|open| !open.continues_at(snapshot, time)) else { return };
        let Some(Settlement { spent, commitments, uncovered }) = closed.correction(snapshot) else { return };
        self.book_uncovered(closed.span.start, uncovered);
        let day = &mut self.days.entry(Self::date_of(closed.span.start)).or_default().spending;
        for (name, amount) in spent {
            entry_or_others(&mut day.provisioners, name).spent += amount;
        }
        for (name, totals) in commitments {
            *entry_or_others(&mut day.commitments, name) += totals;
        }
    }

    fn book_uncovered(&mut self, time: Timestamp, more: UncoveredUse) {
        let time = TimeZone::UTC.to_datetime(time);
        *self.days.entry(time.date()).or_default().uncovered.entry(time.hour()).or_default() += more;
    }

    /// The use that further commitments would have covered in every whole hour from the date of `since` on.
    ///
    /// `None` if no daemon has seen one of those in full.
    pub fn steady_use(&self, since: Timestamp) -> Option<SteadyUse> {
        let recorded = self.uncovered_since?..=self.until - SignedDuration::from_secs(HOUR);
        let mut whole = Vec::new();
        for (date, day) in self.days.range(Self::date_of(since)..) {
            let is_whole = |hour: i8| {
                let start = date.to_datetime(Time::new(hour, 0, 0, 0).ok()?);
                Some(recorded.contains(&TimeZone::UTC.to_timestamp(start).ok()?) && !day.unseen.contains_key(&hour))
            };
            whole.extend(day.uncovered.iter().filter(|(hour, _)| is_whole(**hour) == Some(true)).map(|(_, it)| it));
        }
        let least = |amount: fn(&UncoveredUse) -> Money| whole.iter().map(|it| amount(it).max(Money::default())).min();
        let (on_demand, with_spot) = (least(|it| it.on_demand)?, least(|it| it.on_demand + it.spot)?);
        Some(SteadyUse { hours: whole.len(), on_demand, with_spot })
    }

    fn update_savings(&mut self, charges: &[Charge], span: &Range<Timestamp>) {
        let by_provisioner = charges.iter().into_group_map_by(|charge| charge.provisioner);
        for &name in by_provisioner.keys() {
            self.savings.entry(name.clone()).or_default();
        }
        self.savings.retain(|name, savings| {
            savings.update(by_provisioner.get(name).map_or(&[], Vec::as_slice), span);
            !savings.is_empty()
        });
    }

    fn trim(&mut self, oldest: Date) {
        self.days = self.days.split_off(&oldest);
        for (age, day) in self.days.values_mut().rev().enumerate() {
            fold(&mut day.spending.provisioners, MOST_PROVISIONERS, |totals| totals.spent);
            fold(&mut day.spending.namespaces, MOST_NAMESPACES, |&spent| spent);
            fold(&mut day.spending.commitments, MOST_COMMITMENTS, |totals| totals.spent);
            day.spending.namespaces.retain(|_, _| age == 0);
        }
    }
}

/// `span`, cut at each full hour, and where a Commitment starts or ends.
fn periods(span: &Range<Timestamp>, snapshot: &Snapshot) -> impl Iterator<Item = Range<Timestamp>> {
    let full_hours = (span.start.as_second() / HOUR + 1..).map_while(|hour| Timestamp::from_second(hour * HOUR).ok());
    let cuts = [span.start].into_iter().chain(full_hours.take_while(|&hour| hour < span.end)).chain([span.end]);
    let terms =
        snapshot.commitments().flat_map(|it| [Some(it.meta.created), it.spec.as_ref().ok().and_then(|it| it.until)]);
    let cuts = cuts.chain(terms.flatten().filter(|time| span.contains(time))).sorted();
    cuts.tuple_windows().filter(|(start, end)| start < end).map(|(start, end)| start..end)
}

/// The entry that has the money of `name`, which may have been added to [`OTHERS`].
fn entry_or_others<T: Default>(entries: &mut BTreeMap<Name, T>, name: Name) -> &mut T {
    let is_folded = !entries.contains_key(&name) && entries.contains_key(OTHERS);
    entries.entry(if is_folded { OTHERS.into() } else { name }).or_default()
}

/// Adds up all but the `most` entries that have `spent` most under [`OTHERS`].
fn fold<T: AddAssign + Default>(entries: &mut BTreeMap<Name, T>, most: usize, spent: impl Fn(&T) -> Money) {
    if entries.len() <= most + 1 {
        return;
    }
    let named = entries.iter().filter(|(name, _)| **name != OTHERS).sorted_by_key(|(_, it)| Reverse(spent(it)));
    let cheapest: BTreeSet<_> = named.skip(most).map(|(name, _)| name.clone()).collect();
    for (_, entry) in entries.extract_if(.., |name, _| cheapest.contains(name)).collect_vec() {
        *entries.entry(OTHERS.into()).or_default() += entry;
    }
}
