//! The stand-in Machine of a node that is being taken over. It goes through the same gate and drain as tenon's own.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    CapacityType, LaunchRequest, Machine, MachineSpec, MachineStatus, Meta, Name, Node, NodeSettings, Offering, Phase,
    Price, Resources, TakeOverRecord, label,
};

impl TakeOverRecord {
    /// The record of a node that `provisioner` has just selected.
    pub fn new(node: &Node, provisioner: Name, price_per_hour: Option<Price>, now: Timestamp) -> Self {
        let annotation =
            if node.karpenter_pool().is_some() { label::KARPENTER_DO_NOT_DISRUPT } else { label::SCALE_DOWN_DISABLED };
        let status = MachineStatus { node: Some(node.meta.name.clone()), ..MachineStatus::new(Phase::Running, now) };
        Self { provisioner, price_per_hour, protected_by: Some(annotation.into()), planned_at: None, status }
    }
}

impl Node {
    /// The pool of Karpenter's that it belongs to, in either version.
    pub fn karpenter_pool(&self) -> Option<&Name> {
        let pool = self.labels.get(label::NODE_POOL).or_else(|| self.labels.get("karpenter.sh/provisioner-name"));
        pool.filter(|_| !self.labels.contains_key(label::PROVISIONER))
    }

    /// The Machine that stands in for it, if it is being taken over.
    pub fn stand_in(&self) -> Option<Machine> {
        let record = self.take_over.as_ref()?;
        let known = |key| self.labels.get(key).cloned().unwrap_or_else(|| "unknown".into());
        let planned = Offering::of_node(&self.labels).unwrap_or_else(|_| Offering {
            instance_type: known(label::INSTANCE_TYPE),
            zone: known(label::ZONE),
            capacity_type: CapacityType::OnDemand,
        });
        let launch = LaunchRequest {
            token: format!("take-over/{}", record.provisioner).into(),
            count: 1,
            provisioner: record.provisioner.clone(),
            capacity_type: planned.capacity_type,
            overrides: Vec::new(),
            node: NodeSettings::default(),
        };
        Some(Machine {
            meta: Meta { name: format!("{}{}", Machine::STAND_IN_PREFIX, self.meta.name).into(), ..self.meta.clone() },
            spec: MachineSpec {
                decided_at: self.meta.created,
                provisioner_generation: 0,
                planned,
                max_capacity: Resources::default(),
                launch: Arc::new(launch),
                index: 0,
            },
            // Whoever can annotate a node must not be able to name another node, or an instance to terminate.
            status: MachineStatus { node: Some(self.meta.name.clone()), instance: None, ..record.status.clone() },
        })
    }
}
