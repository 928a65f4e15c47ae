//! What the pods of one host take of it.

use tenon_model::{Host, HostPort, Resources, Shape};

/// It is kept beside the host, so that filtering the host visits none of its pods.
#[derive(Clone, Debug)]
pub(super) struct HostUsage {
    /// What is left for further pods.
    pub(super) room: Resources,
    /// The ports that are taken.
    ports: Vec<HostPort>,
}

impl HostUsage {
    pub(super) fn of(host: &Host) -> Self {
        let present = host.occupants().filter(|&(_, count)| count > 0);
        Self { room: host.room(), ports: present.flat_map(|(shape, _)| shape.host_ports.iter().cloned()).collect() }
    }

    /// Counts one more pod.
    pub(super) fn add(&mut self, pod: &Shape) {
        self.room -= &pod.requests;
        self.ports.extend_from_slice(&pod.host_ports);
    }

    /// Undoes the latest [`Self::add`].
    pub(super) fn undo_add(&mut self, pod: &Shape) {
        self.room += &pod.requests;
        self.ports.truncate(self.ports.len() - pod.host_ports.len());
    }

    /// The first of the ports of `pod` that is taken.
    pub(super) fn taken_port<'a>(&self, pod: &'a Shape) -> Option<&'a HostPort> {
        pod.host_ports.iter().find(|wanted| self.ports.iter().any(|held| held.conflicts_with(wanted)))
    }
}
