//! Programs that run to their end.

use std::path::Path;
use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::process::{isolated, search_path};
use crate::scratch::Scratch;

/// Runs a bash `script` at the top of the repository, with the installed tools on its path and no cluster.
///
/// Returns its standard output or, once a command in it fails, its standard error.
pub async fn shell(script: &str) -> Result<String, String> {
    let home = Scratch::new();
    finish(&mut command(script, home.path()), "").await
}

pub(crate) fn command(script: &str, home: &Path) -> Command {
    let mut command = Command::from(isolated(Path::new("bash"), home));
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).env("PATH", search_path());
    command.args(["-euo", "pipefail", "-c", script]);
    command
}

/// Runs `command` with `input`, and returns its standard output or, if it fails, its standard error.
pub(crate) async fn finish(command: &mut Command, input: &str) -> Result<String, String> {
    let command = command.kill_on_drop(true).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("the program starts");
    let mut stdin = child.stdin.take().expect("the input is piped");
    // If it stops reading early, its exit status says why.
    let (_, output) = tokio::join!(async move { stdin.write_all(input.as_bytes()).await }, child.wait_with_output());
    let output = output.expect("the program is our child");
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}
