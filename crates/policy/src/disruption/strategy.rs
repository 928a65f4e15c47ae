//! The ways in which a move can be planned. The cheapest is tried first, and each failure leads to a safer one.

use itertools::Itertools;
use tenon_model::{Host, Pool, label};
use tenon_solver::{CostLimit, Plan, Problem, solve_resilient, solve_without_preferences};

use super::displacement::Displacement;
use crate::reason::Blocker;

/// How a move plans for its pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Strategy {
    /// They take the free room, and the rest get the cheapest nodes. That is enough if no preference is met now.
    IgnorePreferences,
    /// They take the free room, and the rest get nodes that meet their preferences.
    FillFreeRoom,
    /// They get new nodes wherever the free room would break a preference.
    KeepPreferences,
    /// One node is replaced with a cheaper one in its zone, which has room for all of its pods in any order.
    Downsize,
    /// They all get new nodes, because in the free room their replicas would end up closer together.
    NewNodesOnly,
}

impl Strategy {
    /// No other is cheaper.
    pub(super) const FIRST: Self = Self::IgnorePreferences;

    /// What to try once `blocker` has ruled this one out.
    pub(super) fn next(self, blocker: &Blocker, displacement: &Displacement) -> Option<Self> {
        match (self, blocker) {
            (Self::IgnorePreferences, Blocker::Preferences(_)) => Some(Self::FillFreeRoom),
            (Self::FillFreeRoom, Blocker::Preferences(_)) => Some(Self::KeepPreferences),
            (Self::Downsize | Self::NewNodesOnly, _) => None,
            _ => (displacement.nodes.len() == 1).then_some(Self::Downsize),
        }
    }

    /// Whether the new nodes are opened before the drain. Only then can the scheduler prefer them to the free room.
    pub(super) fn opens_before_drain(self, displacement: &Displacement) -> bool {
        match self {
            Self::IgnorePreferences | Self::FillFreeRoom => false,
            Self::KeepPreferences | Self::NewNodesOnly => true,
            Self::Downsize => displacement.with_preferences().next().is_some(),
        }
    }

    pub(super) fn solve(self, problem: &Problem, displacement: &Displacement, limit: CostLimit) -> Plan {
        // The solver would rather break a preference than launch a node.
        let closed_hosts = || problem.hosts.iter().map(|host| Host { closed: true, ..host.clone() }).collect_vec();
        match self {
            Self::IgnorePreferences => solve_without_preferences(problem, limit),
            Self::FillFreeRoom => solve_resilient(problem, limit),
            Self::KeepPreferences | Self::NewNodesOnly => {
                solve_resilient(&Problem { hosts: &closed_hosts(), ..*problem }, limit)
            }
            Self::Downsize => {
                let pools = problem.pools.iter().map(|pool| for_one_node(pool, displacement)).collect_vec();
                let mut plan = solve_resilient(&Problem { hosts: &closed_hosts(), pools: &pools, ..*problem }, limit);
                // The plan has to point into the whole pools.
                for node in &mut plan.nodes {
                    let chosen = &pools[node.pool].choices[node.choice];
                    node.choice = problem.pools[node.pool].choices.iter().take_while(|it| *it != chosen).count();
                }
                plan
            }
        }
    }
}

/// `pool`, able to launch only one node of the displaced node's Provisioner and zone.
fn for_one_node(pool: &Pool, displacement: &Displacement) -> Pool {
    let (mut pool, labels) = (pool.clone(), &displacement.nodes[0].labels);
    let is_own = labels.get(label::PROVISIONER) == Some(&pool.name);
    pool.choices.retain(|choice| is_own && labels.get(label::ZONE) == Some(&choice.offering.zone));
    pool.spec.limits.cap_nodes(pool.usage.nodes + 1);
    pool
}
