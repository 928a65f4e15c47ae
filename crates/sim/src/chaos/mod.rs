//! A random cluster and random faults for it, generated from a seed.
//!
//! They are ordinary manifests with a Scenario, so a seed that fails can be printed, reduced and kept as a test.
//! `small` and `large` are the two generators. They share `draws`, `passing_faults` and `yaml`.

mod draws;
mod large;
mod passing_faults;
mod small;
mod yaml;

use std::sync::Arc;

use tenon_api::Manifests;

use crate::simulation::Simulation;

/// Which generator draws the cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum ClusterSize {
    /// Up to 21 pods, with many faults in a quarter of an hour. It finds races.
    #[default]
    Small,
    /// 200 to 2,000 pods with every setting and scheduling rule, for many hours. It finds what never comes to rest.
    Large,
}

impl ClusterSize {
    /// The manifests and the Scenario of `seed`, as YAML.
    pub fn manifests(self, seed: u64) -> String {
        match self {
            Self::Small => small::manifests(seed),
            Self::Large => large::manifests(seed),
        }
    }

    /// The simulation of `seed`, to be run with the same seed.
    pub fn simulation(self, seed: u64) -> Simulation {
        let catalog = Arc::clone(match self {
            Self::Small => &small::CATALOG,
            Self::Large => &large::CATALOG,
        });
        let manifests = Manifests::parse("chaos", &self.manifests(seed)).expect("generated manifests are valid");
        Simulation::new(manifests, catalog).expect("generated manifests are valid")
    }
}
