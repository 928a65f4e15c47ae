//! The solver's output. Indices point into the [`Problem`](crate::Problem).

use tenon_model::{Bill, Price, Shape};

use crate::problem::Problem;
use crate::reason::UnschedulableReason;

/// Where each pod goes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// The nodes to buy.
    pub nodes: Vec<PlannedNode>,
    /// The pods that go on existing hosts.
    pub placed: Vec<Placement>,
    /// The pods that cannot be placed.
    pub unschedulable: Vec<Unschedulable>,
    /// An order in which the scheduler accepts the pods that have a spread or an affinity, or that one counts. The
    /// others may be bound at any time. Here the plan's nodes are numbered after the hosts.
    pub order: Vec<Placement>,
    /// What resilience has added to the cost of the cheapest plan. It is below zero if it found a cheaper one.
    pub premium: Price,
}

impl Plan {
    /// What the new nodes cost at their prices.
    pub fn cost(&self) -> Price {
        self.nodes.iter().map(|node| node.price).sum()
    }

    /// What they add to the bill of `problem`: their cost, less what its Commitments pay of that.
    pub fn added_bill(&self, problem: &Problem) -> Price {
        self.cost() - (self.bill(problem).covered() - problem.bill.covered())
    }

    /// The bill of `problem`, with the new nodes.
    pub fn bill(&self, problem: &Problem) -> Bill {
        let mut bill = problem.bill.clone();
        for PlannedNode { pool, choice, .. } in &self.nodes {
            let pool = &problem.pools[*pool];
            bill.add_choice(&pool.choices[*choice], &pool.spec);
        }
        bill
    }
}

/// A node to buy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlannedNode {
    /// Its Provisioner, as an index into the pools.
    pub pool: usize,
    /// Its offering, as an index into that pool's choices.
    pub choice: usize,
    /// That choice's price, with the surplus CPU credits that a burstable type's pods would use.
    pub price: Price,
    /// Its pods, in order, without the DaemonSets'.
    pub pods: Vec<(Shape, u32)>,
}

/// Pods that go on an existing host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    /// An index into the hosts.
    pub host: usize,
    /// The pods.
    pub shape: Shape,
    /// How many.
    pub count: u32,
}

/// Pods that cannot be placed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unschedulable {
    /// The pods.
    pub shape: Shape,
    /// How many.
    pub count: u32,
    /// Why.
    pub reason: UnschedulableReason,
}
