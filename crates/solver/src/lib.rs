//! Pods and offerings in, a plan and a lower bound out.
//!
//! The solver asks the price first, and works on counts of pods that are alike. [`solve`] takes these steps:
//!
//! | Step | Module | What it does |
//! |---|---|---|
//! | 1 | `survey` | Merges the pods that no rule can tell apart into *groups*, and the nodes into *sites*. Each rule between pods becomes a test on a counter, a *tally*. |
//! | 2 | `allot` | Fills the hosts, and settles the zone, or other wide domain, of each pod that cares. What is left is *lots*, whose only rules are the sites that they may go to and caps for each node. |
//! | 3 | `propose`, `pack` | Packs the lots onto the cheapest offerings, the heaviest pool first and within the limits. Equal prices go to the emptiest zone. |
//! | 4 | `ratify` | Makes the proposed moves in an order that the scheduler would accept, and leaves out any that it would refuse. |
//! | 5 | `mend` | Places what was left out wherever it fits, and buys for it, until no pod fits any node or any further node. |
//! | 6 | `deal` | Hands each group's room to its workloads so that replicas end up apart. |
//! | 7 | `reason` | Says why each remaining pod goes nowhere. |
//!
//! Steps 2 and 3 make the plan cheap and may be wrong in rare cases. Steps 4 and 5 make it valid and complete, and
//! most often have nothing to change. They share a `draft`, the plan so far, whose `ledger` holds the tallies.
//!
//! [`fallbacks`] and [`lower_bound`] answer questions about a finished plan. The [`Referee`] applies the scheduler's
//! filters pod by pod and shares no logic with the rest, so that [`check`] can judge any plan.

mod allot;
mod amounts;
mod bound;
mod deal;
mod draft;
mod fallbacks;
mod interner;
mod ledger;
mod mend;
mod pack;
mod plan;
mod problem;
mod propose;
mod ratify;
mod reason;
mod referee;
mod solve;
mod survey;
mod vacancies;
mod zones;

pub use bound::lower_bound;
pub use fallbacks::fallbacks;
pub use plan::{Placement, Plan, PlannedNode, Unschedulable};
pub use problem::{Effort, Problem};
pub use reason::Reason;
pub use referee::{Hearing, Objection, Referee, Step, check};
pub use solve::solve;
