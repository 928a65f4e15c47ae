//! What a large seed is about.
//!
//! Most faults excuse tenon from some rule while they last. A seed with all of them would test little, so each has
//! only a few.

use rand::prelude::*;
use strum::IntoEnumIterator;

use crate::chaos::draws::Draws;

/// Something that happens in a seed, together with the cluster that it needs in order to matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Theme {
    /// Most replicas go.
    ScaleDown,
    /// Every Deployment is rolled out, several times.
    Rollouts,
    /// A tiny Job recurs on a node that is almost idle.
    ShortJobs,
    /// Jobs that may not be evicted overlap on nodes that expire.
    ProtectedJobs,
    /// The main Provisioner's nodes expire.
    Expiry,
    /// The nodes drift while some have room.
    Drift,
    /// A DaemonSet is added to full nodes.
    NewDaemonSet,
    /// A DaemonSet's pods are larger than its template.
    Sidecar,
    /// People delete and cordon nodes, and EC2 takes some.
    Drains,
    /// The load goes up and down against limits, under faults.
    Limits,
    /// There is no spot capacity in a zone, or in any, for good.
    SpotShortage,
    /// A vCPU quota is too small, for good.
    Quota,
    /// The few nodes of one zone fall silent for good.
    DeadZone,
    /// Many nodes that are not tenon's fall silent for good.
    DeadForeignNodes,
    /// Nodes take minutes to become Ready.
    SlowBoots,
    /// Nodes have a taint for some minutes that their Provisioner does not declare.
    SlowTaint,
    /// The heaviest Provisioner never makes a usable node.
    BrokenProvisioner,
    /// Spot instances are interrupted while a watch of little importance is broken.
    DegradedWatch,
    /// The scheduler lags by seconds.
    SchedulerLag,
}

/// The size and the themes of one seed.
pub(super) struct Outline {
    pub(super) pods: u32,
    pub(super) themes: Vec<Theme>,
}

impl Outline {
    pub(super) fn draw(draws: &mut Draws) -> Self {
        // Half of the seeds have under 220 pods, and one in thirteen has over 800.
        let pods = (200.0 * 10_f64.powf(draws.rng.random::<f64>().powi(6))) as u32;
        let count = draws.one_of(&[1, 1, 2, 2, 2, 3, 3, 4]);
        let mut themes = Theme::iter().sample(&mut draws.rng, count);
        themes.sort();
        Self { pods, themes }
    }

    pub(super) fn has(&self, theme: Theme) -> bool {
        self.themes.contains(&theme)
    }

    pub(super) fn has_any(&self, themes: &[Theme]) -> bool {
        themes.iter().any(|&theme| self.has(theme))
    }

    /// Roughly what the pods request in all.
    pub(super) fn cpus(&self) -> u32 {
        self.pods * 2 / 3
    }
}
