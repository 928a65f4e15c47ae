//! The `tenon` binary. Each command has a file of its own, and `arguments` lists them.

mod arguments;
#[cfg(feature = "aws")]
mod catalog;
mod crds;
mod exit;
mod import;
mod input;
mod output;
mod plan;
mod run;
mod simulate;
mod validate;

use clap::Parser;

fn main() -> std::process::ExitCode {
    arguments::Command::parse().run().unwrap_or_else(|error| exit::report(&error))
}
