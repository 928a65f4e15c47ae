//! A crate's modules, and which module defines each item that another one names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, ImplItem, Item, ItemMod, ItemUse, UseTree, Visibility};

use crate::source::parse;

/// The segments of a path. Those of a module's path start with `crate`.
pub(crate) type Segments = Vec<String>;

/// What a module's own code declares and names, without its `#[cfg(test)]` code.
#[derive(Default)]
struct ModuleContents {
    children: Vec<ItemMod>,
    defined: BTreeSet<String>,
    /// What `use` brings into scope, by its name there.
    imports: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    re_exports: Vec<Segments>,
    /// Every other path, as it is written.
    paths: BTreeSet<Segments>,
}

/// What a path stands for.
enum Definition {
    Module(Segments),
    /// An item of this module.
    ItemOf(Segments),
}

/// The modules of one crate.
#[derive(Default)]
pub(crate) struct ModuleTree(BTreeMap<Segments, ModuleContents>);

impl ModuleTree {
    /// Reads the crate whose `lib.rs` or `main.rs` is `root`.
    pub(crate) fn read(root: &Path) -> Self {
        let mut tree = Self::default();
        tree.add(vec!["crate".into()], &parse(root).items, root.parent().unwrap());
        tree
    }

    /// Each use of an item: the module that names it, the module that defines it, and the path as it is written.
    pub(crate) fn uses(&self) -> impl Iterator<Item = (&Segments, Segments, &Segments)> {
        self.0.iter().flat_map(move |(user, contents)| {
            let used = move |path| match self.resolve(user, path, &mut Vec::new())? {
                Definition::ItemOf(definer) => Some((user, definer, path)),
                Definition::Module(_) => None,
            };
            // To pass on an item from further down is not to use it.
            let re_exports = contents.re_exports.iter().filter_map(used).filter(|(_, from, _)| !from.starts_with(user));
            contents.paths.iter().filter_map(used).chain(re_exports)
        })
    }

    /// Adds the module at `path`, whose children's files are in `folder`.
    fn add(&mut self, path: Segments, items: &[Item], folder: &Path) {
        let mut contents = ModuleContents::default();
        for item in items {
            contents.defined.extend(defined_name(item));
            contents.visit_item(item);
        }
        for child in &contents.children {
            let name = child.ident.to_string();
            let (path, folder) = (joined(&path, &name), folder.join(&name));
            match &child.content {
                Some((_, items)) => self.add(path, items, &folder),
                None if folder.join("mod.rs").exists() => self.add(path, &parse(&folder.join("mod.rs")).items, &folder),
                None => self.add(path, &parse(&folder.with_extension("rs")).items, &folder),
            }
        }
        self.0.insert(path, contents);
    }

    /// What `path` stands for in `module`, unless that is outside the crate. `asked` holds the look-ups in progress.
    fn resolve(&self, module: &Segments, path: &Segments, asked: &mut Vec<Segments>) -> Option<Definition> {
        let mut at = module.clone();
        for (index, name) in path.iter().enumerate() {
            match name.as_str() {
                "crate" => at.truncate(1),
                "super" => drop(at.pop()),
                "self" => {}
                _ => match self.look_up(&at, name, index + 1 == path.len(), asked)? {
                    Definition::Module(inner) => at = inner,
                    item @ Definition::ItemOf(_) => return Some(item),
                },
            }
        }
        Some(Definition::Module(at))
    }

    /// A module and a function can share a name. It means the function only as the last segment of a path.
    fn look_up(&self, module: &Segments, name: &str, is_last: bool, asked: &mut Vec<Segments>) -> Option<Definition> {
        let (contents, child) = (self.0.get(module)?, joined(module, name));
        let is_child = self.0.contains_key(&child);
        if is_child && !is_last {
            return Some(Definition::Module(child));
        }
        if contents.defined.contains(name) {
            return Some(Definition::ItemOf(module.clone()));
        }
        if asked.contains(&child) {
            return None;
        }
        asked.push(child.clone());
        let found = match contents.imports.get(name) {
            Some(path) if is_last => self.resolve(module, path, asked),
            Some(path) => self.resolve(module, &joined(path, "self"), asked),
            None if is_child => Some(Definition::Module(child)),
            None => contents.globs.iter().find_map(|glob| self.resolve(module, &joined(glob, name), asked)),
        };
        asked.pop();
        found
    }
}

impl ModuleContents {
    fn add_use(&mut self, prefix: &Segments, tree: &UseTree, is_public: bool) {
        let (name, alias) = match tree {
            UseTree::Path(path) => return self.add_use(&joined(prefix, &path.ident), &path.tree, is_public),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_use(prefix, tree, is_public)),
            UseTree::Glob(_) => return self.globs.push(prefix.clone()),
            UseTree::Name(name) => (&name.ident, &name.ident),
            UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        let path = joined(prefix, name);
        let alias = if alias == "self" { prefix.last().cloned().unwrap_or_default() } else { alias.to_string() };
        self.imports.insert(alias, path.clone());
        if is_public {
            self.re_exports.push(path);
        } else {
            self.paths.insert(path);
        }
    }

    /// A macro's arguments are not parsed, so each run of names with `::` between them is taken for a path.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut punctuation) = (Segments::new(), String::new());
        for token in tokens {
            match token {
                TokenTree::Punct(mark) => {
                    punctuation.push(mark.as_char());
                    continue;
                }
                TokenTree::Ident(name) if punctuation == "::" => path.push(name.to_string()),
                TokenTree::Ident(name) if punctuation != "." => {
                    self.paths.insert(std::mem::replace(&mut path, vec![name.to_string()]));
                }
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                TokenTree::Ident(_) | TokenTree::Literal(_) => {}
            }
            punctuation.clear();
        }
        self.paths.insert(path);
    }
}

impl Visit<'_> for ModuleContents {
    fn visit_item(&mut self, item: &Item) {
        if !is_for_tests(|finder| finder.visit_item(item)) {
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !is_for_tests(|finder| finder.visit_impl_item(item)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, child: &ItemMod) {
        self.children.push(child.clone());
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(&Segments::new(), &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone());
    }
}

/// Looks for `#[cfg(test)]` among an item's own attributes, which are those that come before its first name.
#[derive(Default)]
struct TestAttributeFinder {
    is_past_attributes: bool,
    found: bool,
}

impl Visit<'_> for TestAttributeFinder {
    fn visit_attribute(&mut self, attribute: &Attribute) {
        let is_test =
            attribute.path().is_ident("cfg") && attribute.parse_args().is_ok_and(|it: syn::Ident| it == "test");
        self.found |= is_test && !self.is_past_attributes;
    }

    fn visit_ident(&mut self, _: &syn::Ident) {
        self.is_past_attributes = true;
    }
}

fn is_for_tests(visit: impl FnOnce(&mut TestAttributeFinder)) -> bool {
    let mut finder = TestAttributeFinder::default();
    visit(&mut finder);
    finder.found
}

fn defined_name(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

fn joined(path: &[String], name: impl std::fmt::Display) -> Segments {
    path.iter().cloned().chain([name.to_string()]).collect()
}
