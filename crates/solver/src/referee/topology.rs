//! The hosts in each topology domain, so that a spread is judged without a look at every host.

use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{Host, Labelled, Name};

/// The indices of the hosts that have each value of one label.
pub(super) type Domains = BTreeMap<Name, BTreeSet<usize>>;

/// The domains of each label that has been asked about. Hosts have dozens of labels, and pods spread over few.
#[derive(Clone, Debug, Default)]
pub(super) struct Topology(RefCell<BTreeMap<Name, Domains>>);

impl Topology {
    /// The domains of `key` among `hosts`, which must be those that have been noted.
    pub(super) fn domains(&self, key: &Name, hosts: &[Host]) -> RefMut<'_, Domains> {
        RefMut::map(self.0.borrow_mut(), |keys| {
            keys.entry(key.clone()).or_insert_with(|| {
                let mut domains = Domains::new();
                hosts.iter().enumerate().for_each(|(index, host)| enter(&mut domains, key, host, index));
                domains
            })
        })
    }

    /// Notes `host`, which is at `index`.
    pub(super) fn note(&mut self, host: &Host, index: usize) {
        self.0.get_mut().iter_mut().for_each(|(key, domains)| enter(domains, key, host, index));
    }

    /// Undoes [`Self::note`]. A domain can be left without hosts.
    pub(super) fn forget(&mut self, host: &Host, index: usize) {
        for (key, domains) in self.0.get_mut() {
            host.label(key).and_then(|value| domains.get_mut(value)).map(|hosts| hosts.remove(&index));
        }
    }
}

fn enter(domains: &mut Domains, key: &str, host: &Host, index: usize) {
    if let Some(value) = host.label(key) {
        domains.entry(value.into()).or_default().insert(index);
    }
}
