//! Keeping the zones evenly filled.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tenon_model::{Labelled, Resource, Resources, label};

use crate::compile::CompiledProblem;
use crate::ids::OfferId;

/// How much CPU each zone has.
pub(crate) struct ZoneBalance<'a> {
    compiled: &'a CompiledProblem<'a>,
    cpu: FxHashMap<&'a str, i64>,
}

impl<'a> ZoneBalance<'a> {
    /// Starts with the hosts' CPU.
    pub(crate) fn new(compiled: &'a CompiledProblem<'a>) -> Self {
        let mut cpu = FxHashMap::default();
        for host in compiled.problem.hosts {
            if let Some(zone) = host.label(label::ZONE) {
                *cpu.entry(zone).or_default() += host.allocatable.get(&Resource::Cpu);
            }
        }
        Self { compiled, cpu }
    }

    /// The CPU in the zone of `offer`.
    pub(crate) fn cpu(&self, offer: OfferId) -> i64 {
        self.cpu.get(self.compiled.choice(offer).offering.zone.as_str()).copied().unwrap_or(0)
    }

    /// Adds `times` copies of `amount` to the zone of `offer`.
    pub(crate) fn add(&mut self, offer: OfferId, amount: &Resources, times: u32) {
        let cpu = self.cpu.entry(&self.compiled.choice(offer).offering.zone).or_default();
        *cpu = cpu.saturating_add(amount.get(&Resource::Cpu).saturating_mul(times.into()));
    }

    /// Adds a node of `offer`.
    pub(crate) fn add_node(&mut self, offer: OfferId) {
        self.add(offer, &self.compiled.choice(offer).template.allocatable, 1);
    }

    /// Undoes [`Self::add_node`].
    pub(crate) fn remove_node(&mut self, offer: OfferId) {
        let choice = self.compiled.choice(offer);
        *self.cpu.entry(&choice.offering.zone).or_default() -= choice.template.allocatable.get(&Resource::Cpu);
    }

    /// `options` has the equally good offers for each new node. This picks the one in the zone with the least CPU.
    pub(crate) fn pick(mut self, options: &[&[OfferId]]) -> Vec<OfferId> {
        let mut picked = options.iter().map(|offers| offers[0]).collect_vec();
        // Nodes with a single option go first, and then the most expensive, so that the others can even the zones out.
        let order = picked.iter_mut().zip(options).sorted_by_key(|(_, offers)| (offers.len() > 1, Reverse(offers[0])));
        for (picked, offers) in order {
            *picked = offers.iter().copied().min_by_key(|&offer| self.cpu(offer)).unwrap_or(*picked);
            self.add_node(*picked);
        }
        picked
    }
}
