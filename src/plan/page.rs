//! A plan as a page, with the packing of each node.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use maud::{Markup, html};
use tenon_model::{Price, Resource};

use super::comparison::{Comparison, Kept};
use super::node::NodeReport;
use super::report::{PlanReport, UnschedulableRow};
use super::table::{TEXT_COLUMNS, fill, nodes_by_type, percent, shown_resources};
use crate::exposure::ExposureReport;
use crate::html::{self, dollars, tile};
use crate::output::{counted, monthly};

/// The most workloads that the legend names and gives a colour, and that one bar tells apart.
const MOST_WORKLOADS: usize = 12;
/// The golden angle, by which each hue lies far from all earlier ones.
const HUE_STEP: usize = 137;
const FIRST_HUE: usize = 255;

pub(super) fn page(report: &PlanReport, notes: &[String]) -> Markup {
    let replaced = report.repack.as_ref().map_or(&[][..], |comparison| &comparison.replaced);
    let painter = Painter::new(&report.nodes.iter().chain(replaced).collect_vec());
    let body = html! {
        (tiles(report))
        @if let Some(comparison) = &report.repack { (versus(report, comparison)) }
        @if !report.unschedulable.is_empty() {
            section { h2 { b.red { "Unschedulable" } } (html::folded(&report.unschedulable, waiting)) }
        }
        (exposure("What one failure would take down", &report.exposure))
        @if let Some(comparison) = &report.repack { (exposure("What one failure takes down today", &comparison.exposure)) }
        (painter.sections("New nodes", &report.nodes))
        (painter.sections("Today's nodes", replaced))
        @if let Some(Comparison { kept, .. }) = report.repack.as_ref().filter(|it| !it.kept.is_empty()) {
            section {
                h2 { "Nodes that stay, and are left out of both costs" }
                (html::folded(kept, |Kept { name, reason, .. }| html! { div.entry { b { (name) } span { (reason) } } }))
            }
        }
    };
    html::page("plan", &headline(report), notes, &body)
}

fn headline(report: &PlanReport) -> String {
    let a_month = |price: Price| format!("{} a month", dollars(monthly(price).abs()));
    match report.repack.as_ref().and_then(|it| Some((it.saving_per_hour, it.saving_percent()?))) {
        Some((saving, share)) if saving > Price::ZERO => {
            format!("A fresh plan saves {}, or {share:.0}%", a_month(saving))
        }
        Some((Price::ZERO, _)) => "A fresh plan costs the same as today".into(),
        Some((saving, _)) => format!("A fresh plan costs {} more", a_month(saving)),
        None if report.nodes.is_empty() => "No new nodes".into(),
        None if let Some(bill) = &report.bill => {
            format!("{}, and a bill of {}", counted(report.nodes.len(), "new node"), a_month(bill.bill_per_hour))
        }
        None => format!("{} for {}", counted(report.nodes.len(), "new node"), a_month(report.cost_per_hour)),
    }
}

fn tiles(report: &PlanReport) -> Markup {
    let (cost, nodes) = (report.cost_per_hour, report.nodes.iter().collect_vec());
    let pods = counted(report.nodes.iter().map(NodeReport::pod_count).sum::<u32>(), "pod");
    let elsewhere = match report.pods_on_existing_nodes {
        0 => String::new(),
        count => format!("; {count} more fit on existing nodes"),
    };
    let (cpu, memory) = (fill(&nodes, &Resource::Cpu), fill(&nodes, &Resource::Memory));
    let bound = report.minimised().1.dollars();
    html! {
        div.tiles {
            (tile("A month", &dollars(monthly(cost)), &format!("${:.4} an hour", cost.dollars())))
            @if let Some(bill) = &report.bill {
                @let aside = format!("for the cluster, {} of it committed", dollars(monthly(bill.fees())));
                (tile("The bill, a month", &dollars(monthly(bill.bill_per_hour)), &aside))
            }
            (tile("New nodes", &nodes.len().to_string(), &format!("for {pods}{elsewhere}")))
            (tile("CPU requested", &cpu, &format!("and {memory} of memory")))
            @if let Some((premium, percent)) = report.premium() {
                @let aside = format!("{} a month above the cheapest plan", dollars(monthly(premium)));
                (tile("Premium for resilience", &format!("{percent:.1}%"), &aside))
            }
            @if let Some(gap) = report.gap_percent() {
                (tile("Above the lower bound", &format!("{gap:.1}%"), &format!("no plan beats ${bound:.4} an hour")))
            }
        }
    }
}

fn versus(report: &PlanReport, comparison: &Comparison) -> Markup {
    let most = report.cost_per_hour.max(comparison.replaced_cost_per_hour).nanos();
    let side = |title: &str, tone: &str, nodes: &[NodeReport], cost: Price| {
        html! {
            b { (title) }
            div class={ "bar " (tone) } { i style=(width(cost.nanos(), most)) {} }
            span.figure { b { (dollars(monthly(cost))) } span.aside { " a month on " (counted(nodes.len(), "node")) } }
        }
    };
    html! {
        section {
            div.versus {
                (side("Today", "grey", &comparison.replaced, comparison.replaced_cost_per_hour))
                (side("Fresh plan", "green", &report.nodes, report.cost_per_hour))
            }
            @if comparison.added_pods > 0 {
                @let pods = counted(comparison.added_pods, "pod");
                p.aside { "The plan also has room for " (pods) " that cannot be scheduled today." }
            }
        }
    }
}

fn exposure(title: &str, report: &ExposureReport) -> Markup {
    html! {
        @if let Some(summary) = report.summary() {
            section {
                h2 { (title) }
                p { (summary) }
                (html::table(&report.table(MOST_WORKLOADS), 1))
                @if report.len() > MOST_WORKLOADS {
                    details.fold { summary { "All " (report.len()) } (html::table(&report.table(usize::MAX), 1)) }
                }
            }
        }
    }
}

fn waiting(UnschedulableRow { workload, pods, reason }: &UnschedulableRow) -> Markup {
    html! { div.entry { span { b { (workload) } " " span.aside { (counted(pods, "pod")) } } span { (html::prose(reason)) } } }
}

/// Draws nodes, with one colour for a workload wherever it is.
struct Painter<'a> {
    /// Each workload's place among all of them, the largest by CPU first.
    ranks: BTreeMap<&'a str, usize>,
    resources: Vec<Resource>,
}

impl<'a> Painter<'a> {
    fn new(nodes: &[&'a NodeReport]) -> Self {
        let mut cpu = BTreeMap::<&str, i64>::new();
        for (workload, requests) in nodes.iter().flat_map(|node| &node.shares) {
            let total = cpu.entry(workload).or_default();
            *total = total.saturating_add(requests.get(&Resource::Cpu));
        }
        let ranked = cpu.into_iter().sorted_by_key(|&(_, cpu)| Reverse(cpu)).map(|(workload, _)| workload);
        Self { ranks: ranked.zip(0..).collect(), resources: shown_resources(nodes.iter().copied()) }
    }

    fn sections(&self, title: &str, nodes: &[NodeReport]) -> Markup {
        let packing = |&node: &&'_ NodeReport| {
            (Reverse(node.price_per_hour), node.offering.clone(), node.provisioner.clone(), node.pods.clone())
        };
        let sorted = nodes.iter().sorted_by_cached_key(packing).collect_vec();
        let alike = sorted.chunk_by(|a, b| packing(a) == packing(b) && a.requested == b.requested).collect_vec();
        html! {
            @if !nodes.is_empty() {
                section {
                    h2 { (title) }
                    p.aside {
                        "What pods request of each node. "
                        "Nodes that are packed alike share a row, which opens to list its pods."
                    }
                    (self.legend())
                    div.heading {
                        span.figure { "NODES" } span { "OFFERING" }
                        div.gauges { @for resource in &self.resources { span { (resource.name().to_uppercase()) } } }
                        span.figure { "PODS" } span.figure { "$/HOUR" }
                    }
                    (html::folded(&alike, |alike| self.row(alike)))
                }
                section { h2 { (title) " by type" } (html::table(&nodes_by_type(nodes), TEXT_COLUMNS.len())) }
            }
        }
    }

    fn legend(&self) -> Markup {
        let largest = self.ranks.keys().sorted_by_key(|workload| self.ranks[*workload]).take(MOST_WORKLOADS);
        html! {
            div.legend {
                @for workload in largest { span { i style=(self.hue(workload)) {} (workload) } }
                @if self.ranks.len() > MOST_WORKLOADS {
                    span { i.other {} (counted(self.ranks.len() - MOST_WORKLOADS, "other workload")) ": point at a bar" }
                    span { i.rest {} "a node's smallest, together" }
                }
                span { i.daemons {} "DaemonSets" }
            }
        }
    }

    fn row(&self, alike: &[&NodeReport]) -> Markup {
        let node = alike[0];
        let (offering, names) = (&node.offering, alike.iter().filter_map(|node| node.name.as_ref()).join(", "));
        html! {
            details.node {
                summary {
                    span.figure { (alike.len()) " ×" }
                    span {
                        b { (offering.instance_type) }
                        span.aside { " " (offering.capacity_type) ", " (offering.zone) }
                    }
                    span.gauges { @for resource in &self.resources { (self.gauge(node, resource)) } }
                    span.figure { (node.pod_count()) }
                    span.figure { (format!("{:.4}", node.price_per_hour.dollars())) }
                }
                p { (node.pods.iter().map(|(workload, count)| format!("{count} × {workload}")).join(", ")) }
                p.aside { "Provisioner " (node.provisioner) @if !names.is_empty() { ": " (names) } }
            }
        }
    }

    fn gauge(&self, node: &NodeReport, resource: &Resource) -> Markup {
        let (requested, whole) = (node.requested.get(resource), node.allocatable.get(resource));
        let shares = node.shares.iter().map(|(workload, requests)| (workload, requests.get(resource)));
        let mut shares =
            shares.filter(|&(_, units)| units > 0).sorted_by_key(|&(_, units)| Reverse(units)).collect_vec();
        let total = |shares: &[(&String, i64)]| shares.iter().map(|&(_, units)| units).fold(0, i64::saturating_add);
        let daemons = requested - total(&shares);
        let rest = total(&shares.split_off(shares.len().min(MOST_WORKLOADS)));
        shares.sort_by_key(|(workload, _)| self.ranks[workload.as_str()]);
        html! {
            span.gauge { @if whole > 0 {
                span.bar {
                    @for (workload, units) in shares {
                        @let is_unlisted = self.ranks[workload.as_str()] >= MOST_WORKLOADS;
                        i.other[is_unlisted] style={ (width(units, whole)) ";" (self.hue(workload)) } title=(workload) {}
                    }
                    @if rest > 0 { i.rest style=(width(rest, whole)) {} }
                    @if daemons > 0 { i.daemons style=(width(daemons, whole)) {} }
                }
                span.figure.aside { (percent(requested, whole)) }
            } }
        }
    }

    fn hue(&self, workload: &str) -> String {
        format!("--hue:{}", (FIRST_HUE + self.ranks[workload] * HUE_STEP) % 360)
    }
}

fn width(part: i64, whole: i64) -> String {
    format!("width:{:.1}%", part as f64 / whole.max(1) as f64 * 100.0)
}
