//! Capacity reservations as choices of a pool.

use std::sync::Arc;

use itertools::Itertools;

use super::{Choice, NodeTemplate, Pool, PoolLabels, label_sets, sort_by_price};
use crate::provisioner::CapacityReservation;
use crate::{Catalog, Host, Labelled, label};

impl Pool {
    /// It with a choice for each of the `reservations` that its requirements allow, whether full or not.
    #[must_use]
    pub fn with_reservations(mut self, catalog: &Catalog, reservations: &[CapacityReservation]) -> Self {
        let (spec, requirements) = (&self.spec, self.spec.effective_requirements());
        for (reservation, labels) in reservations.iter().cartesian_product(label_sets(&self.name, spec)) {
            let Some(instance_type) = catalog.instance_type(&reservation.instance_type) else { continue };
            // One request has one set of labels, so these also keep it to one reservation.
            let labels = labels.into_iter().chain(reservation.target.labels()).collect();
            let choice = Choice {
                offering: reservation.offering(),
                price: spec.pricing.in_reservation(instance_type),
                risk_percent: 0,
                template: Arc::new(NodeTemplate::new(instance_type, spec, PoolLabels::new(catalog, spec, labels))),
                capacity_reservation: Some(Arc::new(reservation.clone())),
                shortage: None,
            };
            if spec.aws.boots_on(instance_type) && requirements.iter().all(|it| it.matches(&choice)) {
                self.choices.push(choice);
            }
        }
        sort_by_price(&mut self.choices);
        self
    }

    /// Gives its reservations back the room that `nodes` take, for a plan that lays their pods out anew.
    pub fn vacate_reservations<'a>(&mut self, nodes: impl IntoIterator<Item = &'a Host>) {
        let taken = nodes.into_iter().filter_map(|node| node.label(label::RESERVATION_ID)).counts();
        for Choice { capacity_reservation, shortage, .. } in &mut self.choices {
            let Some(reservation) = capacity_reservation else { continue };
            let Some(&count) = taken.get(reservation.target.id.as_str()) else { continue };
            Arc::make_mut(reservation).free += count as u32;
            *shortage = None;
        }
    }
}
