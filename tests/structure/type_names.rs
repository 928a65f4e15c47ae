//! No two types have the same name, so that a search for one finds one thing.

use itertools::Itertools;
use syn::Item;
use syn::visit::{self, Visit};

use crate::source::{parse, workspace_files};

/// The names of a file's structs, enums, traits and type aliases, at any depth.
#[derive(Default)]
struct TypeNames(Vec<String>);

impl Visit<'_> for TypeNames {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Enum(item) => self.0.push(item.ident.to_string()),
            Item::Struct(item) => self.0.push(item.ident.to_string()),
            Item::Trait(item) => self.0.push(item.ident.to_string()),
            Item::Type(item) => self.0.push(item.ident.to_string()),
            _ => {}
        }
        visit::visit_item(self, item);
    }
}

fn type_names(file: &syn::File) -> Vec<String> {
    let mut names = TypeNames::default();
    names.visit_file(file);
    names.0
}

#[test]
fn no_type_name_is_defined_twice() {
    let files = workspace_files();
    let definitions = files.iter().flat_map(|path| type_names(&parse(path)).into_iter().map(move |name| (name, path)));
    let repeated = definitions.into_group_map().into_iter().filter(|(_, paths)| paths.len() > 1).sorted();
    let found = repeated.map(|(name, paths)| format!("{name}: {}", paths.iter().map(|it| it.display()).join(", ")));
    let found = found.collect_vec();
    assert!(found.is_empty(), "these names are defined more than once\n{}", found.join("\n"));
}

#[test]
fn nested_types_count_and_associated_types_do_not() {
    let file =
        "struct A; mod m { enum B {} } fn f() { trait C { type Item; } } type D = A; impl X for A { type E = A; }";
    assert_eq!(type_names(&syn::parse_file(file).unwrap()), ["A", "B", "C", "D"]);
}
