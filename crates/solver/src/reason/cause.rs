//! What can keep a pod off a Provisioner's nodes, in the words that users read.

use std::fmt;

use derive_more::Display;
use itertools::Itertools;
use tenon_model::{Name, Obstacle, Offering, PodSelector, Quantity, Requirement, Resource, Shortage, Taint};

/// How many of a label's values a sentence lists.
const LISTED_VALUES: usize = 4;

/// It displays as a predicate, whose subject is the pod.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
pub(super) enum Cause {
    #[display("{_0}")]
    Obstacle(Obstacle),
    #[display("fits no node, and no Provisioner is ready to buy one")]
    NoProvisioner,
    #[display("fits no node; {pool} allows no offering at all (spec.requirements)")]
    NoOffering { pool: Name },
    #[display("has a node affinity with no terms, which no node can meet")]
    NoTerms,
    #[display("{} {wanted}; {pool} {offered}", if *volume { "has a volume that needs" } else { "selects" })]
    Selector { pool: Name, volume: bool, wanted: Requirement, offered: Offered },
    #[display("needs {need} of {resource}; {pool} offers at most {most}{} ({})", beside(*daemons), setting(resource))]
    Size { pool: Name, resource: Resource, need: Quantity, most: Quantity, daemons: bool },
    #[display("needs {_1} at once; no one type of {_0} has all of that (spec.requirements)")]
    Proportions(Name, String),
    #[display("does not tolerate the taint {taint} of {pool}; add a toleration, or a Provisioner without it")]
    Taint { pool: Name, taint: Taint },
    #[display("needs host port {port}, which a DaemonSet holds on the nodes of {pool}; change the port")]
    Port { pool: Name, port: u16 },
    #[display("has {rule} over {key}, a label that the nodes of {pool} lack (spec.labels)")]
    MissingKey { pool: Name, rule: &'static str, key: Name },
    #[display(
        "has anti-affinity to {pods}, which are in every {key} that {pool} offers; offer more, or make it preferred"
    )]
    AntiAffinity { pool: Name, key: Name, pods: Pods },
    #[display("is kept out of every {key} that {pool} offers by other pods' anti-affinity to {pods}; offer more")]
    Repelled { pool: Name, key: Name, pods: Pods },
    #[display(
        "has affinity to {pods}, and none is in a {key} where {pool} can add room; start one, or make it preferred"
    )]
    Affinity { pool: Name, key: Name, pods: Pods },
    #[display("spreads over at least {wanted} values of {key} (minDomains) and has {found}; let {pool} offer more")]
    MinDomains { pool: Name, key: Name, wanted: u32, found: usize },
    #[display("would break maxSkew {max_skew} over {key}; {emptiest} is behind, and {pool} cannot add room there")]
    Skew { pool: Name, key: Name, max_skew: u32, emptiest: Name },
    #[display("needs a node that would take {pool} past its limit of {value} {name} (spec.limits)")]
    Limit { pool: Name, name: Name, value: Quantity },
    #[display("fits {offering} of {pool}, but {shortage}")]
    Shortage { pool: Name, offering: Offering, shortage: Shortage },
}

/// The values that a Provisioner has for a label, among the nodes that meet the pod's other requirements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Offered(pub(super) Vec<Name>);

impl fmt::Display for Offered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = self.0.iter().take(LISTED_VALUES).format(", ");
        match self.0.len() {
            0 => f.write_str("has no such node (spec.requirements, spec.labels)"),
            1..=LISTED_VALUES => write!(f, "offers only {listed} (spec.requirements)"),
            more => write!(f, "offers only {listed} and {} more (spec.requirements)", more - LISTED_VALUES),
        }
    }
}

/// The pods that a rule is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Pods(pub(super) PodSelector);

impl fmt::Display for Pods {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.labels {
            Some(labels) if labels.0.is_empty() => f.write_str("any pods"),
            Some(labels) => write!(f, "pods with {labels}"),
            None => f.write_str("pods that it has no selector for"),
        }
    }
}

fn beside(daemons: bool) -> &'static str {
    if daemons { " beside its DaemonSets" } else { "" }
}

/// The field of a Provisioner that gives its nodes more of `resource`.
fn setting(resource: &Resource) -> &'static str {
    match resource {
        Resource::EphemeralStorage => "aws.volumeSize",
        Resource::Pods => "kubelet.maxPods",
        Resource::Extended(_) => "spec.requirements, spec.resources",
        Resource::Cpu | Resource::Memory | Resource::VolumeAttachments => "spec.requirements",
    }
}
