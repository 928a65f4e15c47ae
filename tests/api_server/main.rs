//! What tenon believes about Kubernetes, put to a real API server and a real scheduler.
#![cfg(test)]

mod crds;
mod differential;
mod validation;
