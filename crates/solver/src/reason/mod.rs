//! Why pods go nowhere, in one sentence: the rule, the value and the nearest fix.
//!
//! An [`inquiry`] into each pool finds what stops it, and [`cause`] has the words.

mod amount;
mod cause;
mod inquiry;

use std::fmt;

use cause::UnschedulableCause;
use inquiry::{Inquiry, Stage};
use itertools::Itertools;
use tenon_model::{Name, Obstacle, Shortage};

use crate::draft::Draft;

/// Why pods go nowhere. It displays as one sentence, whose subject is the pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnschedulableReason {
    /// What stops the Provisioner that comes nearest, or each one that only a limit or a shortage stops.
    causes: Vec<UnschedulableCause>,
    shortages: Vec<(Name, Shortage)>,
}

impl fmt::Display for UnschedulableReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.causes.iter().format("; and ").fmt(f)
    }
}

impl UnschedulableReason {
    /// By Provisioner, the shortages without which the pods would fit.
    pub fn shortages(&self) -> &[(Name, Shortage)] {
        &self.shortages
    }

    pub(crate) fn obstacle(obstacle: &Obstacle) -> Self {
        Self { causes: vec![UnschedulableCause::Obstacle(obstacle.clone())], shortages: Vec::new() }
    }

    /// Why no further node takes a pod of `group`.
    pub(crate) fn find(draft: &mut Draft, group: usize) -> Self {
        let survey = draft.survey;
        let pools = survey.problem.pools.iter().enumerate();
        let mut shortages = Vec::new();
        let mut found = Vec::new();
        for (index, pool) in pools.sorted_by_key(|(_, pool)| std::cmp::Reverse(pool.spec.weight)) {
            let inquiry = Inquiry { survey, group: &survey.groups[group], index, pool };
            found.extend(inquiry.run(draft, &mut shortages));
        }
        let nearest = found.into_iter().max_set_by_key(|(stage, _)| *stage);
        let told = if matches!(nearest.first(), Some((Stage::Supply, _))) { nearest.len() } else { 1 };
        let causes = nearest.into_iter().take(told).map(|(_, cause)| cause).collect_vec();
        Self { causes: if causes.is_empty() { vec![UnschedulableCause::NoProvisioner] } else { causes }, shortages }
    }
}
