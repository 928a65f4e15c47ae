//! What all stored types share.

/// Whether a group of settings is left out when it is stored, so that a release without it can still read the rest.
pub fn is_default<T: Default + PartialEq>(settings: &T) -> bool {
    *settings == T::default()
}
