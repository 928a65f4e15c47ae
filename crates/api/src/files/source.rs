//! Finding files, and reading them as text.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tenon_model::Name;
use walkdir::{DirEntry, WalkDir};

use super::limit;
use crate::document::InputError;

/// A file to read.
pub(super) struct Source {
    path: PathBuf,
    /// What errors call it.
    pub(super) name: Name,
    /// The user named only its folder, which may well hold files of other kinds.
    pub(super) found: bool,
}

impl Source {
    /// The file at `path`, where `-` is standard input.
    pub(super) fn file(path: &Path) -> Self {
        let name = if path == "-" { "standard input".into() } else { path.display().to_string().into() };
        Self { path: path.into(), name, found: false }
    }

    /// The file at `path` or, for a folder, the YAML and JSON files below it, in the order of their names.
    pub(super) fn all_at(path: &Path) -> Result<Vec<Self>, InputError> {
        let whole = Self::file(path);
        if path == "-" || !path.is_dir() {
            return Ok(vec![whole]);
        }
        let is_visible =
            |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        let mut sources = Vec::new();
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible) {
            let entry = entry.map_err(|error| InputError::in_file(&whole.name, error))?;
            let extension = entry.path().extension().unwrap_or_default();
            if entry.file_type().is_file()
                && ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
            {
                sources.push(Self { found: true, ..Self::file(entry.path()) });
            }
        }
        if sources.is_empty() {
            return Err(InputError::in_file(&whole.name, "the folder contains no .yaml, .yml or .json file"));
        }
        Ok(sources)
    }

    /// Hands its text to `read`. That is UTF-8, unless a byte-order mark says UTF-16.
    pub(super) fn with_text<T>(&self, read: impl FnOnce(&str) -> Result<T, InputError>) -> Result<T, InputError> {
        let bytes = self.bytes().map_err(|error| InputError::in_file(&self.name, error))?;
        read(&encoding_rs::UTF_8.decode(&bytes).0)
    }

    fn bytes(&self) -> io::Result<Vec<u8>> {
        let check_size = |size: u64| match size {
            ..=limit::FILE_BYTES => Ok(()),
            _ => Err(io::Error::other(format!("larger than the limit of {} GiB", limit::FILE_BYTES >> 30))),
        };
        let mut bytes = Vec::new();
        let reader: Box<dyn Read> = if self.path == *"-" {
            Box::new(io::stdin())
        } else {
            let file = File::open(&self.path)?;
            check_size(file.metadata()?.len())?;
            Box::new(file)
        };
        reader.take(limit::FILE_BYTES + 1).read_to_end(&mut bytes)?;
        check_size(bytes.len() as u64)?;
        Ok(bytes)
    }
}
