//! What the API server's errors mean to the engine.

use std::error::Error;

use kube::core::Status;
use tenon_engine::ClusterError;

/// Sorts an error by what a caller can do about it.
pub(crate) fn classify(error: kube::Error) -> ClusterError {
    let kube::Error::Api(status) = error else { return ClusterError::Unavailable(with_causes(&error)) };
    match status.code {
        404 => ClusterError::NotFound,
        409 => ClusterError::Conflict,
        429 | 500 if let Some(objection) = budget_objection(&status) => ClusterError::Refused(objection.to_owned()),
        401 | 408 | 429 | 500.. => ClusterError::Unavailable(status.message),
        _ => ClusterError::Refused(status.message),
    }
}

/// A budget refuses an eviction with the code of an overloaded server, and two budgets with that of a broken one.
fn budget_objection(status: &Status) -> Option<&str> {
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    let cause = causes.find(|cause| cause.reason == "DisruptionBudget").map(|cause| cause.message.as_str());
    cause.or_else(|| status.message.contains("more than one PodDisruptionBudget").then_some(&status.message))
}

/// An error's text down to its root, which is what tells a refused connection from a bad certificate.
pub(crate) fn with_causes(error: &(dyn Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    let (text, root) = (error.to_string(), root.to_string());
    if text.contains(&root) { text } else { format!("{text}: {root}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overloaded_server_is_not_taken_for_a_budget() {
        let status = Status::failure("Too many requests", "TooManyRequests").with_code(429);
        assert_eq!(classify(kube::Error::Api(status.boxed())), ClusterError::Unavailable("Too many requests".into()));
    }
}
