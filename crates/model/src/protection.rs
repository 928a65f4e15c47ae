//! What a pod says about being evicted.

use jiff::SignedDuration;

/// What a pod's spec and annotations say about evicting it voluntarily. The default is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Protection {
    /// What an annotation of tenon's, Karpenter's or Cluster Autoscaler's forbids.
    pub do_not_disrupt: Option<DoNotDisrupt>,
    /// Its `restartPolicy` is Never or OnFailure, so an eviction would lose its work.
    pub runs_to_completion: bool,
    /// It has consented to losing its work, or to not coming back.
    pub safe_to_evict: bool,
}

/// For how long a pod may not be evicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DoNotDisrupt {
    /// For as long as it exists.
    Always,
    /// Until it is this old.
    UntilAge(SignedDuration),
}
