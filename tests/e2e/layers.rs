//! The top-level modules of `runtime` and `hw` are layers: each imports only from those below it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) if path.extension() == Some("rs".as_ref()) => vec![path.to_owned()],
        Err(_) => Vec::new(),
    }
}

fn without_comments(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    Vec::from_iter(text.lines().filter(|line| !line.trim_start().starts_with("//"))).join("\n")
}

fn first_word(text: &str) -> &str {
    let mut words = text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_');
    words.next().unwrap()
}

/// The first segment of each path of the use tree or path that `text` starts with.
fn heads(text: &str) -> Vec<&str> {
    let (mut heads, mut depth) = (vec![first_word(text)], 0);
    for (at, character) in text.char_indices() {
        depth += i32::from(character == '{') - i32::from(character == '}');
        match (depth, character) {
            (0, _) => break,
            (1, '{' | ',') => heads.push(first_word(&text[at + 1..])),
            _ => {}
        }
    }
    heads
}

/// Each import in the crate at `directory` from a module that comes earlier in `layers`, as `file: name`.
fn upward_imports(directory: &str, layers: &[&str]) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(directory);
    let library = without_comments(&root.join("lib.rs"));
    let mut levels: HashMap<&str, usize> = layers.iter().copied().zip(0..).collect();
    for export in library.split("pub use ").skip(1) {
        let (module, names) = export.split_once("::").unwrap();
        if let Some(&level) = levels.get(module) {
            levels.extend(
                heads(names)
                    .into_iter()
                    .filter(|name| !name.is_empty())
                    .map(|name| (name, level)),
            );
        }
    }
    let mut found = Vec::new();
    for path in sources(&root).into_iter().filter(|path| !path.ends_with("src/lib.rs")) {
        let file = path.strip_prefix(&root).unwrap().to_str().unwrap();
        let own = *levels
            .get(first_word(file))
            .unwrap_or_else(|| panic!("{file} is in no layer"));
        let depth = file.trim_end_matches("/mod.rs").split('/').count();
        let text = without_comments(&path);
        for prefix in ["crate::".to_owned(), "super::".repeat(depth)] {
            let names = text.split(&prefix).skip(1).flat_map(heads);
            let upward = names.filter(|name| levels.get(name).is_some_and(|&level| level < own));
            found.extend(upward.map(|name| format!("{file}: {name}")));
        }
    }
    found
}

fn check(directory: &str, layers: &[&str]) {
    assert_eq!(upward_imports(directory, layers), [""; 0]);
    let upside_down = Vec::from_iter(layers.iter().rev().copied());
    assert!(!upward_imports(directory, &upside_down).is_empty(), "no import is seen");
}

#[test]
fn the_runtime_imports_only_downwards() {
    let layers = "interop commands builtin kernel program sampler memory scheduling context device error";
    check("runtime/src", &Vec::from_iter(layers.split(' ')));
}

#[test]
fn the_hardware_layer_imports_only_downwards() {
    check(
        "hw/src",
        &["submission", "encoding", "memory", "adapter", "kmd", "cpu", "error"],
    );
}

#[test]
fn only_the_kernel_driver_module_knows_i915s_types() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../hw/src");
    let mut users = sources(&root);
    users.retain(|path| without_comments(path).contains("niobe_i915_sys"));
    assert!(!users.is_empty());
    assert!(users.iter().all(|path| path.starts_with(root.join("kmd"))), "{users:?}");
}
