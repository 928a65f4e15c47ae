//! What a Provisioner's types cannot say about it.

use super::ProvisionerSpec;

/// What is wrong with one field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct FieldError {
    /// Its path from the top of the object, such as `spec.taints[0].key`.
    pub field: String,
    /// What is wrong with it.
    pub message: String,
}

impl ProvisionerSpec {
    /// Finds the first field that is well-formed and still cannot work.
    pub fn validate(&self) -> Result<(), FieldError> {
        for (index, budget) in self.disruption.budgets.iter().enumerate() {
            budget.zone().map_err(|error| FieldError {
                field: format!("spec.disruption.budgets[{index}].timeZone"),
                message: error.to_string(),
            })?;
        }
        Ok(())
    }
}
