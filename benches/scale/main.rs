//! What a pass and a scan cost in a large cluster at rest, and how that grows with the cluster.
//!
//! `cargo bench --no-default-features --bench scale`

mod cluster;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use peak_alloc::PeakAlloc;
use tenon_model::{Change, Key, Pod, Scheduling, Shape, Snapshot, fixture};
use tenon_policy::{Action, ControllerState, Identity, Scan, decide, scan};
use tenon_sim::START;

use crate::cluster::ClusterLayout::{ManyNamespaces, ManyProvisioners, OneNamespace};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// How long each measurement is repeated for.
const REPEAT_FOR: Duration = Duration::from_secs(3);

fn main() -> Result<()> {
    let scans = "Scan of full nodes, ms | Scan that finds no move, ms | Scan that finds a move, ms";
    let passes = "First pass, ms | Idle pass, ms | With 20,000 pods that fit nothing, ms";
    println!("| Nodes | Pods | Layout | {passes} | {scans} | Snapshot, MiB | Peak, MiB |\n{}|", "|---".repeat(11));
    let (original, now) = (cluster::scaled_up()?, START + SignedDuration::from_hours(1));
    for (copies, layout) in [(10, ManyNamespaces), (100, ManyNamespaces), (100, OneNamespace), (100, ManyProvisioners)]
    {
        HEAP.reset_peak_usage();
        let before = HEAP.current_usage();
        let mut snapshot = cluster::multiplied(&original, copies, layout, now)?;
        let (nodes, pods, held) = (snapshot.nodes().len(), snapshot.pods.iter().count(), HEAP.current_usage());

        let mut state = ControllerState::new(Identity::default(), &snapshot, now);
        let mut tasks = decide(&snapshot, &mut state, now, 0).tasks;
        tasks.retain(|task| !matches!(task.action, Action::ReceiveNotices));
        ensure!(tasks.is_empty(), "the cluster is not at rest: {:?}", tasks[0].action);
        let pass = time_pass(snapshot.clone(), &mut state, now);
        let crowded_pass = time_pass(with_oversized_pods(snapshot.clone()), &mut state, now);
        let first_pass = median_millis(|| {
            drop(decide(&snapshot, &mut ControllerState::new(Identity::default(), &snapshot, now), now, 0));
        });
        let full = time_scan(&snapshot, &mut state, now, false)?;
        // With room everywhere, each trial places all of a node's pods but the one that holds a host port.
        let holds_port = |pod: &Pod| !pod.shape.host_ports.is_empty();
        remove_pods(&mut snapshot, 5, |pod| !holds_port(pod) && !pod.shape.is_node_bound());
        let no_move = time_scan(&snapshot, &mut state, now, false)?;
        remove_pods(&mut snapshot, 1, holds_port);
        let with_move = time_scan(&snapshot, &mut state, now, true)?;

        let [held, peak] = [held, HEAP.peak_usage()].map(|bytes| (bytes - before) as f64 / f64::from(1 << 20));
        println!(
            "| {nodes} | {pods} | {layout} | {first_pass:.0} | {pass:.3} | {crowded_pass:.3} | {full:.0} | {no_move:.0} | {with_move:.0} | {held:.1} | {peak:.1} |"
        );
    }
    Ok(())
}

/// Adds 20,000 pending pods of 100 workloads, which are too large for any node.
fn with_oversized_pods(mut snapshot: Snapshot) -> Snapshot {
    let Some(any) = snapshot.pods.iter().next().cloned() else { return snapshot };
    for workload in (0..100).map(|index| format!("oversized-{index}")) {
        let shape = Shape::from(fixture::pod(&workload, "cpu=900"));
        for name in (0..200).map(|index| format!("{workload}-{index}")) {
            let (key, uid, shape) = (Key::new("default", &name), name.into(), shape.clone());
            let pod = Pod { key, uid, shape, scheduling: Scheduling::Unschedulable, ready: false, ..Pod::clone(&any) };
            snapshot.apply(Change::Pod(pod.into()), START);
        }
    }
    snapshot
}

/// Removes one in `every` of the pods that are `eligible`.
fn remove_pods(snapshot: &mut Snapshot, every: usize, eligible: impl Fn(&Pod) -> bool) {
    for pod in snapshot.pods.iter().filter(|pod| eligible(pod)).step_by(every).cloned().collect_vec() {
        snapshot.apply(Change::PodRemoved(pod.key.clone(), pod.uid.clone()), START);
    }
}

/// Something starts each of a daemon's passes. Here a pod has become Ready, or has ceased to be.
fn time_pass(mut snapshot: Snapshot, state: &mut ControllerState, now: Timestamp) -> f64 {
    let bound = snapshot.pods.iter().filter(|pod| pod.node().is_some()).step_by(97).cloned().collect_vec();
    let mut changes = [false, true].into_iter().cartesian_product(&bound).cycle();
    median_millis(|| {
        if let Some((ready, pod)) = changes.next() {
            snapshot.apply(Change::Pod(Pod { ready, ..Pod::clone(pod) }.into()), now);
        }
        drop(decide(&snapshot, state, now, 0));
    })
}

/// As in the daemon, a pass comes before the scans.
fn time_scan(snapshot: &Snapshot, state: &mut ControllerState, now: Timestamp, finds_a_move: bool) -> Result<f64> {
    decide(snapshot, state, now, 0);
    // The nodes of a move are first tainted, so that they may empty by themselves.
    let Scan { marks, proposals, .. } = scan(snapshot, state, now, 0);
    ensure!(
        proposals.is_empty() && marks.is_empty() != finds_a_move,
        "the scan has {} marks and {} proposals",
        marks.len(),
        proposals.len()
    );
    Ok(median_millis(|| drop(scan(snapshot, state, now, 0))))
}

fn median_millis(mut work: impl FnMut()) -> f64 {
    let (began, mut times) = (Instant::now(), Vec::new());
    while began.elapsed() < REPEAT_FOR || times.len() < 3 {
        let started = Instant::now();
        work();
        times.push(started.elapsed());
    }
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e3
}
