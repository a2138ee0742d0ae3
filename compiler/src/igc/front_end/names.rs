//! Predicts which built-in functions a program names, without preprocessing it.
//!
//! A name too many costs a little time. A name too few is poisoned, and costs a second run of the front end.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::tokens::words;
use crate::job::Source;

/// More files than this are taken for a loop of includes.
const MAX_HEADERS: usize = 1000;

/// The source, the options and every header that they may include, or nothing if that cannot be told.
pub(super) fn texts(source: &Source) -> Option<Vec<Vec<u8>>> {
    let mut texts = Vec::from_iter(source.texts().map(|text| (PathBuf::new(), text.to_vec())));
    let (mut tried, mut scanned) = (HashSet::new(), 0);
    while let Some((folder, text)) = texts.get(scanned) {
        let mut found = Vec::new();
        for name in included_names(text) {
            let name = OsStr::from_bytes(name?);
            let searched = source.include_directories.iter().map(Path::new);
            let folders = [folder.as_path(), Path::new("")].into_iter().chain(searched);
            for path in folders.filter_map(|folder| folder.join(name).canonicalize().ok()) {
                if tried.insert(path.clone()) && !path.is_dir() {
                    // A FIFO can be read only once.
                    let text = path.is_file().then(|| std::fs::read(&path).ok())??;
                    found.push((path.parent()?.into(), text));
                }
            }
        }
        texts.append(&mut found);
        scanned += 1;
        if scanned > MAX_HEADERS {
            return None;
        }
    }
    Some(texts.into_iter().map(|(_, text)| text).collect())
}

/// What each `#include` in `text` names, or nothing for one that uses a macro.
fn included_names(text: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    const INCLUDE: &[u8] = b"include";
    let directives = memmem::find_iter(text, INCLUDE).filter(|&start| text[..start].trim_ascii_end().ends_with(b"#"));
    directives.map(|start| match text[start + INCLUDE.len()..].trim_ascii_start() {
        [b'"' | b'<', rest @ ..] => rest.split(|byte| b"\">\n".contains(byte)).next(),
        _ => None,
    })
}

/// The words of a program.
pub(super) struct Names<'a> {
    words: HashSet<&'a [u8]>,
    pastes_tokens: bool,
}

impl<'a> Names<'a> {
    pub fn new(texts: &'a [Vec<u8>]) -> Self {
        let all = texts.iter().flat_map(|text| words(text));
        Self {
            // An option such as `-Dsqrt=native_sqrt` is one word with the macro's name.
            words: all
                .flat_map(|word| [Some(word), word.strip_prefix(b"D")])
                .flatten()
                .collect(),
            pastes_tokens: texts.iter().any(|text| memmem::find(text, b"##").is_some()),
        }
    }

    /// Whether `name` is one of the words, or `##` could make it from them.
    pub fn may_spell(&self, name: &[u8]) -> bool {
        if !self.pastes_tokens {
            return self.words.contains(name);
        }
        // The sizes of the beginnings of `name` that are a sequence of words.
        let mut spelled = vec![0];
        for end in 1..=name.len() {
            if spelled.iter().any(|&start| self.words.contains(&name[start..end])) {
                spelled.push(end);
            }
        }
        spelled.ends_with(&[name.len()])
    }
}
