//! How the baseline plans: first-fit decreasing.

use std::cmp::Reverse;

use itertools::Itertools;
use tenon_model::{InstanceId, Resource, Resources};

/// Where pods could go.
pub(crate) struct FirstFitPacker<'a> {
    /// The free room of each node that has enough for some pod.
    pub(crate) rooms: Vec<(&'a InstanceId, Resources)>,
    /// The index and the room of each choice, the cheapest first.
    pub(crate) sizes: Vec<(usize, Resources)>,
}

impl FirstFitPacker<'_> {
    /// The choices to buy for `pods` once the nodes that are not `leaving` are filled, unless it takes more than `most`.
    pub(crate) fn buy<'r>(
        &self,
        pods: impl Iterator<Item = &'r Resources>,
        leaving: &[InstanceId],
        most: usize,
    ) -> Option<Vec<usize>> {
        let staying = self.rooms.iter().filter(|(id, _)| !leaving.contains(id));
        let (mut rooms, mut new_nodes) = (staying.map(|(_, room)| room.clone()).collect_vec(), Vec::<Resources>::new());
        let size = |requests: &&Resources| Reverse((requests.get(&Resource::Cpu), requests.get(&Resource::Memory)));
        for requests in pods.sorted_by_key(size) {
            let has_room = |total: &&mut Resources| self.cheapest(&(Resources::clone(total) + requests)).is_some();
            if let Some(room) = rooms.iter_mut().find(|room| requests.fits_in(room)) {
                *room -= requests;
            } else if let Some(total) = new_nodes.iter_mut().find(has_room) {
                *total += requests;
            } else if new_nodes.len() < most {
                new_nodes.push(requests.clone());
            } else {
                return None;
            }
        }
        Some(new_nodes.iter().filter_map(|total| self.cheapest(total)).collect())
    }

    fn cheapest(&self, requests: &Resources) -> Option<usize> {
        self.sizes.iter().find(|(_, room)| requests.fits_in(room)).map(|&(choice, _)| choice)
    }
}
