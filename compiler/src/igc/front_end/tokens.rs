//! As much of C's lexical grammar as it takes to find names and declarations.

use memchr::memmem;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// An identifier, a keyword or a number.
    Word(&'a [u8]),
    /// A whole preprocessing directive.
    Directive,
    /// The first byte of anything else. A string or a character constant is one token.
    Mark(u8),
}

/// The tokens of a well-formed header.
pub(super) struct Tokens<'a> {
    text: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, rest: text }
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    /// Passes white space and comments, and gives the offset after them.
    pub fn skip_blanks(&mut self) -> usize {
        loop {
            self.rest = self.rest.trim_ascii_start();
            match self.rest {
                [b'/', b'*', comment @ ..] => self.rest = after_block_comment(comment),
                [b'/', b'/', comment @ ..] => self.rest = after_line(comment),
                _ => return self.offset(),
            }
        }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    #[inline]
    fn next(&mut self) -> Option<Token<'a>> {
        self.skip_blanks();
        let (&first, rest) = self.rest.split_first()?;
        let token;
        (token, self.rest) = match first {
            b'#' => (Token::Directive, after_line(rest)),
            b'"' | b'\'' => (Token::Mark(first), after_literal(rest, first)),
            _ if is_in_word(first) => {
                let size = self.rest.iter().take_while(|&&byte| is_in_word(byte)).count();
                (Token::Word(&self.rest[..size]), &self.rest[size..])
            }
            _ => (Token::Mark(first), rest),
        };
        Some(token)
    }
}

/// The identifiers and numbers in `text`, also those in comments and strings.
pub(super) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| !is_in_word(byte)).filter(|word| !word.is_empty())
}

pub(super) fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

fn after_block_comment(comment: &[u8]) -> &[u8] {
    memmem::find(comment, b"*/").map_or(&[], |end| &comment[end + 2..])
}

/// What follows the line that `text` starts in, and the lines that backslashes join to it.
fn after_line(text: &[u8]) -> &[u8] {
    let ends_line = |&end: &usize| !text[..end].ends_with(b"\\") && !text[..end].ends_with(b"\\\r");
    memchr::memchr_iter(b'\n', text)
        .find(ends_line)
        .map_or(&[], |end| &text[end..])
}

fn after_literal(mut literal: &[u8], quote: u8) -> &[u8] {
    loop {
        literal = match literal {
            [] | [b'\n', ..] => return literal,
            [byte, rest @ ..] if *byte == quote => return rest,
            [b'\\', _, rest @ ..] | [_, rest @ ..] => rest,
        };
    }
}
