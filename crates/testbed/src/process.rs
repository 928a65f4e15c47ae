//! Programs that run in the background.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::eventually;

/// The folders that `scripts/install-tools` puts programs in.
fn tool_folders() -> [PathBuf; 3] {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|cache| !cache.is_empty()).map(PathBuf::from);
    let tools = cache.or_else(|| Some(env::home_dir()?.join(".cache"))).expect("a home folder").join("tenon/tools");
    ["conda", "python", "debian"].map(|kind| tools.join(kind).join("bin"))
}

/// A `PATH` that has those folders first.
pub(crate) fn search_path() -> OsString {
    let inherited = env::var_os("PATH").unwrap_or_default();
    env::join_paths(tool_folders().into_iter().chain(env::split_paths(&inherited))).expect("a search path")
}

/// Where `scripts/install-tools` put the program `name`.
pub(crate) fn installed(name: &str) -> PathBuf {
    let found = tool_folders().into_iter().map(|folder| folder.join(name)).find(|path| path.exists());
    found.unwrap_or_else(|| panic!("{name} is not installed: run scripts/install-tools"))
}

/// A command that runs in `folder` and inherits nothing: no kubeconfig, AWS profile or proxy of the user's.
pub(crate) fn isolated(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env_clear().env("HOME", folder).stdin(Stdio::null());
    command.env("AWS_ACCESS_KEY_ID", "testbed").env("AWS_SECRET_ACCESS_KEY", "testing");
    command.env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

/// A running program, which is killed on drop.
#[derive(Debug)]
pub(crate) struct ChildProcess {
    child: Child,
    log: PathBuf,
}

impl ChildProcess {
    /// Starts `command`, and appends all that it prints to the file `log`.
    pub(crate) fn spawn(command: &mut Command, log: PathBuf) -> Self {
        let open = || File::options().create(true).append(true).open(&log).expect("a log file");
        let child = command.stdout(open()).stderr(open()).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")), log }
    }

    /// Waits until `is_up`, and fails at once if the program ends first.
    pub(crate) async fn await_start(&mut self, mut is_up: impl AsyncFnMut() -> bool) {
        let what = format!("the program that writes {} is up", self.log.display());
        eventually(&what, async || {
            assert_eq!(self.exit_status(), None, "it ended while starting:\n{}", self.log());
            is_up().await
        })
        .await;
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the process is our child");
    }

    /// How it ended, if it has.
    pub(crate) fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the process is our child")
    }

    /// All that it has printed.
    pub(crate) fn log(&self) -> String {
        std::fs::read_to_string(&self.log).expect("a readable log")
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
