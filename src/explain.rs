//! `tenon explain`: why a pod waits, and why a node stays or goes.

use std::fmt::{self, Display, Formatter};
use std::process::ExitCode;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::Context;
use jiff::Timestamp;
use serde::Serialize;
use tenon_model::{Key, Name};
use tenon_policy::{Explanation, assume_resolved, explain_node, explain_pod};

use crate::cluster::{ClusterTarget, DaemonState};
use crate::output::{self, Format, printable};
use crate::prices::CatalogArguments;
use crate::progress;

#[derive(clap::Args)]
pub(crate) struct ExplainArguments {
    /// pod/NAME, pod/NAMESPACE/NAME or node/NAME
    #[arg(value_name = "KIND/NAME")]
    object: ExplainTarget,
    /// The pod's namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    #[command(flatten)]
    target: ClusterTarget,
    #[command(flatten)]
    prices: CatalogArguments,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(Clone)]
enum ExplainTarget {
    Pod { namespace: Option<Name>, name: Name },
    Node(Name),
}

impl FromStr for ExplainTarget {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [.., ""] => Err("the name is missing"),
            ["pod" | "pods" | "po", name] => Ok(Self::Pod { namespace: None, name: name.into() }),
            ["pod" | "pods" | "po", space, name] => Ok(Self::Pod { namespace: Some(space.into()), name: name.into() }),
            ["node" | "nodes" | "no", name] => Ok(Self::Node(name.into())),
            _ => Err("expected pod/NAME, pod/NAMESPACE/NAME or node/NAME"),
        }
    }
}

/// Serialised, this is `explain -o json`.
#[derive(Serialize)]
struct ExplainReport {
    object: String,
    verdict: &'static str,
    reason: String,
    details: Vec<String>,
    /// The daemon, with its own catalog, may decide otherwise.
    estimate: bool,
    notes: Vec<String>,
}

pub(crate) fn run(arguments: &ExplainArguments) -> anyhow::Result<ExitCode> {
    let mut loaded = arguments.prices.read()?;
    let cluster = arguments.target.connect()?;
    let (mut snapshot, daemon) = (cluster.snapshot()?, cluster.daemon());
    loaded.fit_to(&snapshot);
    snapshot.catalog = Some(Arc::new(loaded.catalog));
    let mut notes = Vec::from_iter((!matches!(daemon, DaemonState::Leading { .. })).then(|| daemon.to_string()));
    if let DaemonState::DryRun { .. } = daemon {
        assume_resolved(&mut snapshot, Timestamp::now());
    }
    let identity = daemon.identity();

    let (object, Explanation { verdict, reason, details, from_catalog }) = match &arguments.object {
        ExplainTarget::Pod { namespace, name } => {
            let namespace = namespace.as_deref().or(arguments.namespace.as_deref()).unwrap_or(&cluster.namespace);
            let key = Key::new(namespace, name.clone());
            let pod = snapshot.pods.get(&key).with_context(|| format!("there is no pod {key}, or it has finished"))?;
            (format!("pod/{key}"), progress::showing("Planning", |_| explain_pod(&snapshot, pod, Timestamp::now())))
        }
        ExplainTarget::Node(name) => {
            let node = snapshot.node(name).with_context(|| format!("there is no node {name}"))?;
            (
                format!("node/{name}"),
                progress::showing("Checking the node", |_| explain_node(&snapshot, identity, node, Timestamp::now())),
            )
        }
    };
    let estimate = from_catalog && !loaded.caveats.is_empty();
    if estimate {
        notes.extend(loaded.caveats);
    }
    let report = ExplainReport { object, verdict: verdict.into(), reason, details, estimate, notes };
    report.notes.iter().for_each(|note| output::remark("note", note));
    arguments.output.print(&report)?;
    Ok(ExitCode::SUCCESS)
}

impl Display for ExplainReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let qualifier = if self.estimate { " (an estimate)" } else { "" };
        writeln!(f, "{}: {}{qualifier}\n  {}", printable(&self.object), self.verdict, printable(&self.reason))?;
        self.details.iter().try_for_each(|detail| writeln!(f, "  - {}", printable(detail)))
    }
}
