//! The node that a Machine is expected to become.

use std::sync::Arc;

use tenon_model::{
    CapacityType, Catalog, Choice, Machine, Node, NodeTemplate, Offering, PoolLabels, Price, ProvisionerSpec, Snapshot,
    label,
};

/// `machine`'s node, from the settings that it was launched with. `None` if the catalog lacks its type.
pub(crate) fn node(snapshot: &Snapshot, machine: &Machine) -> Option<Choice> {
    node_as(snapshot, machine, machine.offering())
}

/// What removing `machine` would save at today's prices. A capacity reservation is paid for with or without it.
pub(crate) fn price(snapshot: &Snapshot, machine: &Machine) -> Price {
    let in_reservation = |_| {
        let instance_type = snapshot.catalog.as_ref()?.instance_type(&machine.offering().instance_type)?;
        Some(snapshot.spec_of(machine)?.pricing.in_reservation(instance_type))
    };
    let price =
        machine.capacity_reservation().map_or_else(|| price_as(snapshot, machine, machine.offering()), in_reservation);
    price.unwrap_or_default()
}

fn price_as(snapshot: &Snapshot, machine: &Machine, offering: &Offering) -> Option<Price> {
    let paid = machine.status.instance.as_ref().map(|instance| instance.price_per_hour);
    let of = |catalog: &Arc<Catalog>| match snapshot.spec_of(machine) {
        Some(spec) => spec.price(catalog, offering),
        None => catalog.price(offering),
    };
    snapshot.catalog.as_ref().and_then(of).or(paid)
}

/// What `node` costs, whoever has launched it, if that can be told.
pub fn price_of(snapshot: &Snapshot, node: &Node) -> Option<Price> {
    let own = snapshot.machine_of(node).map(|it| price_as(snapshot, it, it.offering()).unwrap_or_default());
    own.or_else(|| price_of_node(snapshot, node, &Offering::of_node(&node.labels).ok()?))
}

/// What a node of any manager costs, on the terms that a plan's nodes get.
pub(crate) fn price_of_node(snapshot: &Snapshot, node: &Node, offering: &Offering) -> Option<Price> {
    // Discounts belong to the account, so a node of no Provisioner gets those of the one that is used first.
    let specs = snapshot.provisioners().filter_map(|it| Some((&it.meta.name, it.spec.as_ref().ok()?)));
    let terms = specs.max_by_key(|&(name, spec)| (node.labels.get(label::NODE_POOL) == Some(name), spec.weight));
    let catalog = snapshot.catalog.as_ref()?;
    terms.map_or_else(|| catalog.price(offering), |(_, spec)| spec.price(catalog, offering))
}

/// `machine`'s node, if it were launched as `offering`. Its price is what EC2 bills, even in a capacity reservation.
pub(crate) fn node_as(snapshot: &Snapshot, machine: &Machine, offering: &Offering) -> Option<Choice> {
    let catalog = snapshot.catalog.as_ref()?;
    let (settings, current) = (&machine.spec.launch.node, snapshot.spec_of(machine));
    let spec = ProvisionerSpec {
        kubelet: settings.kubelet.clone(),
        aws: settings.aws.clone(),
        resources: current.map(|spec| spec.resources.clone()).unwrap_or_default(),
        overlays: current.map(|spec| spec.overlays.clone()).unwrap_or_default(),
        gpu_shares: current.and_then(|spec| spec.gpu_shares),
        ..ProvisionerSpec::default()
    };
    let instance_type = catalog.instance_type(&offering.instance_type)?;
    let (mut labels, is_reserved) = (settings.labels.clone(), offering.capacity_type == CapacityType::Reserved);
    labels.retain(|key, _| is_reserved || !label::RESERVATION.contains(&key.as_str()));
    Some(Choice {
        // Some types are sold only in capacity blocks, and have no list price.
        price: price_as(snapshot, machine, offering).or(is_reserved.then_some(Price::ZERO))?,
        template: Arc::new(NodeTemplate::new(instance_type, &spec, PoolLabels::new(catalog, &spec, labels))),
        offering: offering.clone(),
        risk_percent: 0,
        capacity_reservation: None,
        shortage: None,
    })
}
