//! The nodes and their pods, in the form that the scheduler's filters read.

use std::collections::BTreeMap;

use tenon_model::{Host, Name, Shape};
use tenon_solver::{FilterFailure, SchedulerFilters};

pub(super) struct SchedulerCache {
    pub(super) filters: SchedulerFilters,
    /// Each node's index among the filters' hosts.
    pub(super) index: BTreeMap<Name, usize>,
}

impl SchedulerCache {
    pub(super) fn new(hosts: Vec<Host>) -> Self {
        let index = hosts.iter().map(|host| host.name.clone()).zip(0..).collect();
        Self { filters: SchedulerFilters::new(hosts), index }
    }

    pub(super) fn place(&mut self, shape: &Shape, node: &Name) {
        if let Some(&host) = self.index.get(node) {
            self.filters.place(shape, host);
        }
    }

    /// Why a pod of this shape does not fit `node`.
    pub(super) fn failure(&self, shape: &Shape, node: &Name) -> Option<FilterFailure> {
        self.index.get(node).map_or(Some(FilterFailure::Closed), |&host| self.filters.pre_filter(shape).failure(host))
    }
}
