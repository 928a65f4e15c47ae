//! The test's own network namespace, in which the control plane and every node have an address.

use std::net::Ipv4Addr;
use std::process::Command;

use crate::process::installed;

/// Brings the loopback interface up. It panics unless the namespace is new, so that no machine's network is changed.
pub(super) fn start() {
    assert_eq!(ip("-o address"), "", "run this with scripts/test-in-cluster, which gives it a network of its own");
    ip("link set lo up");
}

pub(super) fn add_address(address: Ipv4Addr) {
    ip(&format!("address add {address}/32 dev lo"));
}

fn ip(arguments: &str) -> String {
    let output = Command::new(installed("busybox")).arg("ip").args(arguments.split(' ')).output().expect("it starts");
    assert!(output.status.success(), "ip {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
