//! `KubeCluster` against a real API server, with only the permissions of the chart.

mod pods;
mod records;
mod view;
