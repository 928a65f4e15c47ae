//! The namespaces, storage and admission settings in files, which pods are read in the light of.

use k8s_openapi::api::core::v1::{LimitRange, Namespace, ObjectReference, PersistentVolume};
use k8s_openapi::api::node::v1::RuntimeClass;
use tenon_model::Key;
use tenon_model::provisioner::FieldError;

use super::object::ObjectsByKind;
use crate::Context;
use crate::document::InputError;
use crate::field::{At, each};
use crate::objects::amounts;

/// Moves them from `objects` into `context`.
pub(super) fn read(
    objects: &mut ObjectsByKind,
    context: &mut Context,
    notes: &mut Vec<String>,
) -> Result<(), InputError> {
    for object in objects.take("Namespace") {
        let namespace: Namespace = object.parse(notes)?;
        context.set_namespace(object.key.name, Some(&namespace.metadata));
    }
    for object in objects.take("PersistentVolumeClaim") {
        context.set_claim(object.key.clone(), Some(&object.parse(notes)?));
    }
    for object in objects.take("PersistentVolume") {
        let volume = object.parse(notes)?;
        context.set_volume(object.key.name.clone(), Some(&volume));
        if let Some(claim) = reserved_for(volume) {
            context.bind_claim(&claim, object.key.name);
        }
    }
    for object in objects.take("StorageClass") {
        context.set_storage_class(object.key.name.clone(), Some(&object.parse(notes)?));
    }
    for object in objects.take("CSIDriver") {
        context.set_csi_driver(object.key.name.clone(), Some(&object.parse(notes)?));
    }
    for object in objects.take("CSIStorageCapacity") {
        context.set_storage_capacity(object.key.clone(), Some(&object.parse(notes)?));
    }
    for object in objects.take("LimitRange") {
        let range = object.parse(notes)?;
        check_limit_range(&range).map_err(|error| object.origin.field_error(error))?;
        context.set_limit_range(object.key, Some(&range));
    }
    for object in objects.take("RuntimeClass") {
        let class: RuntimeClass = object.parse(notes)?;
        let overhead = class.overhead.iter().flat_map(|overhead| &overhead.pod_fixed).flatten();
        amounts(overhead).at("overhead.podFixed").map_err(|error| object.origin.field_error(error))?;
        context.set_runtime_class(object.key.name, Some(&class));
    }
    for object in objects.take("PriorityClass") {
        context.set_priority_class(object.key.name.clone(), Some(&object.parse(notes)?));
    }
    Ok(())
}

/// The claim that a volume waits for. A released one names a claim that is gone.
fn reserved_for(volume: PersistentVolume) -> Option<Key> {
    let is_released = volume.status.is_some_and(|status| status.phase.as_deref() == Some("Released"));
    let ObjectReference { namespace, name, .. } = volume.spec?.claim_ref.filter(|_| !is_released)?;
    Some(Key::new(namespace?, name?))
}

/// A bad default would otherwise be blamed on the first pod that gets it.
fn check_limit_range(range: &LimitRange) -> Result<Vec<()>, FieldError> {
    each("spec.limits", range.spec.iter().flat_map(|spec| &spec.limits), |item| {
        let lists = [
            ("defaultRequest", &item.default_request),
            ("default", &item.default),
            ("max", &item.max),
            ("min", &item.min),
        ];
        lists.into_iter().try_for_each(|(field, list)| amounts(list.iter().flatten()).at(field).map(drop))
    })
}
