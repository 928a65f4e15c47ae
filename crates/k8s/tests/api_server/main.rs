//! `KubeCluster` against a real API server, with only the permissions of the chart.

mod other_versions;
mod pods;
mod records;
mod watched;
