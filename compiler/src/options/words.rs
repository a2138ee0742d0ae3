//! Splits an application's build options into words.
//!
//! Options are bytes, since they hold paths. Applications paste those in without quoting, so an apostrophe or an
//! ideographic space is part of a path unless it can only be meant otherwise.

/// The options whose value is a macro or a path.
pub(super) const VALUE_OPTIONS: [&[u8]; 3] = [b"-D", b"-I", b"-s"];

/// Splits at white space outside quotes, keeping the quotes. Gives nothing if a double quote is left open.
pub(super) fn split(text: &[u8]) -> Option<Vec<&[u8]>> {
    let mut rest = skip_white_space(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text));
    let mut words = Vec::new();
    while !rest.is_empty() {
        let is_value = words.last().is_some_and(|last| VALUE_OPTIONS.contains(last));
        let (word, after) = rest.split_at(word_size(rest, is_value)?);
        words.push(word);
        rest = skip_white_space(after);
    }
    Some(words)
}

/// The size of the word that `text` starts with. It `is_value` if it follows one of [`VALUE_OPTIONS`].
fn word_size(text: &[u8], is_value: bool) -> Option<usize> {
    let (mut size, mut is_quoted) = (0, false);
    while let (word, rest @ [byte, ..]) = text.split_at(size) {
        let is_option = |part| VALUE_OPTIONS.contains(&part);
        match byte {
            b'\\' if rest.len() > 1 => size += 1,
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'\'' if word.is_empty() || word.ends_with(b"=") || is_option(word) => {
                size += closing_apostrophe(rest).unwrap_or(0);
            }
            _ if white_space_size(rest).is_some() => {
                let is_in_value = is_value || (size > 2 && is_option(&word[..2]));
                let ends_option = matches!(skip_white_space(rest), [] | [b'-', ..]);
                if byte.is_ascii() || !is_in_value || ends_option {
                    break;
                }
            }
            _ => {}
        }
        size += 1;
    }
    (!is_quoted).then_some(size)
}

/// The place of the apostrophe that closes the one that `text` starts with: the next, if it ends a word.
fn closing_apostrophe(text: &[u8]) -> Option<usize> {
    let place = 1 + memchr::memchr(b'\'', &text[1..])?;
    let after = &text[place + 1..];
    (after.is_empty() || white_space_size(after).is_some()).then_some(place)
}

/// The size of the character that `text` starts with, if that is white space in UTF-8.
fn white_space_size(text: &[u8]) -> Option<usize> {
    let start = &text[..text.len().min(size_of::<char>())];
    let first = start.utf8_chunks().next()?.valid().chars().next()?;
    first.is_whitespace().then_some(first.len_utf8())
}

fn skip_white_space(mut text: &[u8]) -> &[u8] {
    while let Some(size) = white_space_size(text) {
        text = &text[size..];
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_end_where_their_writer_meant() {
        for words in [
            &["-I", "it's", "-DA", "-Ibob's"][..],
            &["-I", "'90s", "-I", "it's"],
            &["-igc_opts", "'A=1, B=2'", "-DC=' '", "-I'my headers'"],
            &["-I", "my\u{3000}headers", "-Imy\u{a0}headers", r"-Imy\ headers"],
            &["-I", r#""it's here""#, r#"-DS=\"a\""#],
        ] {
            for separator in [" ", "\r\n"] {
                let expected = words.iter().map(|word| word.as_bytes()).collect();
                assert_eq!(split(words.join(separator).as_bytes()), Some(expected), "{words:?}");
            }
        }
    }

    #[test]
    fn white_space_beyond_ascii_separates_options() {
        let text = "-I\u{a0}here\u{3000}-DA=1\u{2003} -w\u{a0}";
        assert_eq!(split(text.as_bytes()).unwrap(), [&b"-I"[..], b"here", b"-DA=1", b"-w"]);
    }
}
