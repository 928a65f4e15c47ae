//! The cluster, through kube.
