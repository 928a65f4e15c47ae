//! How a command's error becomes a message and an exit status.

use std::process::ExitCode;

use tenon_api::InputError;

use crate::output;

/// The status that clap gives to bad usage.
const BAD_INPUT: u8 = 2;

/// Tells the user about `error`, and returns the status to exit with.
pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    output::remark("error", format_args!("{error:#}"));
    if error.is::<InputError>() { ExitCode::from(BAD_INPUT) } else { ExitCode::FAILURE }
}

/// The error of a `command` that this build has left out.
#[cfg(not(feature = "aws"))]
pub(crate) fn needs_aws(command: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "this tenon was built without the `aws` feature, which `{command}` needs; \
         install it again without --no-default-features"
    )
}
