//! Which of a Provisioner's requirements leaves it no offering.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;

use crate::{Labelled, Name, Operator, Requirement};

/// How many of the values on offer a message lists.
const MOST_LISTED: usize = 6;

/// A requirement that no offering meets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnmetRequirement {
    /// The requirement.
    pub requirement: Requirement,
    /// Some offerings meet it, but none of those that meet the requirements before it.
    pub conflicts: bool,
    /// The values of its label that are on offer, the nearest to what it asks first.
    pub offered: Vec<Name>,
}

impl UnmetRequirement {
    /// The first of `requirements` that none of `offerings` meets or, failing that, the one that excludes the last.
    pub(crate) fn find(requirements: &[Requirement], offerings: &[impl Labelled]) -> Option<Self> {
        let mut left = offerings.iter().collect_vec();
        if let Some(alone) = requirements.iter().find(|it| !offerings.iter().any(|offering| it.matches(offering))) {
            return Some(Self::new(alone, false, &left));
        }
        requirements.iter().find_map(|requirement| {
            let unmet = left.iter().all(|&it| !requirement.matches(it)).then(|| Self::new(requirement, true, &left));
            left.retain(|&it| requirement.matches(it));
            unmet
        })
    }

    fn new(requirement: &Requirement, conflicts: bool, offerings: &[&impl Labelled]) -> Self {
        let values: BTreeSet<_> = offerings.iter().filter_map(|it| it.label(&requirement.key)).collect();
        let nearness = |value: &&str| requirement.values.iter().map(|asked| distance(asked, value)).min();
        let offered = values.into_iter().sorted_by_cached_key(nearness).take(MOST_LISTED).map(Name::from).collect();
        Self { requirement: requirement.clone(), conflicts, offered }
    }
}

/// Among values that are as many slips away, those that start alike are nearer.
fn distance(asked: &str, value: &str) -> (u64, i64) {
    let apart = match (asked.parse::<i64>(), value.parse::<i64>()) {
        (Ok(asked), Ok(value)) => asked.abs_diff(value),
        _ => strsim::damerau_levenshtein(&asked.to_lowercase(), value) as u64,
    };
    (apart, -(strsim::jaro_winkler(asked, value) * 1000.0) as i64)
}

impl fmt::Display for UnmetRequirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { requirement, conflicts, offered } = self;
        let among = if *conflicts { " that meets the other requirements, defaults included," } else { "" };
        write!(f, "no offering{among} has {requirement}")?;
        match (requirement.operator, offered.as_slice()) {
            (_, []) => f.write_str("; none has that label"),
            (Operator::In | Operator::Gt | Operator::Lt, [nearest, ..]) => {
                write!(f, "; the nearest value is {nearest}")
            }
            _ => write!(f, "; the values include {}", offered.iter().format(", ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Labels;

    #[test]
    fn the_message_names_the_requirement_and_the_nearest_value() {
        let offerings = [("m7i", "amd64", "8"), ("m7g", "arm64", "64"), ("c7i", "amd64", "2")].map(|(f, a, c)| {
            [("family", f), ("arch", a), ("cpu", c)].map(|(key, value)| (key.into(), value.into())).into()
        });
        let offerings: [Labels; 3] = offerings;
        let unmet = |all: &[Requirement]| UnmetRequirement::find(all, &offerings).map(|it| it.to_string());
        let is = Requirement::equals;
        assert_eq!(unmet(&[is("family", "m7i"), is("arch", "amd64")]), None);
        assert_eq!(
            unmet(&[is("arch", "amd64"), is("family", "m7ii")]).unwrap(),
            "no offering has family=m7ii; the nearest value is m7i"
        );
        assert_eq!(
            unmet(&[is("family", "m7g"), is("arch", "amd64")]).unwrap(),
            "no offering that meets the other requirements, defaults included, has arch=amd64; the nearest value is arm64"
        );
        let huge = Requirement::new("cpu", Operator::Gt, ["100"]);
        assert_eq!(unmet(&[huge]).unwrap(), "no offering has cpu Gt [100]; the nearest value is 64");
    }
}
