//! `tenon run`, as a process.

use std::path::Path;
use std::process::{Command, ExitStatus};

use rustix::process::Signal;

use crate::port::{Port, loopback_agent};
use crate::process::{ChildProcess, isolated};
use crate::scratch::Scratch;
use crate::{PATIENCE, ResourceUsage, within};

/// How much of its log a failed test prints.
const TAIL_LINES: usize = 60;

/// A running daemon, which is killed on drop.
#[derive(Debug)]
pub struct DaemonProcess {
    process: ChildProcess,
    port: Port,
    _scratch: Scratch,
}

impl DaemonProcess {
    /// Runs `binary` as deploy/ does, against one cluster and one AWS endpoint. `adjust` adds flags and variables.
    pub fn start(
        binary: &Path,
        kubeconfig: &Path,
        aws: &str,
        adjust: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Self {
        let (scratch, port) = (Scratch::new(), Port::reserve());
        let mut command = Self::command(binary, kubeconfig, aws, scratch.path());
        command.args(["run", "--cluster-name=testbed", "--log-format=json", &format!("--listen={}", port.address)]);
        adjust(&mut command);
        Self { process: ChildProcess::spawn(&mut command, scratch.path().join("tenon.log")), port, _scratch: scratch }
    }

    /// `binary` in the environment of the daemon's pod.
    pub fn command(binary: &Path, kubeconfig: &Path, aws: &str, folder: &Path) -> Command {
        let mut command = isolated(binary, folder);
        command.env("POD_NAME", "tenon-0").env("POD_NAMESPACE", "tenon").env("KUBECONFIG", kubeconfig);
        command.env("AWS_REGION", "us-east-1").env("AWS_ENDPOINT_URL", aws);
        command
    }

    /// The body of `path` on its HTTP server, if that answers with success.
    pub async fn get(&self, path: &str) -> Option<String> {
        let url = format!("http://{}{path}", self.port.address);
        let get = move || loopback_agent().get(url).call().ok()?.body_mut().read_to_string().ok();
        tokio::task::spawn_blocking(get).await.expect("the request does not panic")
    }

    /// All that it has logged, one JSON object a line.
    pub fn log(&self) -> String {
        self.process.log()
    }

    /// What it has used so far. Only Linux tells, and only while it runs.
    pub fn usage(&self) -> ResourceUsage {
        ResourceUsage::of(self.process.id()).expect("the daemon is running, on Linux")
    }

    /// Sends it SIGTERM, and waits for it to end.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.process.signal(Signal::TERM);
        within(PATIENCE, "the daemon has ended", async || self.process.exit_status()).await
    }
}

impl Drop for DaemonProcess {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("the daemon's log ends:\n{}", lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n"));
        }
    }
}
