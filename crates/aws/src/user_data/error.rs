//! Why there can be no user data.

/// The most user data that EC2 takes, before base64.
pub(super) const MOST_BYTES: usize = 16 << 10;

/// Why there can be no user data for these settings.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum UserDataError {
    #[error("the {kind} {text:?} may hold only letters, digits, '-', '_', '.' and '/'")]
    NotAWord { kind: &'static str, text: String },
    #[error("spec.aws.userData: for AL2023 it is a script (#!), #cloud-config, a NodeConfig or a MIME archive")]
    UnknownForm,
    #[error("spec.aws.userData: for Bottlerocket it is TOML: {0}")]
    NotToml(String),
    #[error("spec.aws.userData: with tenon's own it has {0} bytes, and EC2 takes {MOST_BYTES}")]
    TooLong(usize),
}
