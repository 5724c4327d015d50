//! Reads what each module of a crate mentions, with every path spelled from its root.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

/// Such as `["crate", "model", "Run"]`, or `["std", "fs"]`.
pub type Path = Vec<String>;

/// Gives the text of a file such as `analysis/mod.rs`, if there is one.
pub type Files<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The code of one module, without its tests and its submodules.
#[derive(Default)]
pub struct Module {
    /// As they are written.
    paths: BTreeSet<Path>,
    /// The names that `use` brings in, and what they stand for.
    imported: BTreeMap<String, Path>,
    /// The fields that it reads or matches.
    pub fields: BTreeSet<String>,
    /// Its literals, as they are written.
    pub literals: BTreeSet<String>,
}

pub struct Crate {
    pub modules: BTreeMap<Path, Module>,
}

impl Crate {
    pub fn read(files: Files) -> Self {
        let mut modules = BTreeMap::new();
        let root = syn::parse_file(&files("lib.rs").unwrap()).unwrap();
        Reader { files, at: vec!["crate".into()], modules: &mut modules }.visit_file(&root);
        Self { modules }
    }

    /// What a module names. A name that is imported or re-exported counts at each of its stations.
    pub fn mentions(&self, module: &Path) -> BTreeSet<Path> {
        let mut pending =
            Vec::from_iter(self.modules[module].paths.iter().map(|path| self.absolute(module, path)));
        let mut found = BTreeSet::new();
        while let Some(path) = pending.pop() {
            if found.insert(path.clone()) {
                pending.extend(self.behind_import(&path));
            }
        }
        found
    }

    fn absolute(&self, module: &[String], path: &[String]) -> Path {
        let ups = path.iter().take_while(|segment| *segment == "super").count();
        match path[0].as_str() {
            "super" => [&module[..module.len() - ups], &path[ups..]].concat(),
            "self" => [module, &path[1..]].concat(),
            // `use clap;` and `use itertools::{self}` bring in a crate under its own name.
            first if self.modules[module].imported.get(first).is_some_and(|target| target != &path[..1]) => {
                [module, path].concat()
            }
            _ if self.modules.contains_key(&[module, &path[..1]].concat()) => [module, path].concat(),
            _ => path.into(),
        }
    }

    /// The same path, with its first name that is only imported replaced by what that stands for.
    fn behind_import(&self, path: &[String]) -> Option<Path> {
        let depth = (1..path.len()).find(|&depth| !self.modules.contains_key(&path[..=depth]))?;
        let (module, name) = (&path[..depth], &path[depth]);
        let target = self.modules.get(module)?.imported.get(name)?;
        // In `use anyhow::anyhow`, the first is the crate.
        let target = if target[0] == *name { target.clone() } else { self.absolute(module, target) };
        Some([&target, &path[depth + 1..]].concat())
    }
}

struct Reader<'a> {
    files: Files<'a>,
    at: Path,
    modules: &'a mut BTreeMap<Path, Module>,
}

impl Reader<'_> {
    fn module(&mut self) -> &mut Module {
        self.modules.entry(self.at.clone()).or_default()
    }

    fn read_use(&mut self, tree: &syn::UseTree, prefix: &[String]) {
        let with = |name: String| {
            if name == "self" && !prefix.is_empty() { prefix.into() } else { [prefix, &[name]].concat() }
        };
        let (path, alias) = match tree {
            syn::UseTree::Path(inner) => return self.read_use(&inner.tree, &with(inner.ident.to_string())),
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.read_use(tree, prefix));
            }
            syn::UseTree::Glob(_) => (with("*".into()), None),
            syn::UseTree::Name(name) => (with(name.ident.to_string()), None),
            syn::UseTree::Rename(name) => (with(name.ident.to_string()), Some(name.rename.to_string())),
        };
        self.module().imported.insert(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone());
        self.module().paths.insert(path);
    }

    /// A single name is a variable, or else was counted where it is imported.
    fn note(&mut self, path: Path) {
        if path.len() > 1 {
            self.module().paths.insert(path);
        }
    }

    /// The arguments of macros and attributes have no fixed grammar, so `a::b` and `.c` are found by their shape.
    fn read_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut marks) = (Path::new(), String::new());
        for token in tokens {
            match token {
                TokenTree::Punct(mark) => marks.push(mark.as_char()),
                TokenTree::Ident(name) => {
                    match std::mem::take(&mut marks).as_str() {
                        "::" => {}
                        "." | "?." => {
                            self.module().fields.insert(name.to_string());
                            self.note(std::mem::take(&mut path));
                        }
                        _ => self.note(std::mem::take(&mut path)),
                    }
                    path.push(name.to_string());
                }
                TokenTree::Group(group) => {
                    marks.clear();
                    self.read_tokens(group.stream());
                }
                TokenTree::Literal(literal) => {
                    marks.clear();
                    self.module().literals.insert(literal.to_string());
                }
            }
        }
        self.note(path);
    }
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    let mut lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

impl Visit<'_> for Reader<'_> {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if is_for_tests(&item.attrs) {
            return;
        }
        self.module();
        self.at.push(item.ident.to_string());
        self.module();
        if item.content.is_some() {
            visit::visit_item_mod(self, item);
        } else {
            let stem = self.at[1..].join("/");
            let text =
                (self.files)(&format!("{stem}.rs")).or_else(|| (self.files)(&format!("{stem}/mod.rs")));
            self.visit_file(&syn::parse_file(&text.expect(&stem)).expect(&stem));
        }
        self.at.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if !is_for_tests(&item.attrs) {
            self.read_use(&item.tree, &[]);
        }
    }

    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        if !is_for_tests(&item.attrs) {
            visit::visit_item_fn(self, item);
        }
    }

    /// `pub(in crate::read)` uses nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.note(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_member(&mut self, member: &syn::Member) {
        if let syn::Member::Named(name) = member {
            self.module().fields.insert(name.to_string());
        }
    }

    fn visit_lit_str(&mut self, text: &syn::LitStr) {
        self.module().literals.insert(text.token().to_string());
    }

    fn visit_lit_byte_str(&mut self, text: &syn::LitByteStr) {
        self.module().literals.insert(text.token().to_string());
    }

    /// Documentation is an attribute with a literal.
    fn visit_meta_name_value(&mut self, _: &syn::MetaNameValue) {}

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.read_tokens(call.tokens.clone());
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.visit_path(&list.path);
        self.read_tokens(list.tokens.clone());
    }
}
