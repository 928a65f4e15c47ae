//! Depends on every library, so that building one crate resolves the same features as building all.
