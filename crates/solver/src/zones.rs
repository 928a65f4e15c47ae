//! Keeping the zones evenly filled.

use rustc_hash::FxHashMap;
use tenon_model::{Labelled, Resource, Resources, label};

use crate::survey::Survey;

/// How much CPU each zone has.
pub(crate) struct Zones<'a> {
    survey: &'a Survey<'a>,
    cpu: FxHashMap<&'a str, i64>,
}

impl<'a> Zones<'a> {
    /// The zones as the hosts fill them.
    pub(crate) fn new(survey: &'a Survey<'a>) -> Self {
        let mut cpu = FxHashMap::default();
        for host in survey.problem.hosts {
            if let Some(zone) = host.label(label::ZONE) {
                *cpu.entry(zone).or_default() += host.allocatable.get(&Resource::Cpu);
            }
        }
        Self { survey, cpu }
    }

    /// How full the zone of `offer` is.
    pub(crate) fn fullness(&self, offer: usize) -> i64 {
        self.cpu.get(self.survey.choice(offer).offering.zone.as_str()).copied().unwrap_or(0)
    }

    /// Adds `amount`, so many times, to the zone of `offer`.
    pub(crate) fn add(&mut self, offer: usize, amount: &Resources, times: u32) {
        let cpu = self.cpu.entry(&self.survey.choice(offer).offering.zone).or_default();
        *cpu = cpu.saturating_add(amount.get(&Resource::Cpu).saturating_mul(times.into()));
    }

    /// Picks for each node, among offers that serve it equally, the one in the emptiest zone.
    pub(crate) fn balance(mut self, options: &[&[usize]]) -> Vec<usize> {
        let mut order: Vec<_> = (0..options.len()).collect();
        // Nodes that have no choice go first, and then the largest, so that the others can even them out.
        order.sort_by_key(|&node| (options[node].len() > 1, std::cmp::Reverse(options[node][0])));
        let mut picked = vec![0; options.len()];
        for node in order {
            let emptiest = options[node].iter().copied().min_by_key(|&offer| self.fullness(offer));
            picked[node] = emptiest.expect("the offer that the node was packed for");
            self.add(picked[node], &self.survey.choice(picked[node]).template.allocatable, 1);
        }
        picked
    }
}
