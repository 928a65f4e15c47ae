//! Short lists of `(index, count)`, such as a node's pods by group. A search through one beats a map.

/// Adds `count` under `key` to a short list of counts.
pub(crate) fn add_to(counts: &mut Vec<(usize, u32)>, key: usize, count: u32) {
    match counts.iter_mut().rfind(|(present, _)| *present == key) {
        Some((_, present)) => *present += count,
        None => counts.push((key, count)),
    }
}

/// The count under `key`, which is zero if it is not listed.
pub(crate) fn count_of(counts: &[(usize, u32)], key: usize) -> u32 {
    counts.iter().find(|&&(present, _)| present == key).map_or(0, |&(_, count)| count)
}
