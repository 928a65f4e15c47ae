//! Weights that make one size of several resources, and the multiplicative steps by which a search tunes them.

use std::ops::Deref;

use itertools::Itertools;

use crate::amounts::Amounts;

/// It dereferences to the weight of one unit of each resource.
#[derive(Clone, Debug)]
pub(super) struct ResourceWeights {
    weights: Vec<f64>,
    /// What share of the whole one unit of each resource is.
    unit_shares: Vec<f64>,
}

impl ResourceWeights {
    /// Weights under which each resource of `whole` counts alike. A resource that `whole` lacks weighs zero.
    pub(super) fn even_in(whole: &Amounts) -> Self {
        let unit_shares = whole.iter().map(|&units| if units > 0 { 1.0 / units as f64 } else { 0.0 }).collect_vec();
        Self { weights: unit_shares.clone(), unit_shares }
    }

    pub(super) fn scale(&mut self, factor: f64) {
        self.weights.iter_mut().for_each(|weight| *weight *= factor);
    }

    /// Changes the weight of the resource that `part` has the largest share of, and the others in proportion.
    ///
    /// Step 1 changes it by the fraction `rate`, and later steps by less and less.
    pub(super) fn shift(&mut self, part: &Amounts, rate: f64, step: usize) {
        let shares = part.iter().zip(&self.unit_shares).map(|(&units, unit_share)| units as f64 * unit_share);
        let rate = rate / (step as f64).sqrt() / shares.clone().fold(f64::MIN_POSITIVE, f64::max);
        self.weights.iter_mut().zip(shares).for_each(|(weight, share)| *weight *= 1.0 + rate * share);
    }
}

impl Deref for ResourceWeights {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.weights
    }
}
