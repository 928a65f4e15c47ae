//! The hosts in each topology domain, so that checking a spread does not visit every host.

use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{Host, Labelled, Name};

/// The indices of the hosts that have each value of one label.
pub(super) type HostsByDomain = BTreeMap<Name, BTreeSet<usize>>;

/// The domains of each label that has been asked about. Hosts have dozens of labels, and pods spread over few.
#[derive(Clone, Debug, Default)]
pub(super) struct DomainIndex(RefCell<BTreeMap<Name, HostsByDomain>>);

impl DomainIndex {
    /// The domains of `key` among `hosts`, which must be those that have been added.
    pub(super) fn of(&self, key: &Name, hosts: &[Host]) -> RefMut<'_, HostsByDomain> {
        RefMut::map(self.0.borrow_mut(), |keys| {
            keys.entry(key.clone()).or_insert_with(|| {
                let mut domains = HostsByDomain::new();
                hosts.iter().enumerate().for_each(|(index, host)| insert(&mut domains, key, host, index));
                domains
            })
        })
    }

    /// Adds `host`, which is at `index`.
    pub(super) fn add_host(&mut self, host: &Host, index: usize) {
        self.0.get_mut().iter_mut().for_each(|(key, domains)| insert(domains, key, host, index));
    }

    /// Undoes [`Self::add_host`]. A domain can be left without hosts.
    pub(super) fn remove_host(&mut self, host: &Host, index: usize) {
        for (key, domains) in self.0.get_mut() {
            host.label(key).and_then(|value| domains.get_mut(value)).map(|hosts| hosts.remove(&index));
        }
    }
}

fn insert(domains: &mut HostsByDomain, key: &str, host: &Host, index: usize) {
    if let Some(value) = host.label(key) {
        domains.entry(value.into()).or_default().insert(index);
    }
}
