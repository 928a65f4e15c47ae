//! A plan in the user's words. Serialised, it is `plan -o json`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use tenon_model::{Bill, Price};
use tenon_policy::Preview;
use tenon_solver::{Problem, lower_bound};

use super::bill::BillReport;
use super::comparison::Comparison;
use super::node::NodeReport;
use crate::exposure::ExposureReport;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PlanReport {
    pub(super) nodes: Vec<NodeReport>,
    pub(super) unschedulable: Vec<UnschedulableRow>,
    pub(super) pods_on_existing_nodes: u32,
    pub(super) cost_per_hour: Price,
    /// What the plan would cost without resilience.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cheapest_per_hour: Option<Price>,
    /// No plan has a lower cost, or a lower bill.
    pub(super) lower_bound_per_hour: Price,
    #[serde(flatten)]
    pub(super) bill: Option<BillReport>,
    pub(super) exposure: ExposureReport,
    pub(super) solve_seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) repack: Option<Comparison>,
}

/// Pods of one workload that go nowhere, for one reason.
#[derive(Serialize)]
pub(super) struct UnschedulableRow {
    pub(super) workload: String,
    pub(super) pods: u32,
    pub(super) reason: String,
}

impl PlanReport {
    pub(super) fn new(preview: &Preview, solve_time: Duration) -> Self {
        let plan = &preview.plan;
        let mut waiting = BTreeMap::new();
        for pods in &plan.unschedulable {
            *waiting.entry((pods.shape.workload.to_string(), pods.reason.to_string())).or_default() += pods.count;
        }
        let bill = BillReport::new(preview);
        let least_cost = lower_bound(&Problem { bill: &Bill::default(), ..preview.problem() }, plan);
        Self {
            nodes: plan.nodes.iter().map(|node| NodeReport::planned(preview, node)).collect(),
            unschedulable: waiting
                .into_iter()
                .map(|((workload, reason), pods)| UnschedulableRow { workload, pods, reason })
                .collect(),
            pods_on_existing_nodes: plan.placed.iter().map(|placement| placement.count).sum(),
            cost_per_hour: plan.cost(),
            cheapest_per_hour: Some(plan.cost() - plan.premium),
            exposure: ExposureReport::of_plan(preview),
            lower_bound_per_hour: bill.iter().map(|it| it.bill_lower_bound_per_hour).fold(least_cost, Price::min),
            bill,
            solve_seconds: solve_time.as_secs_f64(),
            repack: None,
        }
    }

    /// What resilience adds to the cheapest plan's cost, and that in percent, if it adds anything.
    pub(super) fn premium(&self) -> Option<(Price, f64)> {
        let cheapest =
            self.cheapest_per_hour.filter(|&cheapest| Price::ZERO < cheapest && cheapest < self.cost_per_hour)?;
        let premium = self.cost_per_hour - cheapest;
        Some((premium, premium.dollars() / cheapest.dollars() * 100.0))
    }

    /// What the plan minimises, and the lower bound on that: with Commitments the bill, and otherwise its cost.
    pub(super) fn minimised(&self) -> (Price, Price) {
        let of_bill = |bill: &BillReport| (bill.bill_per_hour, bill.bill_lower_bound_per_hour);
        self.bill.as_ref().map_or((self.cost_per_hour, self.lower_bound_per_hour), of_bill)
    }

    /// How far that is above the lower bound, unless this says nothing.
    pub(super) fn gap_percent(&self) -> Option<f64> {
        let (cost, bound) = self.minimised();
        (bound > Price::ZERO).then(|| (cost.dollars() / bound.dollars() - 1.0) * 100.0)
    }
}
