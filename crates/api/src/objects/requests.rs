//! A pod's effective request, as the scheduler works it out.

use k8s_openapi::api::core::v1::{Container, ContainerStatus, PodSpec, PodStatus, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use tenon_model::provisioner::FieldError;
use tenon_model::{Resource, Resources};

use crate::field::{At, each, invalid};

/// What a pod takes of its node, with one pod slot and without its volumes.
pub(super) fn effective(spec: &PodSpec, status: Option<&PodStatus>) -> Result<Resources, FieldError> {
    let mut running: Resources =
        each("containers", &spec.containers, |container| request(container, status))?.into_iter().sum();

    let mut sidecars = Resources::default();
    let mut starting = Resources::default();
    for (index, container) in spec.init_containers.iter().flatten().enumerate() {
        let request = request(container, status).at(format_args!("initContainers[{index}]"))?;
        if is_sidecar(container) {
            sidecars += &request;
        } else {
            starting = starting.max(&(request + &sidecars));
        }
    }
    running += &sidecars;
    let mut total = running.max(&starting);

    for (name, quantity) in spec.resources.iter().flat_map(|resources| &resources.requests).flatten() {
        let (resource, units) = amount(name, quantity).at("resources.requests")?;
        if matches!(resource, Resource::Cpu | Resource::Memory) || resource.is_huge_pages() {
            total.set(&resource, units);
        }
    }
    total += &amounts(spec.overhead.iter().flatten()).at("overhead")?;
    Ok(total.with(&Resource::Pods, 1))
}

/// Checks the limits of a spec from a file, before they are copied to requests and blamed on those.
pub(super) fn check_limits(spec: &PodSpec) -> Result<(), FieldError> {
    let check = |resources: &Option<ResourceRequirements>| {
        amounts(resources.iter().flat_map(|resources| &resources.limits).flatten()).at("resources.limits")
    };
    each("containers", &spec.containers, |container| check(&container.resources))?;
    each("initContainers", spec.init_containers.iter().flatten(), |container| check(&container.resources))?;
    check(&spec.resources).map(drop)
}

/// Whether an init container keeps running beside the others.
pub(super) fn is_sidecar(container: &Container) -> bool {
    container.restart_policy.as_deref() == Some("Always")
}

pub(crate) fn amounts<'a>(list: impl IntoIterator<Item = (&'a String, &'a Quantity)>) -> Result<Resources, FieldError> {
    list.into_iter().map(|(name, quantity)| amount(name, quantity)).collect()
}

fn amount(name: &str, quantity: &Quantity) -> Result<(Resource, i64), FieldError> {
    let resource = Resource::named(name);
    let units = resource.units(quantity.0.parse().map_err(invalid).at(name)?);
    Ok((resource, units))
}

/// During a resize in place, a container holds the larger of what it has and what it asks for.
fn request(container: &Container, status: Option<&PodStatus>) -> Result<Resources, FieldError> {
    let asked = container.resources.iter().flat_map(|resources| &resources.requests).flatten();
    let asked = amounts(asked).at("resources.requests")?;
    let Some(status) = status else { return Ok(asked) };
    let mut statuses = status.container_statuses.iter().chain(&status.init_container_statuses).flatten();
    let Some(ContainerStatus { resources: Some(actual), allocated_resources, .. }) =
        statuses.find(|status| status.name == container.name)
    else {
        return Ok(asked);
    };
    let held = amounts(actual.requests.iter().flatten())?.max(&amounts(allocated_resources.iter().flatten())?);
    let never_granted =
        status.conditions.iter().flatten().any(|condition| {
            condition.type_ == "PodResizePending" && condition.reason.as_deref() == Some("Infeasible")
        });
    Ok(if never_granted { held } else { held.max(&asked) })
}
