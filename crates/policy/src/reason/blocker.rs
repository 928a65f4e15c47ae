//! Why a node stays.

use derive_more::Display;
use itertools::Itertools;
use jiff::Timestamp;
use tenon_model::provisioner::FieldError;
use tenon_model::{ActivePool, Key, Name, Price, Workload};
use tenon_solver::UnschedulableReason;

use crate::text::count;

/// What keeps a node from being considered for removal, from passing the gate, or from being drained.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
pub(crate) enum Blocker {
    // The node and its pods.
    #[display("the node is annotated not to be disrupted")]
    NodeAnnotation,
    #[display("pod {_0} is annotated not to be disrupted")]
    PodAnnotation(Key),
    #[display("pod {_0} has no controller to recreate it")]
    BarePod(Key),
    #[display("pod {_0} runs to completion, as a Job's does, and is left to finish")]
    Job(Key),
    /// The Eviction API refuses such a pod whatever the budgets allow.
    #[display("pod {pod} is covered by more than one PodDisruptionBudget ({})", pdbs.iter().format(", "))]
    SeveralPdbs { pod: Key, pdbs: Vec<Key> },
    #[display("PodDisruptionBudget {pdb} allows no eviction of pod {pod}")]
    Pdb { pod: Key, pdb: Key },
    #[display("PodDisruptionBudget {pdb} kept pod {pod} on it through a drain; next try at {until:.0}")]
    DrainBackingOff { pod: Key, pdb: Key, until: Timestamp },
    #[display("a pod of {_0} would have nowhere to go: {_1}")]
    NoRoom(Workload, UnschedulableReason),

    // The Provisioner and the cluster.
    #[display("its Provisioner is invalid: {_0}")]
    InvalidProvisioner(FieldError),
    #[display("its Provisioner's new nodes are failing; next try at {_0:.0}")]
    ProvisionerBackingOff(Timestamp),
    #[display("the disruption budget allows no node to be removed now")]
    BudgetIsZero,
    #[display("other nodes are being removed first")]
    OtherNodesFirst,
    #[display("so many nodes are NotReady that tenon assumes an outage, for up to an hour")]
    Outage,
    #[display("one of tenon's watches of the API server is broken; see its log")]
    WatchBroken,

    // Another manager's node.
    #[display("it runs one of tenon's own pods")]
    RunsTenon,
    #[display("it is not Ready or is being deleted, and is left to its owner")]
    LeftToOwner,
    #[display("Karpenter would launch nodes for its pods too; to stop {_0}, run: {}", _0.stop_command)]
    KarpenterIsActive(ActivePool),
    #[display("tenon cannot tell whether Karpenter would launch nodes for its pods too: {_0}")]
    KarpenterUnknown(String),
    #[display("the nodes that it was planned with have made no progress")]
    TakeOverStalled,

    // Not considered yet.
    #[display("its last disruption was cancelled, so it is left alone until {_0:.0}")]
    RecentlyCancelled(Timestamp),
    #[display("it has been NotReady since {_0:.0}, and repairAfter has not passed")]
    NotReady(Timestamp),
    #[display("its Provisioner's consolidateAfter is Never")]
    ConsolidationOff,
    #[display("its Provisioner keeps a fixed number of nodes")]
    FixedReplicas,
    #[display("it is new or its pods have changed, so consolidateAfter runs until {_0:.0}")]
    PodsChanged(Timestamp),
    #[display("pending or evicted pods need its free room")]
    RoomNeeded,
    #[display("the pods that it was launched for may still be coming")]
    AwaitsPods,
    #[display("its Provisioner's consolidation is backing off until {_0:.0}")]
    ConsolidationBackingOff(Timestamp),
    #[display("it is given time to empty by itself, until {_0:.0} at the latest")]
    WaitingToEmpty(Timestamp),

    // Not worth consolidating.
    #[display("it costs {price}, and room for its {} elsewhere would cost {elsewhere}", count(*pods, "pod"))]
    NoSaving { price: Price, pods: usize, elsewhere: Price },
    #[display(
        "moving its {} would save only {saving} of {price}, and must save {required} \
         (minSavingPerPod for each pod, and 2% of the rest; at least 15% for a spot node)",
        count(*pods, "pod")
    )]
    SavingTooSmall { price: Price, pods: usize, saving: Price, required: Price },
    #[display("the other nodes have room for its pods only in an order that the scheduler may not find")]
    DependsOnOrder,
    #[display("the subnets have too few free addresses for its replacements")]
    NoAddresses,
    #[display("its Provisioner's spareRoom needs its free room")]
    HeadroomNeeded,
    #[display("the pods of {_0} would have their scheduling preferences met less well")]
    Preferences(Workload),
    #[display(
        "more replicas of {_0} would fail together, and its Provisioner's maxPremium pays for keeping them apart"
    )]
    Exposure(Workload),
    #[display("its pods would move to node {_0}, whose Provisioner has a lower weight")]
    LighterProvisioner(Name),

    // After the gate.
    #[display("it is Ready again")]
    ReadyAgain,
    #[display("it has pods again")]
    HasPodsAgain,
    #[display("its replacement {_0} failed")]
    ReplacementFailed(Name),
    #[display("its replacement has kept a taint that its pods do not tolerate")]
    ReplacementTainted,
    #[display("no room became available for its pods")]
    RoomTimedOut,
    #[display("pod {_0} has no running successor yet")]
    NoSuccessor(Key),
    #[display("tenon's own pod stays until the replacement is in service")]
    OwnPod,
    #[display("the API server refuses to evict pod {_0}")]
    EvictionRefused(Key),
}

impl Blocker {
    pub(crate) const NO_ROOM: &str = "no room for its pods";
    pub(crate) const FAILING_NODES: &str = "failing new nodes";

    /// What a person has to look at, in a few words. Nodes that one thing keeps have the same.
    pub(crate) fn subject(&self) -> Name {
        match self {
            Self::Pdb { pdb, .. } | Self::DrainBackingOff { pdb, .. } => format!("PodDisruptionBudget {pdb}").into(),
            Self::SeveralPdbs { pdbs, .. } => format!("PodDisruptionBudgets {}", pdbs.iter().format(", ")).into(),
            Self::NodeAnnotation => "do-not-disrupt on the node".into(),
            Self::PodAnnotation(pod) => format!("do-not-disrupt on pod {pod}").into(),
            Self::BarePod(pod) | Self::Job(pod) | Self::NoSuccessor(pod) | Self::EvictionRefused(pod) => {
                format!("pod {pod}").into()
            }
            Self::NoRoom(..) | Self::RoomTimedOut | Self::NoAddresses => Self::NO_ROOM.into(),
            Self::ProvisionerBackingOff(_) | Self::ReplacementFailed(_) => Self::FAILING_NODES.into(),
            Self::InvalidProvisioner(_) => "invalid Provisioner".into(),
            Self::BudgetIsZero => "disruption budget".into(),
            Self::Outage => "outage".into(),
            Self::RecentlyCancelled(_) => "cancelled disruption".into(),
            Self::OwnPod => "tenon's own pod".into(),
            other => other.to_string().into(),
        }
    }
}
