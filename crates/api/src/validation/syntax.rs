//! The syntax of names, and of the keys and values of labels and taints.

use tenon_model::Quantity;

use super::require::{Checked, require};

pub(super) fn check_key(field: &str, key: &str) -> Checked {
    require(is_key(key), field, format_args!("{key:?} is not a key such as team or example.com/team"))
}

pub(super) fn check_value(field: &str, value: &str) -> Checked {
    let message = "is not at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";
    require(value.is_empty() || is_word(value), field, format_args!("{value:?} {message}"))
}

/// Whether only tenon may give a node the label `key`.
pub(super) fn is_ours(key: &str) -> bool {
    ["tenon.sh/", "karpenter.sh/", "karpenter.k8s.aws/"].iter().any(|domain| key.starts_with(domain))
}

pub(super) fn is_extended(name: &str) -> bool {
    let is_huge_pages = name.strip_prefix("hugepages-").is_some_and(|size| size.parse::<Quantity>().is_ok());
    is_huge_pages || (name.contains('/') && is_key(name))
}

fn is_key(key: &str) -> bool {
    key.split_once('/').map_or_else(|| is_word(key), |(domain, name)| is_domain(domain) && is_word(name))
}

fn is_word(text: &str) -> bool {
    text.len() <= 63 && is_made_of(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

pub(super) fn is_domain(text: &str) -> bool {
    text.len() <= 253
        && text.split('.').all(|part| is_made_of(part, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-"))
}

/// Whether `text` has a `plain` character at each end, and only those and `inner` ones between.
fn is_made_of(text: &str, plain: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(plain) && text.ends_with(plain) && text.chars().all(|c| plain(c) || inner.contains(c))
}
