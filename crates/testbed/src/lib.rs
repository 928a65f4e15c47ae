//! A real control plane and a stand-in EC2, for tests.
