//! Finding and parsing Rust files.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// Every Rust file of the workspace, in order.
pub(crate) fn workspace_files() -> Vec<PathBuf> {
    let entries =
        ["benches", "crates", "src", "tests"].into_iter().flat_map(|top| WalkDir::new(top).sort_by_file_name());
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

pub(crate) fn parse(path: &Path) -> syn::File {
    let text = std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
