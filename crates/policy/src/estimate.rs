//! The node that a Machine is expected to become.

use std::sync::Arc;

use tenon_model::{Choice, Machine, NodeTemplate, Offering, Price, ProvisionerSpec, Snapshot};

/// `machine`'s node, from the settings that it was launched with. `None` if the catalog lacks its type.
pub(crate) fn node(snapshot: &Snapshot, machine: &Machine) -> Option<Choice> {
    node_as(snapshot, machine, machine.offering())
}

/// What `machine` costs at today's prices.
pub(crate) fn price(snapshot: &Snapshot, machine: &Machine) -> Price {
    price_as(snapshot, machine, machine.offering()).unwrap_or_default()
}

fn price_as(snapshot: &Snapshot, machine: &Machine, offering: &Offering) -> Option<Price> {
    let paid = machine.status.instance.as_ref().map(|instance| instance.price_per_hour);
    let list = snapshot.catalog.as_ref().and_then(|catalog| catalog.price(offering)).or(paid)?;
    let discounted = |spec: &ProvisionerSpec| spec.pricing.apply(&offering.instance_type, offering.capacity_type, list);
    Some(snapshot.spec_of(machine).map_or(list, discounted))
}

/// `machine`'s node, if it were launched as `offering`.
pub(crate) fn node_as(snapshot: &Snapshot, machine: &Machine, offering: &Offering) -> Option<Choice> {
    let catalog = snapshot.catalog.as_ref()?;
    let (settings, current) = (&machine.spec.launch.node, snapshot.spec_of(machine));
    let spec = ProvisionerSpec {
        kubelet: settings.kubelet.clone(),
        aws: settings.aws.clone(),
        resources: current.map(|spec| spec.resources.clone()).unwrap_or_default(),
        ..ProvisionerSpec::default()
    };
    let instance_type = catalog.instance_type(&offering.instance_type)?;
    Some(Choice {
        price: price_as(snapshot, machine, offering)?,
        template: Arc::new(NodeTemplate::new(instance_type, &catalog.region, &spec, Arc::new(settings.labels.clone()))),
        offering: offering.clone(),
        risk_percent: 0,
        shortage: None,
    })
}
