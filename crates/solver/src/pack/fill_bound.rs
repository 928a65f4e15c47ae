//! A lower bound that knows what fits on one node.
//!
//! The bound of [`values`](super::values) lets pods be cut to fit, which is far off where a node holds only a few. Here
//! the linear program of [`bulk`](super::bulk) gets whole fills from the [`knapsack`](super::knapsack), until that has
//! shown that no fill is worth more than its bin's price. The program's duals are then true values.

use typed_index_collections::ti_vec;

use super::bins::Bins;
use super::item::total_value;
use super::knapsack::better_fill;
use super::pattern::Pattern;
use super::simplex::Simplex;
use super::values::Relaxation;

/// A fill has to be worth this many times its price to count as better. The bound is lower by as much.
const BETTER: f64 = 1.0005;
/// The program's matrix is dense, so it is too slow for more items than this.
const MAX_ITEMS: usize = 256;

/// The bound, unless proving it takes more than `work`.
pub(crate) fn relax_by_fills(bins: &Bins, mut work: u64) -> Option<Relaxation> {
    let items = bins.demand.len();
    if items > MAX_ITEMS {
        return None;
    }
    let (mut simplex, mut known, mut values) = (Simplex::new(bins), Vec::new(), ti_vec![0.0; bins.items.len()]);
    loop {
        while simplex.improve(bins, &known, &mut values).is_some() {
            work = work.checked_sub(simplex.work_of_a_pivot(&known))?;
        }
        let before = known.len();
        for (id, bin) in bins.iter_enumerated() {
            let better = better_fill(bins, bin, &values, bin.price * BETTER, &mut work).ok()?;
            known.extend(better.map(|items| Pattern { bin: id, items, times: 1 }));
        }
        if known.len() == before {
            values.iter_mut().for_each(|value| *value = value.max(0.0) / BETTER);
            return Some(Relaxation { bound: total_value(&bins.demand, &values), values });
        }
    }
}
