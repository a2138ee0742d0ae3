//! Turns a pattern, which is a C expression with placeholders, into an expression of a given type.
//!
//! | Word | Meaning |
//! |---|---|
//! | `W`, `MIN`, `MAX` | The width and the limits of the type |
//! | Other single letters | Whatever the caller gives for them |
//! | `own(e)`, `signed(e)`, `unsigned(e)`, `wide(e)`, `narrow(e)` | Conversions, to the pattern's type or a relative of `e`'s |
//! | `bits(e)`, `from_bits(e)` | A float as an unsigned integer, and back |

use std::collections::HashMap;

use crate::expression::{Expression, Operation};
use crate::types::{Class, Lane, Type};

/// The binary operators, from the loosest to the tightest.
const PRECEDENCE: &[&[&str]] = &[
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// `pattern` for the type `ty`. `fill` is asked once for each placeholder, and told how often it occurs.
pub fn instantiate(pattern: &'static str, ty: Type, mut fill: impl FnMut(&str, usize) -> Expression) -> Expression {
    let mut tokens = tokens(pattern);
    let mut placeholders = HashMap::new();
    for &token in &tokens {
        if matches!(token.as_bytes(), [b'a'..=b'z']) {
            let uses = tokens.iter().filter(|&&other| other == token).count();
            placeholders.entry(token).or_insert_with(|| fill(token, uses));
        }
    }
    tokens.reverse();
    let mut parser = Parser {
        tokens,
        ty,
        placeholders,
    };
    let expression = parser.conditional();
    assert!(parser.tokens.is_empty(), "{pattern} is malformed");
    expression
}

fn tokens(mut text: &'static str) -> Vec<&'static str> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "_.".contains(letter);
    let mut tokens = Vec::new();
    while !text.is_empty() {
        let length = match text.find(|letter| !is_in_word(letter)).unwrap_or(text.len()) {
            0 if PRECEDENCE.concat().iter().any(|&pair| text.get(..2) == Some(pair)) => 2,
            0 => 1,
            word => word,
        };
        tokens.push(&text[..length]);
        text = text[length..].trim_start();
    }
    tokens
}

struct Parser {
    /// The next one last.
    tokens: Vec<&'static str>,
    ty: Type,
    placeholders: HashMap<&'static str, Expression>,
}

impl Parser {
    fn take(&mut self, any_of: &[&str]) -> Option<&'static str> {
        self.tokens.pop_if(|token| any_of.contains(token))
    }

    /// An expression, and the token that must end it.
    fn up_to(&mut self, ends: &[&str]) -> (Expression, &'static str) {
        (self.conditional(), self.take(ends).expect("the pattern is well formed"))
    }

    fn conditional(&mut self) -> Expression {
        let condition = self.binary(0);
        match self.take(&["?"]) {
            Some(name) => Expression::operator(name, vec![condition, self.up_to(&[":"]).0, self.conditional()]),
            None => condition,
        }
    }

    fn binary(&mut self, level: usize) -> Expression {
        let Some(operators) = PRECEDENCE.get(level) else {
            return self.unary();
        };
        let mut left = self.binary(level + 1);
        while let Some(name) = self.take(operators) {
            left = Expression::operator(name, vec![left, self.binary(level + 1)]);
        }
        left
    }

    fn unary(&mut self) -> Expression {
        let lanes = self.ty.lanes;
        let integer = |value: i128| {
            let class = if value > i64::MAX.into() {
                Class::Unsigned
            } else {
                Class::Signed
            };
            Expression::splat(Type { class, bits: 64, lanes }, value)
        };
        match self.tokens.pop().expect("the pattern is well formed") {
            name @ ("-" | "~" | "!") => Expression::operator(name, vec![self.unary()]),
            "(" => self.up_to(&[")"]).0,
            "W" => integer(self.ty.bits.into()),
            "MIN" => integer(self.ty.min()),
            "MAX" => integer(self.ty.max()),
            name if self.take(&["("]).is_some() => self.call(name),
            name if let Some(expression) = self.placeholders.get(name) => expression.clone(),
            number if let Some(digits) = number.strip_prefix("0x") => {
                integer(i128::from_str_radix(digits, 16).expect("a hexadecimal number"))
            }
            number => number.parse().map(integer).unwrap_or_else(|_| {
                let value = Lane::Float(number.parse().expect("a number"));
                Expression::constant(
                    Type {
                        class: Class::Float,
                        bits: 64,
                        lanes,
                    },
                    vec![value; lanes],
                )
            }),
        }
    }

    fn call(&mut self, name: &'static str) -> Expression {
        let mut operands = Vec::new();
        loop {
            let (operand, end) = self.up_to(&[",", ")"]);
            operands.push(operand);
            if end == ")" {
                break;
            }
        }
        let from = operands[0].ty;
        let unsigned = from.with_class(Class::Unsigned);
        let to = match name {
            "own" => self.ty,
            "signed" => from.with_class(Class::Signed),
            "unsigned" => unsigned,
            "wide" => from.with_bits((2 * from.bits).min(64)),
            "narrow" => from.with_bits((from.bits / 2).max(if from.is_float() { 16 } else { 8 })),
            "bits" => return Expression::new(unsigned, Operation::Reinterpret, operands),
            "from_bits" => {
                let bits = operands.remove(0).converted(self.ty.with_class(Class::Unsigned));
                return Expression::new(self.ty, Operation::Reinterpret, vec![bits]);
            }
            _ => return Expression::built_in(name, operands),
        };
        operands.remove(0).converted(to)
    }
}
