//! Loopback ports for programs that cannot be handed a socket.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

use crate::PATIENCE;

/// Below the ports that the kernel gives to outgoing connections, which could take one while its server is down.
const PORTS: Range<u16> = 20_000..32_000;

/// A free TCP port that no other testbed on this machine picks for as long as this value lives.
#[derive(Debug)]
pub(crate) struct Port {
    pub(crate) address: SocketAddr,
    /// The UDP port of the same number, held as a lock between processes.
    _claim: UdpSocket,
}

impl Port {
    pub(crate) fn reserve() -> Self {
        let claim = |port| {
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
            let claim = UdpSocket::bind(address).ok()?;
            TcpListener::bind(address).ok()?;
            Some(Self { address, _claim: claim })
        };
        PORTS.map(|_| rand::random_range(PORTS)).find_map(claim).expect("a free loopback port")
    }
}

/// An HTTP client that no proxy of the user's diverts.
pub(crate) fn loopback_agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).timeout_global(Some(PATIENCE)).build().new_agent()
}
