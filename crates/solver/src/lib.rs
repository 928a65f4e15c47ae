//! Pods and offerings in, a plan and a lower bound out.
//!
//! Placing pods one by one and pricing the nodes afterwards is slow and dear. This solver works on counts of pods that
//! are alike, and asks the price first: it gives each pod a value, the share of a node's price that it should cost,
//! and buys the node whose contents are worth the most for its price, as often as the counts allow.
//!
//! That packer (`pack`) knows sizes, prices and caps for each node. It knows nothing of zones or affinity. So the steps
//! before it reduce the scheduler's rules to what it knows, and those after it hold its answer to the real rules.
//!
//! # The steps of [`solve()`]
//!
//! 1. `survey` reads the [`Problem`] into numbers, and `order` decides which pods go first.
//! 2. `propose` makes the plan cheap, and may break a rule in rare cases:
//!    - `allot` fills the hosts, and settles the zone of each pod that cares;
//!    - `pack` buys for the rest, from the pool of the highest weight down and within the limits;
//!    - `zones` breaks ties in price in favour of the emptiest zone.
//! 3. `ratify` makes it valid. It makes the proposed moves in an order that the scheduler would accept, and leaves out
//!    any that it would refuse.
//! 4. `mend` makes it complete. It places what was left out, and buys for it. Most often nothing was.
//! 5. `publish` turns it into a [`Plan`]:
//!    - `deal` hands each group's room to its workloads, so that replicas end up apart;
//!    - `reason` says why each remaining pod goes nowhere.
//!
//! Steps 2 to 5 work on a `draft`, the plan so far, which knows what the scheduler would accept next. If pods are left
//! waiting that preferences may have crowded out, the steps run again without preferences.
//!
//! # Words
//!
//! | Word | Meaning |
//! |---|---|
//! | Host | A node that is there already, or on its way |
//! | Pool | A Provisioner, with the offerings that it allows: its *choices* |
//! | Offer | One choice of one pool, with the room that the DaemonSets leave on it |
//! | Headroom | What is unused of the pools' limits. A new node *draws* on it |
//! | Group | Pending pods that no rule can tell apart, whatever their workloads |
//! | Tally | A count of certain pods in each topology domain. Each rule between pods is a test on one |
//! | Local, wide | A tally is local if each node is a domain, and wide if domains are larger, as zones are |
//! | Place | Nodes that no rule between pods can tell apart: typically a zone |
//! | Site | Nodes of one place that selectors and taints cannot tell apart either, so only size and price differ |
//! | Lot | Pods that go on one new node together, at any of some sites: mostly a single pod |
//! | Move | So many pods of one group going onto one node |
//!
//! Nearly every `usize` is an index into one of the survey's lists or the draft's nodes, and is named after what it
//! points at. A `(usize, u32)` is such an index with a count.
//!
//! # About a finished plan
//!
//! [`lower_bound`] says how far from the best it can be, and [`fallbacks()`] what else each of its nodes could be. The
//! [`SchedulerFilters`] applies the scheduler's filters pod by pod and shares no logic with the rest, so that [`check`] can
//! judge any plan.

// What is asked and answered.
mod plan;
mod problem;

// The steps.
mod allot;
mod deal;
mod draft;
mod mend;
mod order;
mod pack;
mod propose;
mod publish;
mod ratify;
mod reason;
mod solve;
mod survey;
mod zones;

// About a finished plan.
mod bound;
mod fallbacks;
mod filters;

// Small containers.
mod amounts;
mod counts;
mod interner;
mod slots;

pub use bound::lower_bound;
pub use fallbacks::fallbacks;
pub use filters::{FilterFailure, PodBinding, PreFilterState, SchedulerFilters, check};
pub use plan::{Placement, Plan, PlannedNode, Unschedulable};
pub use problem::{Effort, Problem};
pub use reason::UnschedulableReason;
pub use solve::solve;
