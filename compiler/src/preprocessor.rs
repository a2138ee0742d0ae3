//! Whether preprocessing a source depends on anything but its text: on files or on the time.
//!
//! The answer may be a needless yes, which costs time, but never a wrong no.

use std::borrow::Cow;

use memchr::{memchr2_iter, memmem};

/// Whether `text` may look for a header.
pub(crate) fn may_include(text: &[u8]) -> bool {
    let text = without_line_splices(text);
    let has_directive = |name| memmem::find_iter(&text, name).any(|start| may_open_directive(&text[..start]));
    memmem::find(&text, b"__has_include").is_some() || [&b"include"[..], b"import"].into_iter().any(has_directive)
}

/// Whether `text` may use the date, the time, or the time of a file.
pub(crate) fn may_read_clock(text: &[u8]) -> bool {
    let text = without_line_splices(text);
    [&b"__DATE__"[..], b"__TIME"]
        .into_iter()
        .any(|word| memmem::find(&text, word).is_some())
}

/// Whether `before` ends in `#`, its digraph or trigraph, or a comment that may follow one.
fn may_open_directive(before: &[u8]) -> bool {
    let is_blank = |byte: &u8| !byte.is_ascii_graphic() && *byte != b'\n';
    let end = before
        .iter()
        .rposition(|byte| !is_blank(byte))
        .map_or(0, |last| last + 1);
    [&b"#"[..], b"%:", b"??=", b"*/"]
        .iter()
        .any(|opening| before[..end].ends_with(opening))
}

fn without_line_splices(text: &[u8]) -> Cow<'_, [u8]> {
    let (mut joined, mut copied) = (Vec::new(), 0);
    for start in memchr2_iter(b'\\', b'?', text) {
        let rest = &text[start..];
        let Some(rest) = rest.strip_prefix(b"\\").or_else(|| rest.strip_prefix(b"??/")) else {
            continue;
        };
        // Clang allows blanks between the backslash and the end of the line.
        let rest = &rest[rest.iter().take_while(|byte| b" \t\x0b\x0c".contains(byte)).count()..];
        let Some(rest) = [&b"\r\n"[..], b"\n\r", b"\n", b"\r"]
            .iter()
            .find_map(|end| rest.strip_prefix(*end))
        else {
            continue;
        };
        joined.extend_from_slice(&text[copied..start]);
        copied = text.len() - rest.len();
    }
    if copied == 0 {
        return text.into();
    }
    joined.extend_from_slice(&text[copied..]);
    joined.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_include_is_seen() {
        for text in [
            "#include <a.h>",
            "  # \t include \"a.h\"",
            "#/* why */include <a.h>",
            "%:include <a.h>",
            "??=include <a.h>",
            "#inc\\\nlude <a.h>",
            "#\\ \r\ninclude <a.h>",
            "#inc??/\nlude <a.h>",
            "#import <a.h>",
            "#if __has_include(<a.h>)",
        ] {
            assert!(may_include(text.as_bytes()), "{text:?}");
        }
    }

    #[test]
    fn prose_and_names_are_not_includes() {
        let text = "// include this notice\n/* important: */\n#define A \\\n include_zero(a ? b : c)";
        assert!(!may_include(text.as_bytes()));
    }
}
