//! Applying the Commitments to the instances that run.

use std::sync::Arc;

use jiff::Timestamp;

use super::spec::Commitment;
use super::terms::{CommitmentClaim, Eligibility, Terms};
use crate::{Catalog, Choice, InstanceType, Offering, Price, ProvisionerSpec};

/// A share that is smaller than this is rounding error.
const NEGLIGIBLE: f64 = 1e-9;

/// The Commitments in force, and the on-demand instances that draw on them.
///
/// An hour costs the Commitments' [fees](Self::fees) and the price of every instance, less what is
/// [covered](Self::covered).
#[derive(Clone, Debug, Default)]
pub struct Bill {
    commitments: Arc<[Terms]>,
    /// The share of each Commitment that is there for these instances.
    available: Vec<f64>,
    /// How many instances there are of each kind.
    instances: Vec<(Arc<Eligibility>, u32)>,
    /// Their claims in the order in which AWS applies them, each after its index into `instances`.
    claims: Vec<(usize, CommitmentClaim)>,
}

/// What the Commitments of a [`Bill`] pay for.
#[derive(Clone, Debug, PartialEq)]
pub struct Coverage {
    /// What they take off the instances' prices.
    pub covered: Price,
    /// The share of each Commitment that no instance uses.
    pub unused: Vec<f64>,
    /// How many instances of each kind are not covered.
    uncovered: Vec<f64>,
}

impl Bill {
    /// A bill without instances, under those of `commitments` that are valid and have not ended by `now`.
    pub fn new<'a>(commitments: impl IntoIterator<Item = &'a Commitment>, catalog: &Catalog, now: Timestamp) -> Self {
        let terms = |it: &Commitment| Some(Terms::new(&it.meta.name, it.active_at(now)?, catalog));
        let commitments: Arc<[Terms]> = commitments.into_iter().filter_map(terms).collect();
        Self { available: vec![1.0; commitments.len()], commitments, ..Self::default() }
    }

    /// The Commitments in force.
    pub fn commitments(&self) -> &[Terms] {
        &self.commitments
    }

    /// What they cost, whether they are used or not.
    pub fn fees(&self) -> Price {
        self.commitments.iter().map(|terms| terms.fee).sum()
    }

    /// How they apply to an instance of `offering` that costs `price` under `spec`, unless none covers it.
    pub fn eligibility(
        &self,
        instance_type: &InstanceType,
        offering: &Offering,
        price: Price,
        spec: Option<&ProvisionerSpec>,
    ) -> Option<Arc<Eligibility>> {
        Eligibility::new(&self.commitments, instance_type, offering, price, spec).map(Arc::new)
    }

    /// The same for a `choice` of a Provisioner with this `spec`.
    pub fn eligibility_of(&self, choice: &Choice, spec: &ProvisionerSpec) -> Option<Arc<Eligibility>> {
        self.eligibility(&choice.template.instance_type, &choice.offering, choice.price, Some(spec))
    }

    /// Whether the zone of an instance of this type bears on what covers it.
    pub fn tells_zones_apart(&self, instance_type: &str) -> bool {
        self.commitments.iter().any(|terms| terms.is_zonal_for(instance_type))
    }

    /// The instances that some Commitment could cover, with how many there are of each kind.
    pub fn instances(&self) -> &[(Arc<Eligibility>, u32)] {
        &self.instances
    }

    /// Adds `count` instances.
    pub fn add(&mut self, instance: &Arc<Eligibility>, count: u32) {
        match self.position(instance) {
            Some(kind) => self.instances[kind].1 += count,
            None => {
                for &claim in &instance.claims {
                    let order = |it: &CommitmentClaim| (it.rank, it.commitment);
                    let place = self.claims.partition_point(|(_, other)| order(other) <= order(&claim));
                    self.claims.insert(place, (self.instances.len(), claim));
                }
                self.instances.push((instance.clone(), count));
            }
        }
    }

    /// Adds an instance of a `choice` of a Provisioner with this `spec`, if any Commitment could cover it.
    pub fn add_choice(&mut self, choice: &Choice, spec: &ProvisionerSpec) {
        self.eligibility_of(choice, spec).inspect(|instance| self.add(instance, 1));
    }

    /// Undoes [`Self::add_choice`].
    pub fn remove_choice(&mut self, choice: &Choice, spec: &ProvisionerSpec) {
        self.eligibility_of(choice, spec).inspect(|instance| self.remove(instance, 1));
    }

    /// Removes `count` instances, or as many as it has.
    pub fn remove(&mut self, instance: &Arc<Eligibility>, count: u32) {
        let Some(kind) = self.position(instance) else { return };
        self.instances[kind].1 = self.instances[kind].1.saturating_sub(count);
        // Instances that were only tried out must not slow down later answers.
        if self.instances.pop_if(|(_, count)| *count == 0).is_some() {
            self.claims.retain(|&(kind, _)| kind < self.instances.len());
        }
    }

    fn position(&self, instance: &Arc<Eligibility>) -> Option<usize> {
        self.instances.iter().position(|(other, _)| other == instance)
    }

    /// Applies the Commitments.
    pub fn coverage(&self) -> Coverage {
        let mut unused = self.available.clone();
        let mut uncovered: Vec<_> = self.instances.iter().map(|&(_, count)| f64::from(count)).collect();
        let mut covered = 0.0;
        for &(kind, CommitmentClaim { commitment, share, .. }) in &self.claims {
            if unused[commitment] > 0.0 && uncovered[kind] > 0.0 {
                let instances = uncovered[kind].min(unused[commitment] / share);
                let left = unused[commitment] - instances * share;
                unused[commitment] = if left < NEGLIGIBLE { 0.0 } else { left };
                uncovered[kind] -= instances;
                covered += instances * self.instances[kind].0.coverable.nanos() as f64;
            }
        }
        Coverage { covered: Price::from_nanos(covered.round() as i64), unused, uncovered }
    }

    /// The same with `count` more instances.
    pub fn coverage_with(&mut self, instance: &Arc<Eligibility>, count: u32) -> Coverage {
        self.add(instance, count);
        let coverage = self.coverage();
        self.remove(instance, count);
        coverage
    }

    /// What the Commitments take off the instances' prices.
    pub fn covered(&self) -> Price {
        self.coverage().covered
    }

    /// What they take off the price of one such instance, on average. `coverage` is this bill's.
    pub fn covered_of(&self, instance: &Arc<Eligibility>, coverage: &Coverage) -> Price {
        let kind = self.position(instance).filter(|&kind| self.instances[kind].1 > 0);
        let share = kind.map_or(0.0, |kind| 1.0 - coverage.uncovered[kind] / f64::from(self.instances[kind].1));
        Price::saturating(instance.coverable.dollars() * share)
    }

    /// A bill without instances, which has one of so many equal `parts` of what these leave unused.
    #[must_use]
    pub fn part_of_unused(&self, parts: u32) -> Self {
        let available = self.coverage().unused.iter().map(|unused| unused / f64::from(parts)).collect();
        Self { commitments: self.commitments.clone(), available, ..Self::default() }
    }
}
