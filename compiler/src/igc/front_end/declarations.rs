//! Cuts the front end's built-in headers down to the functions that a program names.
//!
//! Clang spends nearly all of a small build on some 18,000 declarations in `opencl-c.h` and IGC's `CTHeader.h`. A
//! declaration has no effect on a program in which its name never occurs, so it can be left out. Everything else stays
//! on its line: directives, types, and whatever is not plainly one function's declaration.
//!
//! The names that were left out are poisoned, which makes any use of one an error, also in a header or through `##`.
//! So a program either compiles exactly as with the whole headers, or fails and is compiled again with them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use super::macros::Macros;
use super::statements::{Kind, Statement, statements};
use super::tokens::words;

/// The headers, in the order in which clang reads them, and the functions that they declare.
#[derive(Default)]
pub(super) struct Declarations<'a> {
    headers: Vec<Header<'a>>,
    /// The functions' indices, by their names.
    functions: HashMap<Cow<'a, [u8]>, usize>,
    /// For each function, whether the headers use it themselves, in a macro or in another function's body.
    is_used_by_headers: Vec<bool>,
}

struct Header<'a> {
    text: &'a [u8],
    declarations: Vec<Declaration>,
}

/// A statement that does nothing but declare functions.
struct Declaration {
    place: Range<usize>,
    line_breaks: usize,
    functions: Vec<usize>,
}

impl<'a> Declarations<'a> {
    pub fn new(texts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let (mut all, mut macros) = (Self::default(), Macros::default());
        // The statements that always stay, each with the macro that it defines.
        let mut others = Vec::new();
        for text in texts {
            let mut declarations = Vec::new();
            for Statement { place, kind } in statements(text) {
                let statement = &text[place.clone()];
                let functions = match kind {
                    Kind::Declaration(name) => vec![all.index_of(name.into())],
                    Kind::MacroCall(name) if let Some(names) = macros.declared_by(name, statement) => {
                        names.into_iter().map(|name| all.index_of(name.into())).collect()
                    }
                    Kind::Directive => {
                        others.push((statement, macros.define(statement)));
                        continue;
                    }
                    _ => {
                        others.push((statement, None));
                        continue;
                    }
                };
                let line_breaks = statement.iter().filter(|&&byte| byte == b'\n').count();
                declarations.push(Declaration {
                    place,
                    line_breaks,
                    functions,
                });
            }
            all.headers.push(Header { text, declarations });
        }
        all.is_used_by_headers = vec![false; all.functions.len()];
        others.retain(|(_, defined)| !defined.is_some_and(|name| macros.only_declares(name)));
        for word in others.into_iter().flat_map(|(statement, _)| words(statement)) {
            if let Some(&function) = all.functions.get(word) {
                all.is_used_by_headers[function] = true;
            }
        }
        all
    }

    fn index_of(&mut self, function: Cow<'a, [u8]>) -> usize {
        let next = self.functions.len();
        *self.functions.entry(function).or_insert(next)
    }

    /// The headers with only the functions that are `wanted`, and those that they use themselves.
    pub fn filter(&self, wanted: impl Fn(&[u8]) -> bool) -> Vec<Vec<u8>> {
        let (mut is_kept, mut poison) = (self.is_used_by_headers.clone(), b"\n#pragma GCC poison".to_vec());
        for (name, &function) in &self.functions {
            is_kept[function] = is_kept[function] || wanted(name);
            if !is_kept[function] {
                poison.push(b' ');
                poison.extend_from_slice(name);
            }
        }
        let mut texts = Vec::from_iter(self.headers.iter().map(|header| header.filter(&is_kept)));
        if let Some(last) = texts.last_mut() {
            last.append(&mut poison);
        }
        texts
    }
}

impl Header<'_> {
    fn filter(&self, is_kept: &[bool]) -> Vec<u8> {
        let is_dropped = |declaration: &&Declaration| !declaration.functions.iter().any(|&function| is_kept[function]);
        let (mut text, mut copied) = (Vec::new(), 0);
        for dropped in self.declarations.iter().filter(is_dropped) {
            text.extend_from_slice(&self.text[copied..dropped.place.start]);
            text.resize(text.len() + dropped.line_breaks, b'\n');
            copied = dropped.place.end;
        }
        text.extend_from_slice(&self.text[copied..]);
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filtered(header: &str, wanted: &str) -> String {
        let texts = Declarations::new([header.as_bytes()]).filter(|name| name == wanted.as_bytes());
        String::from_utf8(texts.concat()).unwrap()
    }

    #[test]
    fn unwanted_functions_leave_only_their_lines_and_are_poisoned() {
        let header = "int a(int);\nDECLARE(x) void *__attribute__((overloadable))\nb(int);// c();\nfloat a(float);";
        let expected = "int a(int);\nDECLARE(x) \n// c();\nfloat a(float);\n#pragma GCC poison b";
        assert_eq!(filtered(header, "a"), expected);
    }

    #[test]
    fn a_call_of_a_macro_stays_if_one_of_its_functions_is_wanted() {
        let macros = "#define ONE(F, N) int F ## N(int##N);\n#define TWO(F) ONE(F, 2) \\\n ONE(F, 3)\n";
        let text = filtered(&format!("{macros}TWO(load) TWO(store)"), "load3");
        let (header, poisoned) = text.split_once("\n#pragma GCC poison ").unwrap();
        assert_eq!(header, format!("{macros}TWO(load) "));
        let mut poisoned = Vec::from_iter(poisoned.split(' '));
        poisoned.sort_unstable();
        assert_eq!(poisoned, ["load2", "store2", "store3"]);
    }

    #[test]
    fn whatever_is_more_than_a_declaration_stays() {
        for header in [
            "typedef void handler(int);",
            "int a(int), b(int);",
            "constant int size = sizeof(int);",
            "struct s *make(void);",
            "int a(int);\n#define B(x) \\\n a(x);\n",
            "int a(int); inline int b(int x) { int c(int); return a(x); }",
            "#if A\nint\n#else\nlong\n#endif\na(void);",
            "int a(\n#if A\nint\n#endif\n);",
            "#define M(F) int F(int); typedef int T;\nM(a)",
            "#define a b\n#define M(F) int F(int);\nM(a)",
            "int variable __attribute__((aligned(8)));",
        ] {
            assert_eq!(filtered(header, ""), format!("{header}\n#pragma GCC poison"));
        }
    }
}
