//! Why a pool cannot be imported.

use crate::InputError;

/// Why a pool does not become a Provisioner.
pub(super) enum ImportError {
    /// It is not what Karpenter would accept either.
    Invalid(InputError),
    /// It is for nodes that tenon cannot launch, which need not stop the other pools.
    Unsupported(InputError),
}

impl From<InputError> for ImportError {
    fn from(error: InputError) -> Self {
        Self::Invalid(error)
    }
}
