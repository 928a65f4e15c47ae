//! What a Provisioner can buy. Packing and launching both read this, so they cannot disagree.

mod reserved;

use std::sync::Arc;

use itertools::Itertools;

use crate::catalog::OfferingLabels;
use crate::provisioner::{CapacityReservation, Usage};
use crate::{
    CapacityType, Catalog, Host, InstanceType, Labelled, Labels, Name, NodeSelector, Offering, Price, ProvisionerSpec,
    Requirement, Resource, Resources, Shape, ShapeDigest, Shortage, UnmetRequirement, allocatable, label,
};

/// Stands for the name of a node that does not exist yet. No valid selector can name it.
const UNNAMED: &str = "<new node>";
/// The value of a label that only has to exist, on a node whose pods ask for none.
const ANY_VALUE: &str = "any";

/// The labels that a node has from its Provisioner and its region. Nodes of all types share one copy.
#[derive(Debug, PartialEq, Eq)]
pub struct PoolLabels {
    /// Those that the Provisioner gives it.
    pub own: Labels,
    region: Name,
    /// The IDs of the region's zones.
    zone_ids: Arc<Labels>,
    /// Whether its hardware is shared, in EC2's word.
    tenancy: &'static str,
}

impl PoolLabels {
    /// Those of a node in the region of `catalog`, to which a Provisioner with `spec` gives its `own`.
    pub fn new(catalog: &Catalog, spec: &ProvisionerSpec, own: Labels) -> Arc<Self> {
        let (region, zone_ids) = (catalog.region.clone(), catalog.zone_ids.clone());
        Arc::new(Self { own, region, zone_ids, tenancy: spec.aws.instance.tenancy() })
    }
}

/// A node of one instance type under one Provisioner, wherever it starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeTemplate {
    /// Its type.
    pub instance_type: Arc<InstanceType>,
    /// The labels that do not depend on its offering.
    pub labels: Arc<PoolLabels>,
    /// What pods may use, DaemonSets' included.
    pub allocatable: Resources,
    /// What it takes of the limits.
    pub capacity: Resources,
}

impl NodeTemplate {
    /// A node of `instance_type` under `spec`, with these `labels`.
    pub fn new(instance_type: &Arc<InstanceType>, spec: &ProvisionerSpec, labels: Arc<PoolLabels>) -> Self {
        Self {
            instance_type: instance_type.clone(),
            labels,
            allocatable: allocatable::estimate(instance_type, spec),
            capacity: instance_type.capacity() + &spec.declared_resources(instance_type),
        }
    }
}

/// An offering, as the node that one Provisioner would make of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// What is bought.
    pub offering: Offering,
    /// What buying it adds to the user's bill.
    pub price: Price,
    /// By what percentage the risk of an interruption makes it dearer than its price.
    pub risk_percent: u32,
    /// The node.
    pub template: Arc<NodeTemplate>,
    /// The capacity reservation that it is launched into. All choices in one share its free count, across pools.
    pub capacity_reservation: Option<Arc<CapacityReservation>>,
    /// Why it cannot be bought now. It is boxed, since a hundred pools have some 300,000 choices and few have one.
    pub shortage: Option<Box<Shortage>>,
}

impl Choice {
    /// What it costs while its pods request `millicores`. Only a burstable type's price depends on that.
    pub fn price_at(&self, millicores: i64) -> Price {
        self.price + self.template.instance_type.cpu_credits().map_or(Price::ZERO, |it| it.surplus(millicores))
    }

    /// What its risk adds to its price when offerings are compared. Nobody is billed for it.
    pub fn price_of_risk(&self) -> Price {
        self.price.percent(self.risk_percent)
    }

    /// Every label of the node but its hostname, aliases included.
    pub fn labels(&self) -> Labels {
        let NodeTemplate { instance_type, labels, .. } = &*self.template;
        let placement = [label::ZONE, label::ZONE_ID, label::REGION, label::CAPACITY_TYPE, label::INSTANCE_TYPE];
        let derived = placement
            .into_iter()
            .chain([label::TENANCY, label::REGISTERED, label::INITIALIZED])
            .chain(label::ALIASES.map(|(alias, _)| alias));
        let mut all = instance_type.labels.clone();
        for (key, value) in &labels.own {
            all.entry(key.clone()).or_insert_with(|| value.clone());
        }
        all.extend(derived.filter_map(|key| Some((key.into(), self.label(key)?.into()))));
        all
    }

    /// The empty node called `name` that this becomes, under a Provisioner with `spec`.
    pub fn host(&self, name: Name, spec: &ProvisionerSpec) -> Host {
        let mut labels = self.labels();
        labels.insert(label::HOSTNAME.into(), name.clone());
        let allocatable = self.template.allocatable.clone();
        Host { name, labels, taints: spec.taints.clone(), allocatable, ..Host::default() }
    }
}

impl Labelled for Choice {
    fn label(&self, key: &str) -> Option<&str> {
        let NodeTemplate { instance_type, labels, .. } = &*self.template;
        let PoolLabels { own, region, zone_ids, tenancy } = &**labels;
        let of_offering = || OfferingLabels { region, zone_ids, instance_type, offering: &self.offering }.get(key);
        match key {
            label::HOSTNAME | NodeSelector::NAME_FIELD => Some(UNNAMED),
            label::REGISTERED | label::INITIALIZED => Some("true"),
            label::TENANCY => Some(tenancy),
            label::ZONE_ID => own.label(key).or_else(of_offering),
            _ => of_offering().or_else(|| own.label(key)),
        }
    }
}

/// A Provisioner and everything that it allows.
#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    /// The Provisioner's name.
    pub name: Name,
    /// Its settings.
    pub spec: ProvisionerSpec,
    /// What it has taken of its limits.
    pub usage: Usage,
    /// The offerings that meet its requirements and boot its image family, the cheapest first.
    pub choices: Vec<Choice>,
    /// Why it has no choices, if its requirements are the cause.
    pub unmet: Option<Arc<UnmetRequirement>>,
    /// A type that meets its requirements, and on which its images do not work.
    pub unbootable: Option<Name>,
    /// The pods that it launches no node for, because its nodes have failed to take them.
    pub refused: Vec<ShapeDigest>,
    /// All types of the catalog, if that is the built-in one. What they lack is no fault of the requirements.
    pub built_in_types: Option<Arc<[Arc<InstanceType>]>>,
}

impl Pool {
    /// What the Provisioner `name` allows of `catalog`, with nothing used and nothing short.
    pub fn new(name: &Name, spec: &ProvisionerSpec, catalog: &Catalog) -> Self {
        let mut requirements = spec.effective_requirements();
        let (mut choices, mut excluded) = (Vec::new(), Vec::new());
        let label_sets = label_sets(name, spec).into_iter().map(|own| PoolLabels::new(catalog, spec, own));
        for (labels, instance_type) in label_sets.cartesian_product(&catalog.instance_types) {
            let template = Arc::new(NodeTemplate::new(instance_type, spec, labels));
            let on_sale = instance_type.offerings.iter().filter(|it| it.capacity_type != CapacityType::Reserved);
            let listed = on_sale.map(|listing| Choice {
                offering: instance_type.offering(listing),
                price: spec.price_from(catalog, instance_type, &instance_type.offering(listing), listing.price),
                risk_percent: match listing.capacity_type {
                    CapacityType::OnDemand | CapacityType::Reserved => 0,
                    CapacityType::Spot => instance_type.spot_risk_percent(),
                },
                template: template.clone(),
                capacity_reservation: None,
                shortage: None,
            });
            for choice in listed {
                let is_allowed = requirements.iter().all(|requirement| requirement.matches(&choice));
                if is_allowed { &mut choices } else { &mut excluded }.push(choice);
            }
        }
        // The catalog lists no reservations, so it cannot tell whether a requirement on them can be met.
        let is_about_reservations = |key: &str| key == label::CAPACITY_TYPE || label::RESERVATION.contains(&key);
        requirements.retain(|requirement| !(spec.uses_reservations() && is_about_reservations(&requirement.key)));
        let unmet =
            choices.is_empty().then(|| UnmetRequirement::find(&requirements, &excluded)).flatten().map(Arc::new);
        let unbootable = choices.extract_if(.., |it| !spec.aws.boots_on(&it.template.instance_type)).last();
        let unbootable = unbootable.map(|choice| choice.offering.instance_type);
        sort_by_price(&mut choices);
        choices.shrink_to_fit();
        let (name, spec) = (name.clone(), spec.clone());
        let built_in_types = catalog.built_in.then(|| catalog.instance_types.as_slice().into());
        Self { name, spec, built_in_types, usage: Usage::default(), choices, unmet, unbootable, refused: Vec::new() }
    }

    /// Whether `daemons` leave room for other pods on a node of `choice`.
    pub fn has_room_beside(&self, choice: &Choice, daemons: &[Shape]) -> bool {
        let own = daemons.iter().filter(|daemon| daemon.may_run_on(choice, &self.spec.taints));
        let overhead: Resources = own.map(|daemon| &daemon.requests).sum();
        (overhead + &Resources::default().with(&Resource::Pods, 1)).fits_in(&choice.template.allocatable)
    }

    /// Whether `choice` is of an opt-in type that no requirement names, and so is not for just any pod.
    pub fn is_opt_in(&self, choice: &Choice) -> bool {
        choice.template.instance_type.is_opt_in() && !self.spec.requirements.iter().any(|it| it.names_type(choice))
    }
}

fn sort_by_price(choices: &mut [Choice]) {
    choices.sort_by(|a, b| (a.price, &a.offering).cmp(&(b.price, &b.offering)));
}

/// The sets of labels that a Provisioner can give a node: one for each combination of its own labels' values.
fn label_sets(name: &Name, spec: &ProvisionerSpec) -> Vec<Labels> {
    let mut fixed = spec.labels.clone();
    fixed.extend([label::PROVISIONER, label::NODE_POOL].map(|key| (key.into(), name.clone())));
    spec.open_labels()
        .map(|Requirement { key, values, .. }| {
            let values = values.iter().unique().cloned().pad_using(1, |_| ANY_VALUE.into());
            values.map(|value| (key.clone(), value)).collect_vec()
        })
        .multi_cartesian_product()
        .map(|chosen| fixed.clone().into_iter().chain(chosen).collect())
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture;

    #[test]
    fn a_type_is_on_offer_only_with_images_that_work_on_it() {
        let names = ["a1.large", "g7.2xlarge", "g7e.2xlarge"];
        let instance_types = names.map(|name| Arc::new(fixture::instance_type(name, 2, 4, 0.1)));
        let catalog = Catalog { instance_types: instance_types.into(), ..fixture::catalog() };
        let offered = |aws| {
            let pool = Pool::new(&"general".into(), &fixture::spec(json!({"aws": aws})), &catalog);
            pool.choices.iter().map(|choice| &choice.offering.instance_type).unique().join(" ")
        };
        assert_eq!(offered(json!({})), "g7e.2xlarge");
        assert_eq!(offered(json!({"imageFamily": "Bottlerocket"})), "a1.large g7e.2xlarge");
        assert_eq!(offered(json!({"images": [{"id": "ami-1"}]})), "g7.2xlarge g7e.2xlarge");
    }
}
