//! `KubeCluster` against a real API server, with only the permissions of deploy/rbac.yaml.

mod pods;
mod records;
mod view;
