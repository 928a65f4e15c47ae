//! A plan as text for people.

use std::fmt::{self, Display, Formatter};

use comfy_table::{CellAlignment, Table, presets};
use itertools::Itertools;
use tenon_model::{Price, Resource, Resources};

use super::report::{NewNode, Report, Waiting};
use crate::output::{counted, printable};

/// A twelfth of a year, as AWS counts it.
const HOURS_PER_MONTH: f64 = 730.0;
const TEXT_COLUMNS: [&str; 4] = ["PROVISIONER", "TYPE", "CAPACITY", "ZONES"];

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.nodes.is_empty() {
            writeln!(f, "No new nodes.")?;
        } else {
            writeln!(f, "{}\n", nodes_by_type(&self.nodes).trim_fmt())?;
            self.write_cost(f)?;
        }
        if self.pods_on_existing_nodes > 0 {
            writeln!(f, "The nodes that are there already take {}.", counted(self.pods_on_existing_nodes, "pod"))?;
        }
        if !self.unschedulable.is_empty() {
            writeln!(f, "\nUnschedulable:")?;
        }
        for Waiting { workload, pods, reason } in &self.unschedulable {
            writeln!(f, "  {} ({}): {}", printable(workload), counted(*pods, "pod"), printable(reason))?;
        }
        Ok(())
    }
}

impl Report {
    fn write_cost(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (cost, bound) = (self.cost_per_hour.dollars(), self.lower_bound_per_hour.dollars());
        let (nodes, pods) = (counted(self.nodes.len() as u32, "new node"), counted(pod_count(&self.nodes), "pod"));
        writeln!(f, "{nodes} for {pods}: ${cost:.4} an hour, ${:.2} a month.", cost * HOURS_PER_MONTH)?;
        if self.lower_bound_per_hour >= self.cost_per_hour {
            writeln!(f, "No plan can cost less.")
        } else if self.lower_bound_per_hour > Price::ZERO {
            let gap = (cost / bound - 1.0) * 100.0;
            writeln!(f, "That is {gap:.1}% above the lower bound of ${bound:.4} an hour, which no plan can beat.")
        } else {
            Ok(())
        }
    }
}

/// One row for each Provisioner, instance type and capacity type, with how much of the nodes is requested.
fn nodes_by_type(nodes: &[NewNode]) -> Table {
    let extended = nodes.iter().flat_map(|node| node.requested.extended()).map(|(resource, _)| resource);
    let resources = [Resource::Cpu, Resource::Memory].into_iter().chain(extended.sorted().dedup()).collect_vec();
    let figures = |nodes: &[&NewNode]| {
        let requested: Resources = nodes.iter().map(|node| &node.requested).sum();
        let allocatable: Resources = nodes.iter().map(|node| &node.allocatable).sum();
        let fill = resources.iter().map(|resource| percent(requested.get(resource), allocatable.get(resource)));
        let cost = nodes.iter().map(|node| node.price_per_hour).sum::<Price>().dollars();
        let counts = [nodes.len().to_string(), pod_count(nodes.iter().copied()).to_string()];
        counts
            .into_iter()
            .chain(fill)
            .chain([format!("{cost:.4}"), format!("{:.2}", cost * HOURS_PER_MONTH)])
            .collect_vec()
    };

    let mut table = Table::new();
    let fill_columns = resources.iter().map(|resource| printable(resource).to_uppercase()).collect_vec();
    let columns = TEXT_COLUMNS.into_iter().chain(["NODES", "PODS"]).chain(fill_columns.iter().map(String::as_str));
    table.load_style(presets::NOTHING).set_header(columns.chain(["$/HOUR", "$/MONTH"]).collect_vec());
    let kind =
        |node: &&NewNode| (node.provisioner.clone(), node.offering.instance_type.clone(), node.offering.capacity_type);
    for ((provisioner, instance_type, capacity_type), alike) in &nodes.iter().sorted_by_key(kind).chunk_by(kind) {
        let alike = alike.collect_vec();
        let text =
            [provisioner.to_string(), printable(instance_type), capacity_type.to_string(), printable(zones(&alike))];
        table.add_row(text.into_iter().chain(figures(&alike)).collect_vec());
    }
    if table.row_count() > 1 {
        let text = ["total", "", "", ""].map(String::from);
        table.add_row(text.into_iter().chain(figures(&nodes.iter().collect_vec())).collect_vec());
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
        if column.index >= TEXT_COLUMNS.len() {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table
}

/// Such as `us-east-1a,b`: after the first zone, only what tells the others from it.
fn zones(nodes: &[&NewNode]) -> String {
    let mut zones = nodes.iter().map(|node| node.offering.zone.as_str()).sorted().dedup();
    let first = zones.next().unwrap_or_default();
    let region = first.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    [first].into_iter().chain(zones.map(|zone| zone.strip_prefix(region).unwrap_or(zone))).join(",")
}

fn pod_count<'a>(nodes: impl IntoIterator<Item = &'a NewNode>) -> u32 {
    nodes.into_iter().flat_map(|node| node.pods.values()).sum()
}

fn percent(part: i64, whole: i64) -> String {
    if whole == 0 { "-".into() } else { format!("{:.0}%", part as f64 / whole as f64 * 100.0) }
}
