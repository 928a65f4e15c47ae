//! Decides what to do about a snapshot.
