//! What differs between a snapshot and an earlier state of it.
//!
//! The two share all that has not changed, so the work is in proportion to the changes and not to the cluster.

use std::sync::Arc;

use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use itertools::{EitherOrBoth, Itertools, chain};

use super::{InstanceList, Snapshot};
use crate::{InstanceId, Key, Name};

/// What has been added, changed or removed. A list may have an entry twice.
#[derive(Debug)]
pub struct Differences<'a> {
    /// The stored Machines.
    pub machines: Vec<&'a Name>,
    /// The nodes, and those whose pods differ.
    pub nodes: Vec<&'a Name>,
    /// The instances that EC2 has begun or ceased to list, or has said something new about.
    pub instances: Vec<&'a InstanceId>,
}

impl Snapshot {
    /// How the Machines, the nodes and the instances differ from those of `earlier`.
    pub fn differences_from<'a>(&'a self, earlier: &'a Self) -> Differences<'a> {
        let (old, new) = (&earlier.cloud, &self.cloud);
        let instances = chain!(
            listed_by_one(old.instance_list.as_ref(), new.instance_list.as_ref()),
            changed_keys(&old.dns_names, &new.dns_names),
            changed_keys(&old.stopped, &new.stopped),
            changed_keys(&old.absences, &new.absences),
        );
        let with_other_pods = changed_keys(&earlier.pods.by_node, &self.pods.by_node);
        Differences {
            machines: changed_keys(&earlier.machines, &self.machines).collect(),
            nodes: changed_keys(&earlier.nodes, &self.nodes).chain(with_other_pods).collect(),
            instances: instances.collect(),
        }
    }

    /// The pods that have had no node here or in `earlier`, and are not the same in both.
    pub fn unbound_pods_changed_from<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a Key> {
        changed_keys(&earlier.pods.unbound, &self.pods.unbound)
    }
}

fn changed_keys<'a, K: Ord, V: PartialEq>(old: &'a OrdMap<K, V>, new: &'a OrdMap<K, V>) -> impl Iterator<Item = &'a K> {
    old.diff(new).map(|item| match item {
        DiffItem::Add(key, _) | DiffItem::Update { new: (key, _), .. } | DiffItem::Remove(key, _) => key,
    })
}

/// The instances that only one of the lists has.
fn listed_by_one<'a>(old: Option<&'a Arc<InstanceList>>, new: Option<&'a Arc<InstanceList>>) -> Vec<&'a InstanceId> {
    if old.map(Arc::as_ptr) == new.map(Arc::as_ptr) {
        return Vec::new();
    }
    let [old, new] = [old, new].map(|list| list.into_iter().flat_map(|list| list.instances.keys()));
    old.merge_join_by(new, Ord::cmp).filter(|it| !it.is_both()).map(EitherOrBoth::into_left).collect()
}
