//! What each step does to the world.

use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rand::prelude::*;
use tenon_api::Manifests;
use tenon_model::provisioner::FieldError;
use tenon_model::{
    CapacityType, InstanceId, LaunchRequest, Name, NodeSettings, NoticeKind, Override, Period, Provisioner, Workload,
    WorkloadKind,
};

use super::Step;
use super::action::{Action, Deletable, Percent, Pick, WorkloadName};
use crate::cloud::{CloudFault, SimCloud, SimInstance};
use crate::cluster::Partition;
use crate::daemons::RESTART;
use crate::world::{Quirk, Trip, World};

/// The end of a fault that has none. It is past any scenario's, and leaves room for arithmetic.
const FOR_GOOD: SignedDuration = SignedDuration::from_hours(1_000_000);

impl World {
    /// Does what `kubectl apply` would.
    pub(crate) fn apply(&mut self, manifests: &Manifests) {
        for provisioner in &manifests.provisioners {
            self.ledger.note_provisioner(provisioner, self.cluster.now());
            self.cluster.store.apply_provisioner(provisioner);
        }
        let cluster = &mut self.cluster;
        manifests.nodes.iter().for_each(|node| cluster.store.apply_node(node));
        manifests.daemons.iter().for_each(|shape| cluster.apply_daemon_set(shape));
        manifests.workloads.iter().for_each(|workload| cluster.workloads.apply(&mut cluster.store, workload));
        manifests.pods.iter().for_each(|pod| cluster.store.apply_pod(pod));
        manifests.budgets.iter().for_each(|budget| cluster.apply_budget(budget));
    }

    /// Takes `step`, and returns how many instances it struck, if it picks any.
    pub(crate) fn perform(&mut self, step: &Step) -> Option<usize> {
        let now = self.cluster.now();
        let until = now + step.lasts.unwrap_or(FOR_GOOD);
        self.ledger.disturb(if step.action.hinders_daemon() { until } else { now });
        for fault in cloud_faults(&step.action) {
            self.cloud.inject(fault, Some(until));
        }
        match step.action.clone() {
            Action::Apply(_) => step.applied.iter().for_each(|applied| self.apply(applied)),
            Action::Scale { workload, replicas } => {
                self.cluster.workloads.scale(&mut self.cluster.store, &workload.0, replicas)
            }
            Action::Rollout { workload } => {
                drop(self.cluster.workloads.restart(&mut self.cluster.store, &workload.0, now))
            }
            Action::Delete { kind, name } => self.delete(kind, &name),
            Action::Invalidate { provisioner } => self.invalidate(provisioner),
            Action::NewImage {} => self.cloud.release_images(),
            Action::BootTime { time: Period(time), jitter } => {
                self.quirks.push((Quirk::BootTime { time, jitter: jitter.unwrap_or_default().0 }, until));
            }
            Action::NeverRegister { provisioner, instances } => {
                let quirk = Quirk::NeverRegister { provisioner, instances: instances.unwrap_or(u32::MAX) };
                self.quirks.push((quirk, until));
            }
            Action::StrayTaint(taint) => self.quirks.push((Quirk::Taint(taint), until)),
            Action::ZoneOutage { zone } => {
                self.cluster.kubelets.partition(&mut self.cluster.store, Partition::of_zone(zone, until))
            }
            Action::Leak { cluster } => drop(self.leak(cluster.as_deref().unwrap_or(SimCloud::CLUSTER))),
            Action::StrayMessages {} => {
                self.cloud.send(None);
                self.cloud.send(Some(Vec::new()));
                self.cloud.send(Some(vec![(InstanceId("i-0000000000000000f".into()), NoticeKind::SpotInterruption)]));
            }
            Action::ApiOutage {} => {
                self.api_down_until = self.api_down_until.max(until);
                self.cluster.store.watches.break_until(until);
            }
            Action::Conflicts { percent } => self.conflicts = (Percent::or_all(percent), until),
            Action::WatchLag { delay, of } => self.cluster.store.watches.lag(of, delay.0, until),
            Action::WatchBreak {} => self.cluster.store.watches.break_until(until),
            Action::Restart { clock_ahead, clock_behind } => {
                let back = now + step.lasts.unwrap_or(RESTART);
                self.ledger.disturb(back);
                self.daemons.kill_leader(back, clock_ahead.unwrap_or_default().0 - clock_behind.unwrap_or_default().0);
            }
            Action::ClockJump { ahead, behind } => {
                self.daemons.set_leaders_clock(ahead.unwrap_or_default().0 - behind.unwrap_or_default().0);
            }
            Action::Standby {} => self.daemons.add_replica(),
            Action::SplitBrain {} => self.daemons.split(until),
            Action::HostDaemon { workload } => self.daemons.host_in(self.cluster.workloads.find(&workload.0)?),
            Action::Trip { fault, call, skip } => {
                self.trips.push(Trip { mishap: fault, call, skip: skip.unwrap_or(0) });
            }
            action => {
                let victims =
                    self.victims(action.pick()?, matches!(action, Action::Interrupt(_) | Action::Rebalance(_)));
                victims.iter().for_each(|instance| self.strike(instance, &action, until));
                return Some(victims.len());
            }
        }
        None
    }

    fn victims(&mut self, pick: &Pick, spot_only: bool) -> Vec<Arc<SimInstance>> {
        let hosts = |instance: &SimInstance, WorkloadName(key): &WorkloadName| {
            let node = self.cluster.state().node_of(&instance.id);
            node.is_some_and(|node| {
                self.cluster.store.pods_on(&node.meta.name).any(|pod| pod.shape.workload.key == *key)
            })
        };
        let matches = |instance: &Arc<SimInstance>| {
            !self.ledger.is_planted(&instance.id)
                && (!spot_only || instance.offering.capacity_type == CapacityType::Spot)
                && pick.zone.as_ref().is_none_or(|zone| *zone == instance.offering.zone)
                && pick.provisioner.as_ref().is_none_or(|name| *name == instance.request.provisioner)
                && pick.hosting.as_ref().is_none_or(|workload| hosts(instance, workload))
        };
        let mut victims = self.cloud.running().into_iter().filter(matches).collect_vec();
        victims.shuffle(&mut self.rng);
        victims.truncate(pick.nodes.unwrap_or(usize::MAX));
        victims
    }

    fn strike(&mut self, instance: &SimInstance, action: &Action, until: Timestamp) {
        let (id, state) = (&instance.id, self.cluster.state());
        let (node, machine) = (state.node_of(id).cloned(), state.machine_of(id).cloned());
        match (action, node, machine) {
            (Action::DeleteMachine(_), _, Some(machine)) => self.cluster.store.delete_machine(machine.name(), false),
            (Action::DeleteNode(_), Some(node), _) => self.cluster.store.delete_node(&node.meta.name),
            (Action::Interrupt(_), ..) => {
                self.ledger.reclaim(id.clone());
                self.cloud.interrupt(id, NoticeKind::SpotInterruption);
            }
            (Action::Rebalance(_), ..) => self.cloud.interrupt(id, NoticeKind::Rebalance),
            (Action::ScheduledChange(_), ..) => self.cloud.interrupt(id, NoticeKind::ScheduledChange),
            (Action::Stop(_), ..) => self.cloud.interrupt(id, NoticeKind::Stopping),
            (Action::Vanish(_), ..) => self.cloud.vanish(id),
            // These leave the instance with a future, so its departure would still be tenon's choice.
            (Action::Protect(_), Some(node), _) => return self.cluster.store.protect_node(&node.meta.name),
            (Action::NotReady(_), Some(node), _) => {
                return self.cluster.kubelets.partition(&mut self.cluster.store, Partition::of_node(&node, until));
            }
            (Action::LoseMachine(_), _, Some(machine)) => {
                self.discount(instance);
                self.ledger.note_loss(&machine, self.cluster.now());
                return self.cluster.store.delete_machine(machine.name(), true);
            }
            _ => return,
        }
        self.ledger.doom(id.clone());
    }

    fn delete(&mut self, kind: Deletable, name: &Name) {
        let WorkloadName(key) = name.clone().into();
        let kind = match kind {
            Deletable::Provisioner => {
                // Its nodes now leave by the default budget, if not by its last.
                self.ledger.note_provisioner(&Provisioner::new(name.clone(), <_>::default()), self.cluster.now());
                return self.cluster.store.delete_provisioner(name);
            }
            Deletable::Node => return self.cluster.store.delete_node(name),
            Deletable::PodDisruptionBudget => return self.cluster.delete_budget(&key),
            Deletable::DaemonSet => return self.cluster.delete_daemon_set(&key),
            Deletable::Pod => return self.cluster.store.delete_pod(&key),
            Deletable::Deployment => WorkloadKind::Deployment,
            Deletable::ReplicaSet => WorkloadKind::ReplicaSet,
            Deletable::StatefulSet => WorkloadKind::StatefulSet,
            Deletable::Job => WorkloadKind::Job,
        };
        self.cluster.workloads.delete(&mut self.cluster.store, &Workload { key, kind });
    }

    /// Stores a spec that the CRD's schema lets through and tenon refuses.
    fn invalidate(&mut self, name: Name) {
        let error = FieldError { field: "spec.requirements[0].values".into(), message: "In needs a value".into() };
        self.cluster
            .store
            .apply_provisioner(&Provisioner { spec: Err(error), ..Provisioner::new(name, <_>::default()) });
    }

    /// Starts an instance that is tagged for `cluster`, has no Machine, and never joins.
    fn leak(&mut self, cluster: &str) -> Option<()> {
        let (catalog, subnets) = {
            let region = self.cloud.region();
            (region.catalog().clone(), region.subnets())
        };
        let instance_type = catalog.instance_types.iter().find(|instance_type| !instance_type.offerings.is_empty())?;
        let listing = instance_type.offerings.first()?;
        let subnet = subnets.into_iter().find(|subnet| subnet.zone == listing.zone)?;
        let (instance_type, image) = (instance_type.name.clone(), "ami-00000000000000000".into());
        let request = LaunchRequest {
            token: format!("{:032x}", self.rng.random::<u128>()).into(),
            count: 1,
            provisioner: self.cluster.state().provisioners.keys().next().cloned().unwrap_or_else(|| "default".into()),
            capacity_type: listing.capacity_type,
            overrides: vec![Override { instance_type, zone: subnet.zone, subnet: subnet.id, image, max_pods: None }],
            node: NodeSettings::default(),
        };
        let instance = self.cloud.start_instance(cluster, &request, self.cluster.now())?;
        self.ledger.plant(instance.id.clone());
        Some(())
    }
}

/// What `action` means for the cloud.
fn cloud_faults(action: &Action) -> Vec<CloudFault> {
    let all = Percent::or_all;
    vec![match action.clone() {
        Action::NoCapacity { instance_type, zone, capacity_type } => {
            CloudFault::NoCapacity { instance_type, zone, capacity_type }
        }
        Action::ZoneOutage { zone } => CloudFault::NoCapacity { instance_type: None, zone, capacity_type: None },
        Action::Quota { family_class, capacity_type, vcpus } => {
            CloudFault::Quota { family_class, capacity_type, vcpus }
        }
        Action::FullSubnet { zone, addresses } => CloudFault::SmallSubnet { zone, addresses: addresses.unwrap_or(0) },
        Action::ShortLaunches { most } => CloudFault::ShortLaunches { most },
        Action::RefuseLaunches { provisioner } => CloudFault::RefusedSettings { provisioner },
        Action::DnsDelay { delay } => CloudFault::LateDns { delay: delay.0 },
        Action::ReuseAddresses {} => CloudFault::ReusedAddresses,
        Action::SmallAllocatable { instance_type, percent } => {
            CloudFault::ShortMemory { instance_type, percent: percent.0 }
        }
        Action::Ec2Outage { percent } => CloudFault::Outage { action: None, percent: all(percent) },
        Action::Throttle { percent } => CloudFault::Throttling { action: None, percent: all(percent) },
        Action::LostReplies { percent } => CloudFault::LostReplies { action: None, percent: all(percent) },
        Action::FailTerminations {} => CloudFault::FailedTerminations { instance: None },
        Action::LaggingReads { delay } => CloudFault::LaggingReads { delay: delay.0 },
        Action::PartialReads { percent } => {
            return vec![CloudFault::PartialReads { percent: all(percent) }, CloudFault::EmptyPages];
        }
        _ => return Vec::new(),
    }]
}
