//! No cycle of imports among the children of any module.
//!
//! A child stands for all that is below it. The parent's own code counts as one more child, so a child that uses an
//! item of its `mod.rs` makes a cycle if the code in that file uses the child.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use itertools::Itertools;

use crate::modules::ModuleTree;
use crate::source::workspace_files;

/// For each module, the modules that it uses, each with an example.
type ImportGraph = BTreeMap<String, BTreeMap<String, String>>;

/// The cycles in the crate at `root`, each as the list of its steps.
fn cycles(root: &Path) -> BTreeSet<Vec<String>> {
    let tree = ModuleTree::read(root);
    let mut by_parent = BTreeMap::<_, ImportGraph>::new();
    for (user, definer, path) in tree.uses().filter(|(user, definer, _)| *user != definer) {
        let shared = user.iter().zip(&definer).take_while(|(a, b)| a == b).count();
        let [from, to] = [user, &definer].map(|module| module.iter().take(shared + 1).join("::"));
        let example = format!("{from} -> {to} ({} uses {})", user.join("::"), path.join("::"));
        by_parent.entry(&user[..shared]).or_default().entry(from).or_default().entry(to).or_insert(example);
    }
    by_parent.values().flat_map(|graph| graph.keys().filter_map(|start| shortest_cycle(graph, start))).collect()
}

/// A shortest way from `start` back to itself. It is rotated, so that a cycle looks the same from each of its modules.
fn shortest_cycle(graph: &ImportGraph, start: &str) -> Option<Vec<String>> {
    let (mut queue, mut seen) = (VecDeque::from([(start, Vec::new())]), BTreeSet::new());
    while let Some((module, steps)) = queue.pop_front() {
        for (next, example) in graph.get(module).into_iter().flatten() {
            let mut steps = [&steps[..], std::slice::from_ref(example)].concat();
            if next == start {
                let first = steps.iter().position_min()?;
                steps.rotate_left(first);
                return Some(steps);
            }
            if seen.insert(next) {
                queue.push_back((next, steps));
            }
        }
    }
    None
}

#[test]
fn no_crate_has_a_cycle_of_imports_between_its_modules() {
    let mut roots = workspace_files();
    roots.retain(|path| path.ends_with("src/lib.rs") || path.ends_with("src/main.rs"));
    assert!(roots.len() > 1);
    let describe = |root: &Path| {
        cycles(root).into_iter().map(|steps| format!("in {}:\n  {}\n", root.display(), steps.join("\n  "))).join("")
    };
    let found = roots.iter().map(|root| describe(root)).join("");
    assert!(found.is_empty(), "these modules import each other\n{found}");
}

/// The cycles in a crate of these files, each as the modules that it runs through.
fn cycles_among(files: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let modules = |steps: Vec<String>| steps.iter().filter_map(|step| step.split(' ').next()).join(" ");
    cycles(&folder.path().join("lib.rs")).into_iter().map(modules).collect()
}

#[test]
fn a_cycle_is_found_however_the_item_is_named() {
    for use_of_a in [
        "use crate::a::A;",
        "use crate::{Renamed as Other};",
        "use super::*; fn f(_: Renamed) {}",
        "use crate::a::{self}; fn f() { a::A::new(); }",
        "fn f() { use super::a::A; }",
        "fn f() -> Vec<crate::Renamed> { todo!() }",
        "fn f() { println!(\"{}\", (crate::a::A::NAME)); }",
        "fn f() { crate::a(); }",
        "pub use crate::a::A;",
        "mod inner { impl super::super::a::A {} }",
        "impl C { #[cfg(test)] fn test() {} fn f(_: crate::a::A) {} }",
    ] {
        let files = [
            ("lib.rs", "mod a; mod b; mod c; pub use a::{A as Renamed, a};"),
            ("a.rs", "pub struct A(crate::b::B); pub fn a() {}"),
            ("b/mod.rs", "mod deep; pub use deep::*;"),
            ("b/deep.rs", "pub struct B(crate::c::C);"),
            ("c.rs", &format!("pub struct C; {use_of_a}")),
        ];
        assert_eq!(cycles_among(&files), ["crate::a crate::b crate::c"], "{use_of_a}");
    }
}

#[test]
fn a_child_and_its_parent_make_a_cycle_only_if_the_parents_own_code_uses_the_child() {
    let with_parent = |code: &str| {
        let parent = format!("mod child; pub use child::run; pub struct Shared; {code}");
        let child = "pub fn run(_: super::Shared) {}";
        cycles_among(&[("lib.rs", "mod parent;"), ("parent/mod.rs", &parent), ("parent/child.rs", child)])
    };
    assert_eq!(with_parent(""), [""; 0]);
    assert_eq!(with_parent("fn f() { run(Shared) }"), ["crate::parent crate::parent::child"]);
}

#[test]
fn test_code_and_other_crates_make_no_cycle() {
    let b = "pub struct B; use std::a::A; #[cfg(test)] use crate::a::A as T; #[cfg(test)] mod tests; \
             impl B { #[cfg(test)] fn f(_: crate::a::A) {} }";
    let files = [("lib.rs", "mod a; mod b;"), ("a.rs", "pub struct A(crate::b::B);"), ("b.rs", b)];
    assert_eq!(cycles_among(&files), [""; 0]);
}
