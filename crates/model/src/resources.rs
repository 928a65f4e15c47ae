//! What a pod requests and a node offers.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Sub, SubAssign};

use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use crate::{Name, Quantity};

/// Something countable. Its unit is the scheduler's: millicores for CPU, bytes or whole things for the rest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    /// CPU.
    Cpu,
    /// Memory.
    Memory,
    /// The node's own disk.
    EphemeralStorage,
    /// Pod slots.
    Pods,
    /// Slots for EBS volumes.
    VolumeAttachments,
    /// GPUs, huge pages and whatever else a node advertises.
    Extended(Name),
}

const CORE: [Resource; 5] =
    [Resource::Cpu, Resource::Memory, Resource::EphemeralStorage, Resource::Pods, Resource::VolumeAttachments];

impl Resource {
    /// The resource that Kubernetes calls `name`.
    pub fn named(name: &str) -> Self {
        CORE.into_iter().find(|core| core.name() == name).unwrap_or_else(|| Self::Extended(name.into()))
    }

    /// What Kubernetes calls it.
    pub fn name(&self) -> &str {
        match self {
            Self::Cpu => "cpu",
            Self::Memory => "memory",
            Self::EphemeralStorage => "ephemeral-storage",
            Self::Pods => "pods",
            Self::VolumeAttachments => "attachable-volumes-aws-ebs",
            Self::Extended(name) => name,
        }
    }

    /// `quantity` in this resource's unit.
    pub fn units(&self, quantity: Quantity) -> i64 {
        if *self == Self::Cpu { quantity.to_milli() } else { quantity.to_whole() }
    }

    /// So many of this resource's units, as people write them.
    pub fn quantity(&self, units: i64) -> Quantity {
        if *self == Self::Cpu { Quantity::milli(units) } else { Quantity::whole(units) }
    }

    /// Whether this is memory set aside as huge pages.
    pub fn is_huge_pages(&self) -> bool {
        self.name().starts_with("hugepages-")
    }

    fn slot(&self) -> Result<usize, &Name> {
        match self {
            Self::Cpu => Ok(0),
            Self::Memory => Ok(1),
            Self::EphemeralStorage => Ok(2),
            Self::Pods => Ok(3),
            Self::VolumeAttachments => Ok(4),
            Self::Extended(name) => Err(name),
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// An amount of each resource. What is not named is zero. Arithmetic saturates, and may go below zero.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "BTreeMap<Name, Quantity>", into = "BTreeMap<Name, Quantity>")]
pub struct Resources {
    core: [i64; CORE.len()],
    /// In order and without zeros, so that equal amounts compare equal. It is nearly always empty.
    extended: Box<[(Name, i64)]>,
}

impl Resources {
    /// The amount of `resource`, in its unit.
    pub fn get(&self, resource: &Resource) -> i64 {
        match resource.slot() {
            Ok(slot) => self.core[slot],
            Err(name) => self.get_extended(name),
        }
    }

    fn get_extended(&self, name: &Name) -> i64 {
        self.extended.iter().find(|(own, _)| own == name).map_or(0, |&(_, units)| units)
    }

    /// Replaces the amount of `resource`.
    pub fn set(&mut self, resource: &Resource, units: i64) {
        match resource.slot() {
            Ok(slot) => self.core[slot] = units,
            Err(name) => self.set_extended(name, units),
        }
    }

    fn set_extended(&mut self, name: &Name, units: i64) {
        let mut extended = std::mem::take(&mut self.extended).into_vec();
        match extended.binary_search_by(|(own, _)| own.cmp(name)) {
            Ok(index) => extended[index].1 = units,
            Err(index) => extended.insert(index, (name.clone(), units)),
        }
        extended.retain(|&(_, units)| units != 0);
        self.extended = extended.into();
    }

    /// These amounts, with that of `resource` replaced.
    #[must_use]
    pub fn with(mut self, resource: &Resource, units: i64) -> Self {
        self.set(resource, units);
        self
    }

    /// The amounts that are not zero.
    pub fn iter(&self) -> impl Iterator<Item = (Resource, i64)> {
        CORE.into_iter().zip(self.core).filter(|&(_, units)| units != 0).chain(self.extended())
    }

    /// The extended resources among them.
    pub fn extended(&self) -> impl Iterator<Item = (Resource, i64)> {
        self.extended.iter().map(|(name, units)| (Resource::Extended(name.clone()), *units))
    }

    /// Whether every amount is zero.
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// The first resource of which `room` has too little. As in the scheduler, what is not requested is not checked.
    pub fn short_of(&self, room: &Self) -> Option<Resource> {
        if self.fits_in(room) {
            return None;
        }
        self.iter().find(|(resource, units)| *units > room.get(resource)).map(|(resource, _)| resource)
    }

    /// Whether this request fits in `room`.
    pub fn fits_in(&self, room: &Self) -> bool {
        self.core.iter().zip(&room.core).all(|(&units, &left)| units == 0 || units <= left)
            && self.extended.iter().all(|(name, units)| *units <= room.get_extended(name))
    }

    /// How many times this request fits in `room`.
    pub fn times_in(&self, room: &Self) -> u32 {
        let times = self.iter().map(|(resource, units)| room.get(&resource) / units).min();
        u32::try_from(times.unwrap_or(i64::MAX).max(0)).unwrap_or(u32::MAX)
    }

    /// The larger amount of each resource.
    #[must_use]
    pub fn max(mut self, other: &Self) -> Self {
        self.combine(other, i64::max);
        self
    }

    /// Applies `merge` to each resource that `other` has.
    fn combine(&mut self, other: &Self, merge: impl Fn(i64, i64) -> i64) {
        for (own, &units) in self.core.iter_mut().zip(&other.core).filter(|(_, units)| **units != 0) {
            *own = merge(*own, units);
        }
        for (name, units) in &other.extended {
            self.set_extended(name, merge(self.get_extended(name), *units));
        }
    }
}

impl AddAssign<&Self> for Resources {
    fn add_assign(&mut self, other: &Self) {
        self.combine(other, i64::saturating_add);
    }
}

impl SubAssign<&Self> for Resources {
    fn sub_assign(&mut self, other: &Self) {
        self.combine(other, i64::saturating_sub);
    }
}

impl Add<&Self> for Resources {
    type Output = Self;

    fn add(mut self, other: &Self) -> Self {
        self += other;
        self
    }
}

impl Sub<&Self> for Resources {
    type Output = Self;

    fn sub(mut self, other: &Self) -> Self {
        self -= other;
        self
    }
}

impl Mul<u32> for &Resources {
    type Output = Resources;

    fn mul(self, times: u32) -> Resources {
        let mut product = self.clone();
        product.combine(self, |_, units| units.saturating_mul(times.into()));
        product
    }
}

impl<R: std::borrow::Borrow<Self>> Sum<R> for Resources {
    fn sum<I: Iterator<Item = R>>(amounts: I) -> Self {
        amounts.fold(Self::default(), |total, amount| total + amount.borrow())
    }
}

impl FromIterator<(Resource, i64)> for Resources {
    fn from_iter<I: IntoIterator<Item = (Resource, i64)>>(amounts: I) -> Self {
        amounts.into_iter().fold(Self::default(), |all, (resource, units)| all.with(&resource, units))
    }
}

impl From<BTreeMap<Name, Quantity>> for Resources {
    fn from(quantities: BTreeMap<Name, Quantity>) -> Self {
        let amount = |(name, quantity): (Name, Quantity)| {
            let resource = Resource::named(&name);
            let units = resource.units(quantity);
            (resource, units)
        };
        quantities.into_iter().map(amount).collect()
    }
}

impl From<Resources> for BTreeMap<Name, Quantity> {
    fn from(resources: Resources) -> Self {
        resources.iter().map(|(resource, units)| (resource.name().into(), resource.quantity(units))).collect()
    }
}

impl JsonSchema for Resources {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Resources".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        BTreeMap::<String, Quantity>::json_schema(generator)
    }
}

impl fmt::Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amounts = self.iter().map(|(resource, units)| format!("{resource}={}", resource.quantity(units)));
        write!(f, "{{{}}}", amounts.format(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::resources;

    #[test]
    fn an_overcommitted_resource_stops_only_those_who_request_it() {
        let room = resources("cpu=1 memory=1Gi") - &resources("cpu=2");
        assert!(resources("memory=1Gi").fits_in(&room));
        assert_eq!(resources("cpu=1m").short_of(&room), Some(Resource::Cpu));
        assert_eq!(resources("cpu=1m").times_in(&room), 0);
    }

    #[test]
    fn the_scarcest_resource_decides_how_many_fit() {
        let room = resources("cpu=8 nvidia.com/gpu=5");
        assert_eq!(resources("cpu=1 nvidia.com/gpu=2").times_in(&room), 2);
    }

    #[test]
    fn extended_resources_are_equal_whichever_was_added_first() {
        let [gpu, efa] = ["nvidia.com/gpu=1", "vpc.amazonaws.com/efa=2"].map(resources);
        assert_eq!(efa.clone() + &gpu, gpu + &efa);
    }

    #[test]
    fn taking_away_all_of_an_extended_resource_leaves_no_trace() {
        let gpu = resources("nvidia.com/gpu=1");
        assert_eq!(gpu.clone() - &gpu, Resources::default());
    }
}
