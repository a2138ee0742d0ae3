//! Splits a header into its statements outside functions, and tells those that only declare a function.

use std::ops::Range;

use super::tokens::{Token, Tokens};

pub(super) struct Statement<'a> {
    pub place: Range<usize>,
    pub kind: Kind<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Kind<'a> {
    Directive,
    /// The declaration of the function with this name, and nothing else.
    Declaration(&'a [u8]),
    /// A call of the macro with this name.
    MacroCall(&'a [u8]),
    /// A lone semicolon.
    Empty,
    Other,
}

const ATTRIBUTE: Token<'_> = Token::Word(b"__attribute__");
const PARENTHESES: Token<'_> = Token::Mark(b'(');

pub(super) fn statements(text: &[u8]) -> impl Iterator<Item = Statement<'_>> {
    let (mut tokens, mut outline) = (Tokens::new(text), Vec::new());
    std::iter::from_fn(move || {
        let start = tokens.skip_blanks();
        // The tokens outside all brackets, and the opening bracket of each outermost pair.
        outline.clear();
        let (mut depth, mut is_interrupted) = (0_usize, false);
        let kind = loop {
            let Some(token) = tokens.next() else {
                break outline.first().map(|_| Kind::Other)?;
            };
            match token {
                Token::Directive if outline.is_empty() => break Kind::Directive,
                Token::Directive => is_interrupted = true,
                _ if depth == 0 => outline.push(token),
                _ => {}
            }
            match token {
                Token::Mark(b'(' | b'{') => depth += 1,
                Token::Mark(b')' | b'}') => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth == 0
                && let Some(kind) = kind_of(&outline)
            {
                break if is_interrupted { Kind::Other } else { kind };
            }
        };
        Some(Statement {
            place: start..tokens.offset(),
            kind,
        })
    })
}

/// The kind of statement that has this outline, if it ends here.
fn kind_of<'a>(outline: &[Token<'a>]) -> Option<Kind<'a>> {
    Some(match *outline {
        [Token::Mark(b';')] => Kind::Empty,
        [
            ref result @ ..,
            last @ Token::Word(name),
            PARENTHESES,
            Token::Mark(b';'),
        ] if last != ATTRIBUTE && is_type(result) => Kind::Declaration(name),
        [.., Token::Mark(b';')] | [.., PARENTHESES, Token::Mark(b'{')] => Kind::Other,
        // The macros that declare functions bring their own semicolons.
        [first @ Token::Word(name), PARENTHESES] if first != ATTRIBUTE => Kind::MacroCall(name),
        _ => return None,
    })
}

/// Whether the outline is made of words, stars and attributes, and declares no type.
fn is_type(outline: &[Token<'_>]) -> bool {
    let is_of_type = |(index, token): (usize, &Token<'_>)| match *token {
        Token::Word(b"typedef" | b"struct" | b"union" | b"enum" | b"return") => false,
        Token::Word(_) | Token::Mark(b'*') => true,
        PARENTHESES => outline[..index].ends_with(&[ATTRIBUTE]),
        _ => false,
    };
    !outline.is_empty() && outline.iter().enumerate().all(is_of_type)
}
