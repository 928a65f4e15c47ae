//! Catalogs: the user's, and the built-in one.

use std::path::Path;

use itertools::Itertools;
use tenon_model::provisioner::FieldError;
use tenon_model::{Catalog, InstanceType, Price, Resource};

use super::source::Source;
use crate::document::{InputError, Origin};
use crate::field::{self, At, invalid};

/// Common instance types of us-east-1, at estimated prices.
pub fn built_in_catalog() -> Catalog {
    serde_json::from_str(include_str!("../../data/catalog.json")).expect("a test reads the built-in catalog")
}

/// Reads a file in the format that `tenon catalog export` writes.
pub fn read_catalog(path: &Path) -> Result<Catalog, InputError> {
    let source = Source::file(path);
    let origin = |object| Origin { file: source.name.clone(), object };
    let catalog: Catalog = source.with_text(|text| {
        let mut json = serde_json::Deserializer::from_str(text);
        let catalog = field::parse(&mut json).map_err(|error| origin(String::new()).field_error(error))?;
        json.end().map_err(|error| InputError::in_file(&source.name, error))?;
        Ok(catalog)
    })?;
    if catalog.instance_types.is_empty() {
        return Err(origin(String::new()).error("instanceTypes", "is empty"));
    }
    if let Some(name) = catalog.instance_types.iter().map(|instance_type| &instance_type.name).duplicates().next() {
        return Err(origin(name.to_string()).error("", "is listed twice"));
    }
    for instance_type in &catalog.instance_types {
        check(instance_type).map_err(|error| origin(instance_type.name.to_string()).field_error(error))?;
    }
    Ok(catalog)
}

fn check(instance_type: &InstanceType) -> Result<(), FieldError> {
    let InstanceType { vcpus, memory_mib, allocatable, offerings, .. } = instance_type;
    for (field, amount) in [("vcpus", *vcpus), ("memoryMiB", *memory_mib)] {
        if amount == 0 {
            return Err(invalid("is zero")).at(field);
        }
    }
    for resource in [Resource::Cpu, Resource::Pods] {
        if allocatable.get(&resource) == 0 {
            return Err(invalid("is missing")).at(format_args!("allocatable.{resource}"));
        }
    }
    if let Some(index) = offerings.iter().position(|listing| listing.price == Price::ZERO) {
        return Err(invalid("is zero")).at(format_args!("offerings[{index}].price"));
    }
    match offerings.iter().map(|listing| instance_type.offering(listing)).duplicates().next() {
        Some(offering) => Err(invalid(format_args!("{offering} is listed twice"))).at("offerings"),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_catalog_passes_the_checks_of_a_file_and_says_that_it_is_an_estimate() {
        let catalog = read_catalog(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/data/catalog.json"))).unwrap();
        assert_eq!(catalog, built_in_catalog());
        assert!(catalog.estimated);
    }
}
