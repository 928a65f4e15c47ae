//! `tenon doctor`: whether the cluster and the account have all that a first node needs.

mod arguments;
#[cfg(feature = "aws")]
mod checks;

pub(crate) use arguments::DoctorArguments;
#[cfg(feature = "aws")]
pub(crate) use checks::run;

#[cfg(not(feature = "aws"))]
pub(crate) fn run(_: &DoctorArguments) -> anyhow::Result<std::process::ExitCode> {
    Err(crate::exit::needs_aws("doctor"))
}
