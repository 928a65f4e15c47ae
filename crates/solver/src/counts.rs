//! Short lists of `(key, count)`, such as a node's pods by group. At their size a linear search is faster than a map.

/// Adds `count` under `key`.
pub(crate) fn add_to<K: PartialEq>(counts: &mut Vec<(K, u32)>, key: K, count: u32) {
    match counts.iter_mut().rfind(|(present, _)| *present == key) {
        Some((_, present)) => *present += count,
        None => counts.push((key, count)),
    }
}

/// The count under `key`, which is zero if it is not listed.
pub(crate) fn count_of<K: Copy + PartialEq>(counts: &[(K, u32)], key: K) -> u32 {
    counts.iter().find(|&&(present, _)| present == key).map_or(0, |&(_, count)| count)
}
