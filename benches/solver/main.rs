//! What plans cost and how long they take, beside first-fit decreasing.
//!
//! `cargo bench --no-default-features --bench solver [-- FOLDER]`
//!
//! With no folder it generates its workloads. A folder holds a workload in each YAML file, directly or under
//! `workloads/`, and may hold a `catalog.json`.

mod first_fit;
mod workloads;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use jiff::Timestamp;
use tenon_api::Manifests;
use tenon_model::{Host, Pool, Price, Shape, Snapshot};
use tenon_solver::{Effort, Problem, lower_bound, solve};
use tenon_testbed::Usage;

/// The flag, followed by an index, that has this program measure one workload.
const ONLY: &str = "--only=";

/// A problem with a name.
struct Workload {
    name: String,
    demand: Vec<(Shape, u32)>,
    hosts: Vec<Host>,
    pools: Vec<Pool>,
    daemons: Vec<Shape>,
}

fn main() -> Result<()> {
    let arguments = env::args().skip(1).collect_vec();
    // Cargo adds flags of its own.
    let folder = arguments.iter().find(|argument| !argument.starts_with('-')).map(Path::new);
    if let Some(index) = arguments.iter().find_map(|argument| argument.strip_prefix(ONLY)) {
        let index: usize = index.parse()?;
        return measure(&match folder {
            Some(folder) => read(folder, &files(folder)?[index])?,
            None => workloads::generate(index),
        });
    }

    let count = folder.map(files).transpose()?.map_or(workloads::COUNT, |files| files.len());
    println!("| Workload | Pods | Method | Nodes | Cost, $/h | Above the bound | Seconds | Peak MiB |");
    println!("|---|---|---|---|---|---|---|---|");
    // An allocator keeps freed memory, so each workload has a process of its own, whose peak owes nothing to the last.
    for index in 0..count {
        let status = Command::new(env::current_exe()?).args(folder).arg(format!("{ONLY}{index}")).status()?;
        ensure!(status.success(), "workload {} of {count} failed: {status}", index + 1);
    }
    Ok(())
}

fn measure(Workload { name, demand, hosts, pools, daemons }: &Workload) -> Result<()> {
    let pods: u32 = demand.iter().map(|(_, count)| count).sum();
    let problem = Problem { demand, hosts, pools, daemons, effort: Effort::Fast };
    let (fast, usage) = metered(|| solve(&problem));
    ensure!(fast.unschedulable.is_empty(), "{name}: some pods fit no node");
    let bound = lower_bound(&problem, &fast);
    let row = |method: &str, nodes: usize, cost: Price, usage: &str| {
        let gap = (bound > Price::ZERO).then(|| format!("{:.2}%", (cost.dollars() / bound.dollars() - 1.0) * 100.0));
        let gap = gap.unwrap_or_default();
        println!("| {name} | {pods} | {method} | {nodes} | {:.3} | {gap} | {usage} |", cost.dollars());
    };
    row("fast", fast.nodes.len(), fast.cost(), &usage);
    let (thorough, usage) = metered(|| solve(&Problem { effort: Effort::Thorough, ..problem }));
    row("thorough", thorough.nodes.len(), thorough.cost(), &usage);
    let (prices, usage) = metered(|| first_fit::pack(&problem));
    row("first fit", prices.len(), prices.into_iter().sum(), &usage);
    Ok(())
}

/// Runs `work`, and gives its seconds and the process's peak memory meanwhile as two cells. Only Linux tells the peak.
fn metered<T>(work: impl FnOnce() -> T) -> (T, String) {
    let peak_is_reset = std::fs::write("/proc/self/clear_refs", "5").is_ok();
    let started = Instant::now();
    let result = work();
    let seconds = started.elapsed().as_secs_f64();
    let usage = Usage::of(std::process::id()).filter(|_| peak_is_reset);
    let peak = usage.map(|usage| (usage.peak_kib / 1024).to_string()).unwrap_or_default();
    (result, format!("{seconds:.3} | {peak}"))
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let nested = folder.join("workloads");
    let folder = if nested.is_dir() { &nested } else { folder };
    let entries = std::fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let paths: Vec<_> = entries.map_ok(|entry| entry.path()).try_collect()?;
    let is_yaml = |path: &PathBuf| path.extension().is_some_and(|it| it == "yaml" || it == "yml");
    let files = paths.into_iter().filter(is_yaml).sorted().collect_vec();
    ensure!(!files.is_empty(), "{} holds no YAML file", folder.display());
    Ok(files)
}

fn read(folder: &Path, file: &Path) -> Result<Workload> {
    let catalog = folder.join("catalog.json");
    let catalog = if catalog.exists() { tenon_api::read_catalog(&catalog)? } else { tenon_api::built_in_catalog() };
    let mut manifests = Manifests::read(&[file.to_owned()])?;
    manifests.ensure_provisioner();
    let mut snapshot = Snapshot::default();
    for change in manifests.changes() {
        snapshot.apply(change, Timestamp::UNIX_EPOCH);
    }
    snapshot.catalog = Some(Arc::new(catalog));
    let tenon_policy::Preview { demand, hosts, pools, daemons, .. } =
        tenon_policy::preview(&snapshot, &manifests.missing_pods(), Effort::Fast);
    let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Workload { name, demand, hosts, pools, daemons })
}
