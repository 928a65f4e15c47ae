//! The files that the offline commands read.

use std::path::PathBuf;

use tenon_api::{InputError, Manifests};
use tenon_model::Catalog;

use crate::output;

/// A dump can give a note for each of its objects.
const MOST_NOTES: usize = 10;

/// Manifests.
#[derive(clap::Args)]
pub(crate) struct Files {
    /// Manifests or a cluster's dump, as YAML or JSON: files, folders, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    paths: Vec<PathBuf>,
}

impl Files {
    /// Reads them, and tells the user what was skipped.
    pub(crate) fn read(&self) -> Result<Manifests, InputError> {
        let manifests = Manifests::read(&self.paths)?;
        for note in manifests.notes.iter().take(MOST_NOTES) {
            output::remark("note", note);
        }
        if manifests.notes.len() > MOST_NOTES {
            output::remark("note", format_args!("and {} more", manifests.notes.len() - MOST_NOTES));
        }
        // Each is a setting that the user would otherwise believe to hold, so none is left out.
        manifests.import.notes.iter().for_each(|note| output::remark("note", note));
        Ok(manifests)
    }
}

/// Manifests, and what is on sale.
#[derive(clap::Args)]
pub(crate) struct Inputs {
    #[command(flatten)]
    files: Files,
    /// Instance types and prices, from `tenon catalog export` [default: built-in estimates for us-east-1]
    #[arg(long, value_name = "FILE")]
    catalog: Option<PathBuf>,
}

impl Inputs {
    /// Reads both, and tells the user which defaults stand in for what is missing.
    pub(crate) fn read(&self) -> Result<(Manifests, Catalog), InputError> {
        let mut manifests = self.files.read()?;
        let catalog = match &self.catalog {
            Some(path) => tenon_api::read_catalog(path)?,
            None => tenon_api::built_in_catalog(),
        };
        if manifests.ensure_provisioner() {
            output::remark("note", "the files hold no Provisioner, so a default one serves: on-demand, amd64, linux");
        }
        if catalog.estimated {
            let advice = "`tenon catalog export` gives your account's own, for --catalog";
            output::remark("note", format_args!("prices are estimates for {}; {advice}", catalog.region));
        }
        Ok((manifests, catalog))
    }
}
