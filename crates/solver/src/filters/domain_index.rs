//! The topology domains of each label, numbered, so that filtering a host reads none of its labels.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tenon_model::{Host, Labelled, Name};
use typed_index_collections::TiVec;

use crate::ids::DomainId;
use crate::interner::Interner;

/// The domains of one label.
#[derive(Clone, Debug, Default)]
pub(super) struct LabelDomains {
    values: Interner<DomainId, Name>,
    /// By host, its domain if it has the label.
    of_hosts: Vec<Option<DomainId>>,
    /// The indices of each domain's hosts. A domain can be left with none.
    pub(super) hosts: TiVec<DomainId, BTreeSet<usize>>,
}

impl LabelDomains {
    /// The domain of the host at `index`.
    pub(super) fn of(&self, index: usize) -> Option<DomainId> {
        self.of_hosts[index]
    }

    /// Gives the host at `index` this `value` of the label.
    fn set(&mut self, index: usize, value: Option<&str>) {
        self.of_hosts.resize(self.of_hosts.len().max(index + 1), None);
        let new = value.map(|value| self.values.intern(value.into()));
        self.hosts.resize(self.values.len(), BTreeSet::new());
        if let Some(old) = std::mem::replace(&mut self.of_hosts[index], new) {
            self.hosts[old].remove(&index);
        }
        if let Some(new) = new {
            self.hosts[new].insert(index);
        }
    }
}

/// The domains of each label that has been asked about. Hosts have dozens of labels, and pods' rules name few.
#[derive(Clone, Debug, Default)]
pub(super) struct DomainIndex(RefCell<BTreeMap<Name, Arc<LabelDomains>>>);

impl DomainIndex {
    /// The domains of `key` among `hosts`, which must be those that have been set.
    pub(super) fn of(&self, key: &Name, hosts: &[Host]) -> Arc<LabelDomains> {
        let index_all = || {
            let mut domains = LabelDomains::default();
            hosts.iter().enumerate().for_each(|(index, host)| domains.set(index, host.label(key)));
            Arc::new(domains)
        };
        self.0.borrow_mut().entry(key.clone()).or_insert_with(index_all).clone()
    }

    /// Records which host is at `index`, if any is.
    pub(super) fn set(&mut self, index: usize, host: Option<&Host>) {
        for (key, domains) in self.0.get_mut() {
            Arc::make_mut(domains).set(index, host.and_then(|host| host.label(key)));
        }
    }
}
