//! `tenon catalog`: catalogs of instance types and prices.

#[cfg(feature = "aws")]
mod export;

#[cfg(feature = "aws")]
pub(crate) use export::run;
use tenon_model::Name;

#[derive(clap::Subcommand)]
pub(crate) enum CatalogCommand {
    /// Print the instance types and prices of the AWS CLI's account and region, in the format of --catalog
    Export(Export),
}

#[derive(clap::Args)]
pub(crate) struct Export {
    /// Only these availability zones
    #[arg(long = "zone", value_name = "ZONE", value_delimiter = ',')]
    zones: Vec<Name>,
    /// Use the built-in prices instead of AWS's, and leave out the types that have none
    #[arg(long)]
    estimates: bool,
}

#[cfg(not(feature = "aws"))]
pub(crate) fn run(_: &CatalogCommand) -> anyhow::Result<std::process::ExitCode> {
    Err(crate::exit::needs_aws("catalog export"))
}
