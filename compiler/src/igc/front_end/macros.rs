//! Finds the functions that a call of a macro declares. IGC 1's header declares thousands in that way.
//!
//! Nothing is expanded in full. A macro is summed up once, as the names that it declares with `$0`, `$1` and so on for
//! its parameters. Conditions are not evaluated, so the names are those of all its definitions together.

use std::collections::{BTreeSet, HashMap};

use super::statements::{Kind, statements};
use super::tokens::{is_in_word, words};

type Names = BTreeSet<Vec<u8>>;

/// The macros of the headers, as far as they have been read.
#[derive(Default)]
pub(super) struct Macros<'a> {
    /// The text after the name in each `#define`.
    definitions: HashMap<&'a [u8], Vec<&'a [u8]>>,
    /// Nothing for a macro that does more than declare functions.
    summaries: HashMap<Vec<u8>, Option<Names>>,
}

impl<'a> Macros<'a> {
    /// Records `directive` if it is a `#define`, and then gives the macro's name.
    pub fn define(&mut self, directive: &'a [u8]) -> Option<&'a [u8]> {
        let rest = directive[1..]
            .trim_ascii_start()
            .strip_prefix(b"define")?
            .trim_ascii_start();
        let name = words(rest).next()?;
        self.definitions.entry(name).or_default().push(&rest[name.len()..]);
        self.summaries.clear();
        Some(name)
    }

    /// Whether the macro `name` does nothing but declare functions.
    pub fn only_declares(&mut self, name: &[u8]) -> bool {
        self.summary(name).is_some_and(|names| !names.is_empty())
    }

    /// The functions that `call` of the macro `name` declares, if it does nothing else.
    pub fn declared_by(&mut self, name: &[u8], call: &[u8]) -> Option<Names> {
        let (arguments, _) = parenthesized(call[name.len()..].trim_ascii_start())?;
        let templates = self.summary(name)?;
        let fill = |template: &Vec<u8>| {
            let mut pieces = template.split(|&byte| byte == b'$');
            let mut name = pieces.next()?.to_vec();
            for piece in pieces {
                let (digit, rest) = piece.split_first()?;
                let argument = *arguments.get(usize::from(digit.checked_sub(b'0')?))?;
                // An argument that is a macro may stand for another name.
                if self.definitions.contains_key(argument) || !argument.iter().copied().all(is_in_word) {
                    return None;
                }
                name.extend(argument.iter().chain(rest));
            }
            Some(name)
        };
        templates.iter().map(fill).collect()
    }

    fn summary(&mut self, name: &[u8]) -> Option<Names> {
        if let Some(known) = self.summaries.get(name) {
            return known.clone();
        }
        // This stands if the macro proves to do more, and ends the recursion if it calls itself.
        self.summaries.insert(name.into(), None);
        let mut names = Names::new();
        for definition in self.definitions.get(name)?.clone() {
            let body = numbered_body(definition)?;
            for statement in statements(&body) {
                match statement.kind {
                    Kind::Declaration(function) => _ = names.insert(function.into()),
                    Kind::MacroCall(callee) => names.extend(self.declared_by(callee, &body[statement.place])?),
                    Kind::Empty => {}
                    Kind::Directive | Kind::Other => return None,
                }
            }
        }
        self.summaries.insert(name.into(), Some(names.clone()));
        Some(names)
    }
}

/// The body of a function-like macro with its parameters numbered, its lines joined and its tokens pasted.
fn numbered_body(definition: &[u8]) -> Option<Vec<u8>> {
    let (parameters, text) = parenthesized(definition)?;
    let (mut body, mut is_pasting) = (Vec::new(), false);
    for piece in text.chunk_by(|&a, &b| (is_in_word(a) && is_in_word(b)) || [a, b] == *b"##") {
        match (piece, parameters.iter().position(|&parameter| parameter == piece)) {
            (b"##", _) => body.truncate(body.trim_ascii_end().len()),
            (b"\\" | b" " | b"\t" | b"\r" | b"\n", _) if is_pasting => continue,
            (b"\\", _) => {}
            (_, Some(index @ 0..10)) => body.extend([b'$', b'0' + index as u8]),
            (_, Some(_)) => return None,
            (_, None) => body.extend_from_slice(piece),
        }
        is_pasting = piece == b"##";
    }
    body.extend_from_slice(b"\n;");
    Some(body)
}

/// The items of the list that `text` starts with, if none has parentheses of its own, and the text after it.
fn parenthesized(text: &[u8]) -> Option<(Vec<&[u8]>, &[u8])> {
    let text = text.strip_prefix(b"(")?;
    let (list, rest) = text.split_at(memchr::memchr2(b'(', b')', text)?);
    Some((
        list.split(|&byte| byte == b',').map(<[u8]>::trim_ascii).collect(),
        rest.strip_prefix(b")")?,
    ))
}
