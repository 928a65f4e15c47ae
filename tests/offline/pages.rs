//! The pages of `--report`, and progress on a terminal.

use std::process::Command;

use crate::repack::wasteful;
use crate::{provisioner, tenon, web, workload};

/// The page that `command` writes for `input`, having checked that its result is printed as well.
fn page(command: &str, input: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    let run = tenon(&format!("{command} -f - --report {}", path.display()), input);
    assert!(run.status == Some(0) && !run.out.is_empty(), "{}", run.err);
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn a_plans_page_shows_the_saving_and_the_packing_before_and_after() {
    let page = page("plan --repack", &(provisioner("") + &wasteful("us-east-1a")));
    // Three pods take 1500m of a new node's 1930m, and one takes 500m of an old node's 8000m.
    for words in
        ["saves $770.88 a month, or 92%", "width:77.7%", "3 × default/web", "width:6.2%", "a, b, c", "estimates"]
    {
        assert!(page.contains(words), "{words}");
    }
}

#[test]
fn a_runs_page_shows_nodes_cost_pending_pods_and_events() {
    let page = page("simulate", &(provisioner("") + &web(3, "500m", "")));
    let peaks = ["Nodes</b><span>peak 1<", "Cost an hour</b><span>peak $0.10<", "Pending pods</b><span>peak 3<"];
    for words in peaks.into_iter().chain(["Launched", "m5.large on-demand", "no rule broken"]) {
        assert!(page.contains(words), "{words}");
    }
}

#[test]
fn a_runs_page_has_a_y_axis_counts_an_event_once_and_shows_no_backticks() {
    let page = page("simulate", &(provisioner("") + &web(4, "400m", "")));
    for words in ["top:8%\">4<", "top:54%\">2<", "Planned</b><span>1<", "<code>"] {
        assert!(page.contains(words), "{words}");
    }
    assert!(!page.contains('`'));
}

#[test]
fn only_the_workloads_in_the_legend_have_a_colour() {
    let many: String = (0..100).map(|index| workload("Deployment", &format!("w{index}"), 1, "1", "")).collect();
    let page = page("plan", &(provisioner("") + &many));
    assert!(page.contains("88 other workloads"));
    assert_eq!(page.matches("<i class=\"other\" style").count(), 88);
}

#[test]
fn a_page_fetches_nothing_and_a_users_text_stays_text() {
    let named = |name: &str, cpu| workload("Deployment", &format!("'{name}\"><script>&'"), 1, cpu, "");
    for command in ["plan", "simulate"] {
        let page = page(command, &(named("fits", "1") + &named("waits", "9999")));
        // A run's page names a workload only in events, and folds those about one that simply starts.
        for name in ["fits", "waits"].into_iter().skip(usize::from(command == "simulate")) {
            assert!(page.contains(&format!("{name}&quot;&gt;&lt;script&gt;&amp;")), "{command}: {name}");
        }
        for markup in ["<script", "src=", "href=", "url(", "@import"] {
            assert!(!page.contains(markup), "{command}: {markup}");
        }
    }
}

#[test]
fn alike_nodes_share_a_row_and_rows_past_the_first_hundred_are_folded_away() {
    let large = provisioner("").replace(", m5.xlarge, m5.2xlarge", "");
    let alike = page("plan", &(large.clone() + &web(3000, "1", "")));
    assert!(alike.contains("3000 new nodes") && alike.len() < 30_000, "{} bytes", alike.len());

    let distinct: String = (0..250).map(|index| workload("Deployment", &format!("w{index}"), 1, "1", "")).collect();
    let distinct = page("plan", &(large + &distinct));
    let rows =
        Vec::from_iter(distinct.split("<details class=\"fold\">").map(|it| it.matches("class=\"node\"").count()));
    assert_eq!(rows, [100, 100, 50]);
}

#[test]
fn a_page_that_cannot_be_written_fails_the_command_and_loses_no_result() {
    let run = tenon("plan -f - --report no-such-folder/plan.html", &web(1, "1", ""));
    assert!(run.status == Some(1) && run.out.contains("1 new node"), "{}", run.out);
    assert!(run.err.contains("cannot write no-such-folder/plan.html"), "{}", run.err);
}

#[test]
fn progress_shows_on_a_terminal_and_only_there() {
    let on_a_terminal = Command::new("python3")
        .args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", env!("CARGO_BIN_EXE_tenon")])
        .args(["plan", "-f", "examples/shop"])
        .env("TERM", "xterm")
        .output()
        .expect("python3 is installed");
    assert!(String::from_utf8_lossy(&on_a_terminal.stdout).contains(" Planning ("), "{on_a_terminal:?}");

    let piped = tenon("plan -f examples/shop", "");
    assert!([piped.out, piped.err].iter().all(|text| !text.contains("Planning") && !text.contains(['\r', '\x1b'])));
}
