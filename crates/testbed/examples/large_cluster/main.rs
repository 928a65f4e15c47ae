//! Measures the daemon's memory, idle CPU and time to a launch in a large cluster on a real control plane.
//!
//! The scheduler tries every pending pod again as nodes arrive, which a small machine cannot afford for thousands. So
//! the daemon buys the nodes for one pod each, and the other pods come afterwards, a Deployment at a time.

mod manifests;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{ListParams, PostParams};
use serde_json::Value;
use tenon_aws_calls::ApiAction;
use tenon_testbed::{BootSettings, DaemonProcess, PATIENCE, Testbed, eventually, within};
use tokio::time::sleep;

/// How long any one stage of filling the cluster may take.
const LIMIT: Duration = Duration::from_mins(30);
const PROGRESS: Duration = Duration::from_secs(5);
/// The daemon does not watch the nodes' leases, so renewing them seldom takes load only off the control plane.
const HEARTBEAT: Duration = Duration::from_mins(2);
const LONGEST_BOOT: Duration = Duration::from_secs(20);
const IDLE: Duration = Duration::from_mins(1);
const LONE_PODS: u32 = 5;

/// Fills a cluster, and measures the daemon once it is quiet and again after a restart.
#[derive(Parser)]
struct LargeClusterArguments {
    /// The `tenon` binary
    #[arg(long)]
    tenon: PathBuf,
    /// What the cloud sells [default: the built-in catalog]
    #[arg(long)]
    catalog: Option<PathBuf>,
    /// How many nodes the daemon buys
    #[arg(long, default_value_t = 500)]
    nodes: u32,
    /// How many pods run in all, from 10 to 50 for each node
    #[arg(long, default_value_t = 15_000)]
    pods: u32,
    /// How many Deployments they belong to
    #[arg(long, default_value_t = 40)]
    deployments: u32,
    /// How long no instance may come or go before each idle minute. Consolidation looks at a node after 300
    #[arg(long, default_value_t = 330)]
    quiet_seconds: u64,
}

#[tokio::main]
async fn main() -> Result<()> {
    let LargeClusterArguments { tenon, catalog, nodes, pods, deployments, quiet_seconds } =
        LargeClusterArguments::parse();
    ensure!(pods.checked_div(nodes).is_some_and(|each| (10..=50).contains(&each)), "a node takes 10 to 50 pods");
    ensure!((2..=pods - nodes).contains(&deployments), "--deployments must be from 2 to {}", pods - nodes);
    let tenon = tenon.canonicalize().with_context(|| format!("cannot find {}", tenon.display()))?;
    let catalog = catalog.as_deref().map(tenon_api::read_catalog).transpose()?;
    let quiet = Duration::from_secs(quiet_seconds);

    eprintln!("starting the control plane");
    let boot = BootSettings { delay: Duration::ZERO..=LONGEST_BOOT, heartbeat: HEARTBEAT, ..BootSettings::default() };
    let testbed = Testbed::start(tenon, catalog.unwrap_or_else(tenon_api::built_in_catalog), boot).await;
    testbed.plane.apply(&manifests::provisioner().to_string()).await;
    let mut daemon = start_daemon(&testbed).await;
    deploy(&testbed, manifests::ingress(nodes)).await?;
    await_in_service(&testbed, &daemon).await;
    for service in manifests::services(deployments - 1, pods - nodes, nodes) {
        deploy(&testbed, service).await?;
    }

    await_quiet(&testbed, quiet).await;
    describe(&testbed).await?;
    measure_idle("after the scale-up", &testbed, &daemon).await;

    eprintln!("restarting the daemon");
    daemon.terminate().await;
    daemon = start_daemon(&testbed).await;
    await_quiet(&testbed, quiet).await;
    measure_idle("after a restart", &testbed, &daemon).await;

    for number in 1..=LONE_PODS {
        let seconds = time_lone_pod(&testbed, &format!("lone-{number}")).await?;
        println!("lone pod {number}: {seconds:.3} s to CreateFleet");
        await_in_service(&testbed, &daemon).await;
    }
    describe(&testbed).await
}

/// A daemon that has read the cluster and holds the lease.
async fn start_daemon(testbed: &Testbed) -> DaemonProcess {
    let (started, daemon) = (Instant::now(), testbed.daemon());
    within(PATIENCE, "the daemon is ready and leads", async || {
        daemon.get("/readyz").await?;
        metric(&daemon, r#"tenon_role{role="leader"}"#).await.filter(|&leads| leads > 0.0)
    })
    .await;
    eprintln!("the daemon is ready after {:.1?}", started.elapsed());
    daemon
}

async fn metric(daemon: &DaemonProcess, series: &str) -> Option<f64> {
    daemon.get("/metrics").await?.lines().find_map(|line| line.strip_prefix(series))?.trim().parse().ok()
}

/// Creates a Deployment, and waits until its pods run. Its status tells, which is far cheaper than listing them.
async fn deploy(testbed: &Testbed, manifest: Value) -> Result<()> {
    let deployments = Api::<Deployment>::default_namespaced(testbed.plane.client());
    let created = deployments.create(&PostParams::default(), &serde_json::from_value(manifest)?).await?;
    let (name, wanted) = created.metadata.name.zip(created.spec.and_then(|it| it.replicas)).context("no replicas")?;
    let mut reported = Instant::now();
    within(LIMIT, &format!("the pods of {name} run"), async || {
        let running = deployments.get(&name).await.ok()?.status?.ready_replicas.unwrap_or(0);
        if running == wanted || reported.elapsed() > PROGRESS {
            eprintln!("{name}: {running} of {wanted} pods run, with {} instances", testbed.cloud.running().len());
            reported = Instant::now();
        }
        (running == wanted).then_some(())
    })
    .await;
    Ok(())
}

/// Waits until every instance is a node in service. The daemon's metrics tell, which spares listing the Machines.
async fn await_in_service(testbed: &Testbed, daemon: &DaemonProcess) {
    let series = format!(r#"tenon_machines{{provisioner="{}",phase="Running"}}"#, manifests::PROVISIONER);
    within(LIMIT, "every node is in service", async || {
        sleep(PROGRESS).await;
        let (serving, instances) = (metric(daemon, &series).await? as usize, testbed.cloud.running().len());
        eprintln!("{serving} of {instances} nodes are in service");
        (serving == instances).then_some(())
    })
    .await;
}

/// How many calls have launched or terminated instances.
fn churn(testbed: &Testbed) -> usize {
    let calls = testbed.cloud.calls();
    calls.iter().filter(|call| matches!(call.action, ApiAction::CreateFleet | ApiAction::TerminateInstances)).count()
}

async fn await_quiet(testbed: &Testbed, period: Duration) {
    within(LIMIT + period, "no instance comes or goes", async || {
        eprintln!("waiting for {period:?} in which no instance comes or goes");
        let before = churn(testbed);
        sleep(period).await;
        (churn(testbed) == before).then_some(())
    })
    .await;
}

/// Prints what the cluster really holds.
async fn describe(testbed: &Testbed) -> Result<()> {
    let deployments = testbed.plane.list::<Deployment>().await;
    let running: i32 = deployments.iter().filter_map(|it| it.status.as_ref()?.ready_replicas).sum();
    let pods = Api::<Pod>::default_namespaced(testbed.plane.client());
    let sample = pods.list(&ListParams::default().limit(1)).await?.items.pop().context("no pod is left")?;
    let (nodes, bytes) = (testbed.cloud.running().len(), serde_json::to_vec(&sample)?.len());
    println!("cluster: {nodes} nodes, {running} Running pods of Deployments, {bytes} bytes of JSON for a pod");
    Ok(())
}

async fn measure_idle(when: &str, testbed: &Testbed, daemon: &DaemonProcess) {
    eprintln!("measuring for {IDLE:?}");
    let (started, before, churned) = (Instant::now(), daemon.usage(), churn(testbed));
    sleep(IDLE).await;
    let after = daemon.usage();
    let percent = 100.0 * (after.cpu - before.cpu).div_duration_f64(started.elapsed());
    let [now, peak] = [after.resident_kib, after.peak_kib].map(|kib| kib as f64 / 1024.0);
    let caveat = if churn(testbed) == churned { "" } else { " (not idle: instances came or went)" };
    println!("{when}: {now:.1} MiB resident, {peak:.1} MiB at the peak, {percent:.2}% of a core{caveat}");
}

/// The seconds from asking for a pod that fits no node until EC2 is asked for one. Returns once the pod runs.
async fn time_lone_pod(testbed: &Testbed, name: &str) -> Result<f64> {
    let pods = Api::<Pod>::default_namespaced(testbed.plane.client());
    let pod = serde_json::from_value(manifests::lone_pod(name))?;
    let asked = testbed.cloud.region().now();
    pods.create(&PostParams::default(), &pod).await?;
    let launch = within(PATIENCE, "CreateFleet is called", async || {
        testbed.cloud.calls().into_iter().find(|call| call.action == ApiAction::CreateFleet && call.at >= asked)
    })
    .await;
    let phase = async || pods.get(name).await.ok()?.status?.phase;
    eventually(&format!("{name} runs"), async || phase().await.as_deref() == Some("Running")).await;
    Ok(launch.at.duration_since(asked).as_secs_f64())
}
