//! What a region sells. [`Catalog`] is the `--catalog` format.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{CapacityType, InstanceType, Labelled, Labels, Name, Offering, Price, label};

/// The instance types of a region.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Catalog {
    /// Such as `us-east-1`.
    pub region: Name,
    /// Some prices are estimates, not the account's own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
    /// It is the built-in one, which lacks many of the types that AWS sells.
    #[serde(skip)]
    pub built_in: bool,
    /// By the name of each zone, its ID.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub zone_ids: Arc<Labels>,
    /// The types, each once.
    pub instance_types: InstanceTypes,
}

impl Catalog {
    /// The type called `name`.
    pub fn instance_type(&self, name: &str) -> Option<&Arc<InstanceType>> {
        let InstanceTypes { all, positions } = &self.instance_types;
        let index = || all.iter().enumerate().rev().map(|(position, it)| (it.name.clone(), position)).collect();
        positions.get_or_init(index).get(name).map(|&position| &all[position])
    }

    /// The price of `offering`, if it is sold. EC2 bills a reserved instance's hour at the on-demand price.
    pub fn price(&self, offering: &Offering) -> Option<Price> {
        let instance_type = self.instance_type(&offering.instance_type)?;
        let listed =
            |paid_by| instance_type.offerings.iter().find(|it| it.capacity_type == paid_by && it.zone == offering.zone);
        let on_demand = || listed(CapacityType::OnDemand).filter(|_| offering.capacity_type == CapacityType::Reserved);
        Some(listed(offering.capacity_type).or_else(on_demand)?.price)
    }

    /// The labels that a node of `offering` has under any Provisioner.
    pub(crate) fn labelled<'a>(
        &'a self,
        instance_type: &'a InstanceType,
        offering: &'a Offering,
    ) -> OfferingLabels<'a> {
        OfferingLabels { region: &self.region, zone_ids: &self.zone_ids, instance_type, offering }
    }
}

/// A list of instance types. A region has over a thousand, and each pass looks some up for every Machine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct InstanceTypes {
    all: Vec<Arc<InstanceType>>,
    /// The position of each, from the first look-up until the list is changed.
    #[serde(skip)]
    positions: OnceLock<FxHashMap<Name, usize>>,
}

impl Deref for InstanceTypes {
    type Target = Vec<Arc<InstanceType>>;

    fn deref(&self) -> &Self::Target {
        &self.all
    }
}

impl DerefMut for InstanceTypes {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.positions.take();
        &mut self.all
    }
}

impl FromIterator<Arc<InstanceType>> for InstanceTypes {
    fn from_iter<T: IntoIterator<Item = Arc<InstanceType>>>(types: T) -> Self {
        Self { all: types.into_iter().collect(), positions: OnceLock::new() }
    }
}

impl<const N: usize> From<[Arc<InstanceType>; N]> for InstanceTypes {
    fn from(types: [Arc<InstanceType>; N]) -> Self {
        types.into_iter().collect()
    }
}

impl PartialEq for InstanceTypes {
    fn eq(&self, other: &Self) -> bool {
        self.all == other.all
    }
}

impl Eq for InstanceTypes {}

impl<'a> IntoIterator for &'a InstanceTypes {
    type Item = &'a Arc<InstanceType>;
    type IntoIter = std::slice::Iter<'a, Arc<InstanceType>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// The labels that a node of one offering has under any Provisioner.
pub(crate) struct OfferingLabels<'a> {
    pub region: &'a str,
    pub zone_ids: &'a Labels,
    pub instance_type: &'a InstanceType,
    pub offering: &'a Offering,
}

impl<'a> OfferingLabels<'a> {
    pub(crate) fn get(&self, key: &str) -> Option<&'a str> {
        match label::canonical(key) {
            label::ZONE => Some(&self.offering.zone),
            label::ZONE_ID => self.zone_ids.label(&self.offering.zone),
            label::CAPACITY_TYPE => Some(self.offering.capacity_type.into()),
            label::INSTANCE_TYPE => Some(&self.offering.instance_type),
            label::REGION => Some(self.region),
            key => self.instance_type.labels.label(key),
        }
    }
}

impl Labelled for OfferingLabels<'_> {
    fn label(&self, key: &str) -> Option<&str> {
        self.get(key)
    }
}
