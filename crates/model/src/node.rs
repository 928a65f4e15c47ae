//! Nodes, and changes to them.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{InstanceId, Labels, Meta, Name, Resources, Taint, TakeOverRecord, label};

/// A node of the cluster, whoever launched it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// Its identity.
    pub meta: Meta,
    /// The instance in its provider ID.
    pub instance: Option<InstanceId>,
    /// Its labels.
    pub labels: Labels,
    /// Its taints. A cordon is among them, as [`Taint::cordoned`].
    pub taints: Vec<Taint>,
    /// Its annotation `tenon.sh/cordoned`, which stays when a person lifts the cordon.
    pub cordon_mark: Option<Cordon>,
    /// What pods may use. Volume attachments are the EBS driver's count, or [`Node::UNLIMITED`] without one.
    pub allocatable: Resources,
    /// Its `Ready` condition is true.
    pub ready: bool,
    /// When it last became Ready, or stopped being so.
    pub ready_changed: Timestamp,
    /// How many volumes are attached to it.
    pub attached_volumes: u32,
    /// Its annotation `tenon.sh/expires-at`.
    pub expires_at: Option<Timestamp>,
    /// An annotation of tenon's, Karpenter's or Cluster Autoscaler's forbids removing it voluntarily.
    pub do_not_disrupt: bool,
    /// It carries tenon's finalizer.
    pub finalizer: bool,
    /// Its annotation `tenon.sh/take-over`.
    pub take_over: Option<Box<TakeOverRecord>>,
}

impl Node {
    /// The volume attachments of a node that states no limit.
    pub const UNLIMITED: i64 = 1_000_000;

    /// Whether these `annotations` forbid its voluntary disruption. The one that tenon has set for its owner does not.
    pub fn is_protected_by<'a>(&self, annotations: impl Fn(&str) -> Option<&'a str>) -> bool {
        let own = self.take_over.as_ref().and_then(|record| record.protected_by.as_deref());
        label::NODE_PROTECTIONS.into_iter().any(|key| Some(key) != own && annotations(key) == Some("true"))
    }

    /// Whether anyone has cordoned it.
    pub fn is_cordoned(&self) -> bool {
        self.taints.contains(&Taint::cordoned())
    }

    /// Why tenon has cordoned it, if it has.
    pub fn cordon(&self) -> Option<Cordon> {
        self.cordon_mark.filter(|_| self.is_cordoned())
    }

    /// Whether tenon keeps the scheduler off it because it is new: with the taint at first, and then with a cordon.
    pub fn is_held(&self) -> bool {
        self.taints.iter().any(|taint| self.is_hold(taint))
    }

    /// Whether this one of its taints is the hold.
    pub fn is_hold(&self, taint: &Taint) -> bool {
        *taint == Taint::held() || self.cordon_mark == Some(Cordon::Held) && *taint == Taint::cordoned()
    }

    /// Since when it has had the taint [`Taint::removal_candidate`].
    pub fn removal_candidate_since(&self) -> Option<Timestamp> {
        self.taints.iter().find_map(Taint::removal_candidate_since)
    }
}

/// Why tenon has cordoned a node. Unlike a taint of tenon's own, a cordon keeps no DaemonSet's pod off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Cordon {
    /// It is new, and tenon is binding the pods that it was launched for.
    Held,
    /// It is to be removed, and should take no further pods before its drain.
    Removal,
}

/// A change to a node. What it does not name stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodePatch {
    /// Labels to set.
    pub set_labels: Labels,
    /// Labels to remove.
    pub remove_labels: Vec<Name>,
    /// Annotations to set, where `None` removes one.
    pub annotations: BTreeMap<Name, Option<Name>>,
    /// Taints to add.
    pub add_taints: Vec<Taint>,
    /// Taints to remove.
    pub remove_taints: Vec<Taint>,
    /// A cordon to set together with its annotation, where `Some(None)` removes both.
    pub cordon: Option<Option<Cordon>>,
    /// The new expiry, where `Some(None)` removes the annotation.
    pub expires_at: Option<Option<Timestamp>>,
    /// Whether it is to carry tenon's finalizer.
    pub finalizer: Option<bool>,
    /// The new record of its take-over, where `Some(None)` removes the annotation.
    pub take_over: Option<Option<Box<TakeOverRecord>>>,
}

impl NodePatch {
    /// Gives `node` this cordon of tenon's, or none. A person's cordon is neither marked as tenon's nor lifted.
    pub fn set_cordon(&mut self, node: &Node, wanted: Option<Cordon>) {
        let is_a_persons = node.is_cordoned() && node.cordon_mark.is_none();
        if !is_a_persons && (node.cordon_mark != wanted || node.cordon() != wanted) {
            self.cordon = Some(wanted);
        }
    }

    /// Gives `node` this record of its take-over, or none, and sets or lifts its owner's annotation to match.
    pub fn set_take_over(&mut self, node: &Node, wanted: Option<TakeOverRecord>) {
        let wanted = wanted.map(Box::new);
        if wanted != node.take_over {
            let protection = |record: &Option<Box<TakeOverRecord>>| record.as_ref()?.protected_by.clone();
            self.annotations.extend(protection(&node.take_over).map(|key| (key, None)));
            self.annotations.extend(protection(&wanted).map(|key| (key, Some("true".into()))));
            self.take_over = Some(wanted);
        }
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// `node` after the change.
    pub fn applied_to(&self, node: &Node) -> Node {
        let mut node = node.clone();
        node.labels.extend(self.set_labels.clone());
        node.labels.retain(|key, _| !self.remove_labels.contains(key));
        // As in Kubernetes, a taint is identified by its key and its effect.
        let has = |all: &[Taint], taint: &Taint| all.iter().any(|it| it.key == taint.key && it.effect == taint.effect);
        node.taints.retain(|taint| !has(&self.remove_taints, taint));
        for taint in &self.add_taints {
            if !has(&node.taints, taint) {
                node.taints.push(taint.clone());
            }
        }
        if let Some(cordon) = self.cordon {
            node.cordon_mark = cordon;
            node.taints.retain(|taint| *taint != Taint::cordoned());
            node.taints.extend(cordon.map(|_| Taint::cordoned()));
        }
        node.expires_at = self.expires_at.unwrap_or(node.expires_at);
        node.finalizer = self.finalizer.unwrap_or(node.finalizer);
        node.take_over = self.take_over.clone().unwrap_or(node.take_over);
        node.do_not_disrupt |= node.is_protected_by(|key| self.annotations.get(key)?.as_deref());
        node
    }
}
