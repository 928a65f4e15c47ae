//! The CRDs, and Kubernetes objects and files as the model.
