//! A cluster and a cloud in memory, on virtual time.

pub mod cloud;
