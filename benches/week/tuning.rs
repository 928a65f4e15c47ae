//! The same load with each of consolidation's settings changed in turn.

use std::sync::Arc;

use anyhow::{Result, ensure};
use jiff::SignedDuration;
use tenon_api::Manifests;
use tenon_model::provisioner::DisruptionSettings;
use tenon_model::{Catalog, Period, Price};
use tenon_sim::Simulation;

use crate::report;

type SettingsEdit = fn(&mut DisruptionSettings);

const EDITS: [(&str, SettingsEdit); 6] = [
    ("minSavingPerPod: 0.002", |it| it.min_saving_per_pod = Price::saturating(0.002)),
    ("minSavingPerPod: 0.02", |it| it.min_saving_per_pod = Price::saturating(0.02)),
    ("waitToEmpty: 0s", |it| it.wait_to_empty = Some(Period(SignedDuration::ZERO))),
    ("waitToEmpty: 2h", |it| it.wait_to_empty = Some(Period(SignedDuration::from_hours(2)))),
    ("consolidateAfter: 1m", |it| it.consolidate_after.0 = Some(SignedDuration::from_mins(1))),
    ("consolidateAfter: 15m", |it| it.consolidate_after.0 = Some(SignedDuration::from_mins(15))),
];

/// Prints a row for each edit to the Provisioners of the manifests that `read` returns.
pub(crate) fn run(read: impl Fn() -> Result<Manifests>, catalog: &Arc<Catalog>, seed: u64) -> Result<()> {
    for (name, edit) in EDITS {
        let mut manifests = read()?;
        manifests.provisioners.iter_mut().flat_map(|it| &mut it.spec).for_each(|spec| edit(&mut spec.disruption));
        let simulation = Simulation::new(manifests, catalog.clone())?;
        let outcome = report::row(seed, name, None, || simulation.run(seed));
        ensure!(outcome.violations.is_empty(), "tenon broke a rule: {}", outcome.violations[0]);
    }
    Ok(())
}
