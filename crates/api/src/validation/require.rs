//! One check of one field.

use std::fmt::Display;

use tenon_model::provisioner::FieldError;

pub(crate) type Checked = Result<(), FieldError>;

/// Fails with `message` about `field`, unless `holds`.
pub(super) fn require(holds: bool, field: impl Display, message: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(FieldError { field: field.to_string(), message: message.to_string() }) }
}
