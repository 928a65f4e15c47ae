//! Whether a node still is what its Provisioner would launch. Fields are compared by meaning, never by a hash.

use std::collections::BTreeSet;

use tenon_model::provisioner::{Aws, Network, Resolved};
use tenon_model::{Choice, Launched, Machine, Name, NodeSettings, ProvisionerSpec, Snapshot, Taint, label};

use crate::estimate;
use crate::reason::Drift;
use crate::state::CachedMachine;

/// The Machines of `provisioner` that are not leaving, and differ from it.
pub fn drifted_machines(snapshot: &Snapshot, provisioner: &Name) -> BTreeSet<Name> {
    let staying = snapshot.machines().filter(|it| it.provisioner() == provisioner && !it.status.phase.is_leaving());
    staying.filter(|machine| of(snapshot, machine).is_some()).map(|machine| machine.name().clone()).collect()
}

/// The same as [`of`], worked out once.
pub(super) fn of_cached(snapshot: &Snapshot, cached: &CachedMachine) -> Option<Drift> {
    let work_out = || of(snapshot, &cached.machine);
    // In a capacity reservation, it also depends on when that was last looked up.
    if cached.machine.spec.launch.capacity_reservation().is_some() {
        work_out()
    } else {
        cached.drift.get(work_out).clone()
    }
}

/// How `machine` differs from its Provisioner. What cannot be looked up now is taken to be the same.
fn of(snapshot: &Snapshot, machine: &Machine) -> Option<Drift> {
    let Some(provisioner) = snapshot.provisioner(machine.provisioner()).filter(|it| !it.meta.deleting) else {
        return Some(Drift::ProvisionerDeleted);
    };
    let (spec, resolved) = (provisioner.spec.as_ref().ok()?, snapshot.resolution_of(provisioner)?.as_ref().ok()?);
    // Its capacity type may be about to change, and only the new one has to meet the requirements.
    if snapshot.reservation_change(machine).is_some() {
        return None;
    }
    let (choice, instance) = (estimate::node(snapshot, machine)?, machine.status.instance.as_ref()?);
    if let Some(broken) = spec.effective_requirements().iter().find(|requirement| !requirement.matches(&choice)) {
        return Some(Drift::Requirement(broken.clone()));
    }
    let settings = &machine.spec.launch.node;
    let changed = changed_setting(spec, settings).map(Drift::Setting);
    changed.or_else(|| changed_in_account(resolved, settings, &choice, instance))
}

fn changed_setting(spec: &ProvisionerSpec, launched: &NodeSettings) -> Option<&'static str> {
    let is_wanted = |key| {
        label::is_derived(key) || spec.labels.contains_key(key) || spec.requirements.iter().any(|it| it.key == *key)
    };
    let labels_match = spec.labels.iter().all(|(key, value)| launched.labels.get(key) == Some(value))
        && launched.labels.keys().all(|key| is_wanted(key.as_str()));
    let set = |taints: &[Taint]| taints.iter().cloned().collect::<BTreeSet<_>>();
    // Selectors count through what they resolve to, and new tags are no reason to evict anything.
    let Aws {
        images: _,
        subnets: _,
        security_groups: _,
        capacity_reservations: _,
        tags: _,
        instance_profile,
        image_family,
        volume_size,
        block_devices,
        user_data,
        network,
        role,
        instance_store,
        instance,
        interfaces,
    } = &spec.aws;
    let old = &launched.aws;
    let fields = [
        ("labels", labels_match),
        ("taints", set(&spec.taints) == set(&launched.taints)),
        ("kubelet", spec.kubelet == launched.kubelet),
        ("annotations", spec.annotations == launched.annotations),
        ("aws.instanceProfile", role.is_some() || *instance_profile == old.instance_profile),
        ("aws.instanceStore", *instance_store == old.instance_store),
        ("aws.instance", *instance == old.instance),
        ("aws.interfaces", *interfaces == old.interfaces),
        ("aws.imageFamily", *image_family == old.image_family),
        ("aws.volumeSize", *volume_size == old.volume_size),
        ("aws.blockDevices", *block_devices == old.block_devices),
        ("aws.userData", *user_data == old.user_data),
        ("aws.network", Network { overlay: old.network.overlay, ..*network } == old.network),
    ];
    fields.into_iter().find(|&(_, same)| !same).map(|(field, _)| field)
}

/// An adopted instance's image, subnet and security groups can be unknown, and are then empty.
fn changed_in_account(
    resolved: &Resolved,
    launched: &NodeSettings,
    choice: &Choice,
    instance: &Launched,
) -> Option<Drift> {
    let image = resolved.successor_of(&instance.image, &choice.template.instance_type).map(|image| &image.id);
    let profile = launched.aws.instance_profile.as_ref().filter(|_| !resolved.instance_profiles.is_empty());
    let groups = |ids: &[Name]| ids.iter().cloned().collect::<BTreeSet<_>>();
    if let Some(image) = image.filter(|_| !instance.image.is_empty()) {
        Some(Drift::Image { old: instance.image.clone(), new: image.clone() })
    } else if !instance.subnet.is_empty() && resolved.subnets.iter().all(|subnet| subnet.id != instance.subnet) {
        Some(Drift::Subnet(instance.subnet.clone()))
    } else if let Some(profile) = profile.filter(|profile| !resolved.instance_profiles.contains(profile)) {
        Some(Drift::InstanceProfile(profile.clone()))
    } else {
        (!launched.security_groups.is_empty() && groups(&resolved.security_groups) != groups(&launched.security_groups))
            .then_some(Drift::SecurityGroups)
    }
}
