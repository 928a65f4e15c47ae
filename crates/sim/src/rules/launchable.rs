//! The nodes that tenon could launch now. No rule demands what needs any other.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use itertools::Itertools;
use tenon_model::provisioner::Usage;
use tenon_model::{Choice, Host, Name, Pool, ProvisionerSpec, Shape};

use super::checker::RuleChecker;
use super::history::FaultRecovery;

/// A node that is on sale, and has room for its DaemonSets' pods.
#[derive(Debug)]
pub(super) struct LaunchableNode {
    pub(super) choice: Choice,
    /// The node, with those pods on it.
    pub(super) host: Host,
    /// How many of it the limits have room for, counted up to [`Self::PLENTY`].
    pub(super) within_limits: u32,
}

impl LaunchableNode {
    pub(super) const PLENTY: u32 = 32;

    /// Whether `pods` fit on it together, by their selectors, tolerations, requests and the DaemonSets' host ports.
    pub(super) fn holds<'a>(&self, pods: impl IntoIterator<Item = &'a Shape>) -> bool {
        let mut room = self.host.room();
        pods.into_iter().all(|pod| {
            let fits = pod.requests.fits_in(&room) && pod.may_run_on(&self.host, &self.host.taints);
            room -= &pod.requests;
            fits && has_free_ports(&self.host, pod)
        })
    }
}

fn has_free_ports(host: &Host, pod: &Shape) -> bool {
    let used = || host.pods.iter().flat_map(|(other, _)| &other.host_ports);
    !pod.host_ports.iter().any(|port| used().any(|used| used.conflicts_with(port)))
}

/// The launchable nodes of each Provisioner. Most audits ask for none, so they are worked out on demand.
pub(super) struct LaunchableNodes<'a> {
    checker: &'a RuleChecker<'a>,
    recovery: FaultRecovery,
    by_provisioner: BTreeMap<&'a Name, OnceCell<Vec<LaunchableNode>>>,
}

impl LaunchableNodes<'_> {
    /// Those of one Provisioner, the cheapest first.
    pub(super) fn of(&self, provisioner: &Name) -> &[LaunchableNode] {
        let nodes = self.by_provisioner.get(provisioner);
        nodes.map_or(&[], |nodes| nodes.get_or_init(|| self.checker.launchable_by(provisioner, self.recovery)))
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&Name, &LaunchableNode)> {
        self.by_provisioner.keys().flat_map(|&name| self.of(name).iter().map(move |node| (name, node)))
    }
}

impl RuleChecker<'_> {
    pub(super) fn launchable_nodes(&self, recovery: FaultRecovery) -> LaunchableNodes<'_> {
        let by_provisioner = self.cluster.state().provisioners.keys().map(|name| (name, OnceCell::new())).collect();
        LaunchableNodes { checker: self, recovery, by_provisioner }
    }

    fn launchable_by(&self, name: &Name, recovery: FaultRecovery) -> Vec<LaunchableNode> {
        let is_working =
            |spec: &&ProvisionerSpec| !self.history.disturbances.is_broken(name, spec, self.cluster.now(), recovery);
        let Some(spec) = self.cluster.state().spec_of(name).filter(is_working) else { return Vec::new() };
        let (mut limits, mut usage) = (spec.limits.clone(), Usage::default());
        spec.replicas.inspect(|&replicas| limits.cap_nodes(replicas));
        for instance in self.cloud.running().iter().filter(|instance| instance.request.provisioner == *name) {
            usage.add(&(instance.instance_type.capacity() + &spec.declared_resources(&instance.instance_type)));
        }
        let region = self.cloud.region();
        let pool = Pool::new(name, spec, region.catalog());
        let choices = pool.choices.iter().filter(|choice| !pool.is_opt_in(choice)).cloned().collect_vec();
        // EC2 does not say how much of a quota is left, so tenon takes one that any launch exceeds for exhausted.
        let most_vcpus = choices.iter().map(|choice| choice.template.instance_type.vcpus).max().unwrap_or_default();
        let daemons = self.daemon_pods();
        let launchable = |choice: Choice| {
            let mut usage = usage.clone();
            let fitting = (0..LaunchableNode::PLENTY).take_while(|_| {
                let fits = limits.broken_by(&usage, &choice.template.capacity).is_none();
                usage.add(&choice.template.capacity);
                fits
            });
            let within_limits = Some(fitting.count() as u32).filter(|&nodes| nodes > 0)?;
            Some(LaunchableNode { host: with_daemon_pods(&choice, spec, &daemons)?, choice, within_limits })
        };
        let on_sale = |choice: &Choice| region.has_capacity(&spec.aws, &choice.offering, most_vcpus);
        choices.into_iter().filter(on_sale).filter_map(launchable).collect()
    }

    /// The pods that the DaemonSets would create now.
    pub(super) fn daemon_pods(&self) -> Vec<Shape> {
        self.cluster.state().daemon_sets.values().map(|it| self.cluster.daemon_sets.admitted(it)).collect_vec()
    }
}

/// The node of `choice` with those of `daemons` that belong on it, unless one of them does not fit.
pub(super) fn with_daemon_pods(choice: &Choice, spec: &ProvisionerSpec, daemons: &[Shape]) -> Option<Host> {
    let mut host = choice.host("new".into(), spec);
    for daemon in daemons {
        if daemon.may_run_on(&host, &host.taints) {
            (daemon.requests.fits_in(&host.room()) && has_free_ports(&host, daemon)).then_some(())?;
            host.add(daemon, 1);
        }
    }
    Some(host)
}
