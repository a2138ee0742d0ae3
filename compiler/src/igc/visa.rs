//! Reads the text of vISA, the virtual machine code from which IGC's finaliser makes the real one, and finds the
//! sequences that come out wrong.
//!
//! The finaliser's optimisations work within a basic block, and so do these checks. They may find a hazard in code that
//! would have been right.

use rustc_hash::FxHashMap;

use crate::elf::Elf;
use crate::spirv::Hazard;

/// The internal option that adds a section of this type to a zebin, for each kernel and function.
pub const OPTION: &str = "-ze-emit-zebin-visa-sections";
const SECTION: u32 = 0xff00_0013;

const REGISTER_SIZE: u32 = 32;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, PartialEq)]
struct Type {
    class: Class,
    size: u32,
}

/// A byte of a variable that is no alias.
type Location<'a> = (&'a str, u32);

#[derive(Clone, Copy)]
struct Operand<'a> {
    location: Location<'a>,
    ty: Type,
    /// It has the source modifier `(-)`, `(abs)` or both.
    is_negated: bool,
    has_modifier: bool,
}

/// The last instruction that wrote a location.
struct Definition<'a> {
    opcode: &'a str,
    line: usize,
    /// If it is a move between integers: what it copies, and what that is a copy of.
    sources: Vec<Operand<'a>>,
    is_used_with_modifier: bool,
    is_used_after_source_changed: bool,
}

#[derive(Default)]
struct Block<'a> {
    definitions: FxHashMap<Location<'a>, Definition<'a>>,
    /// The line at which each register was last written.
    writes: FxHashMap<Location<'a>, usize>,
    /// The integer type to which each float was converted.
    conversions: FxHashMap<Location<'a>, Type>,
}

/// The hazards in `zebin`, each with the name of its kernel, or with an empty one if that cannot be told.
pub fn hazards(zebin: &Elf<'_>) -> Vec<(String, Hazard)> {
    // IGC leaves the names out of vISA. It comes in the order of the machine code, each function after its kernel.
    let mut by_kernel: Vec<Vec<Hazard>> = Vec::new();
    for text in zebin.sections_of_type(SECTION).map(String::from_utf8_lossy) {
        match by_kernel.last_mut().filter(|_| !text.contains("\n.kernel ")) {
            Some(found) => found.extend(hazards_in(&text)),
            None => by_kernel.push(hazards_in(&text)),
        }
    }
    let mut names = Vec::from_iter(zebin.section_names().filter_map(|name| name.strip_prefix(b".text.")));
    if names.len() != by_kernel.len() {
        names = vec![b""; by_kernel.len()];
    }
    let named = names.into_iter().map(String::from_utf8_lossy).zip(by_kernel);
    named
        .flat_map(|(name, found)| found.into_iter().map(move |hazard| (name.to_string(), hazard)))
        .collect()
}

fn hazards_in(text: &str) -> Vec<Hazard> {
    let (mut variables, mut block, mut found) = (FxHashMap::default(), Block::default(), Vec::new());
    for (line, text) in text.lines().enumerate() {
        let mut words = text.split("//").next().unwrap_or_default().split_whitespace();
        let Some(first) = words.next() else { continue };
        match first {
            ".decl" => variables.extend(declaration(&variables, words)),
            _ if first.ends_with(':') => block = Block::default(),
            _ if first.starts_with('.') => {}
            _ => {
                // A predicate may come first.
                let opcode = if first.starts_with('(') {
                    words.next().unwrap_or_default()
                } else {
                    first
                };
                let mut operands: Vec<_> = words.filter_map(|word| operand(&variables, word)).collect();
                let has_destination = !opcode.starts_with("cmp") && !operands.is_empty();
                let destination = has_destination.then(|| operands.remove(0));
                found.extend(block.check(opcode, destination, &operands, text.contains(" 0x0:")));
                destination.inspect(|&destination| block.record(opcode, line, destination, &operands));
            }
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

type Variables<'a> = FxHashMap<&'a str, (Location<'a>, Type)>;

/// Reads `V7 v_type=G type=uw num_elts=16 align=hword alias=<V5, 32>`.
fn declaration<'a>(
    known: &Variables<'a>,
    mut words: impl Iterator<Item = &'a str>,
) -> Option<(&'a str, (Location<'a>, Type))> {
    let name = words.next()?;
    let ty = words.find_map(|word| word.strip_prefix("type="))?;
    let class = match ty {
        _ if ty.ends_with('f') => Class::Float,
        _ if ty.starts_with('u') => Class::Unsigned,
        _ => Class::Signed,
    };
    let size = match ty.trim_start_matches('u') {
        "b" => 1,
        "w" | "hf" | "bf" => 2,
        "d" | "f" => 4,
        _ => 8,
    };
    let location = match words.find_map(|word| word.strip_prefix("alias=<")) {
        Some(other) => {
            let (other, offset) = (other.trim_end_matches(','), words.next()?.trim_end_matches('>'));
            let (root, start) = known.get(other).map_or((other, 0), |&(location, _)| location);
            (root, start.checked_add(offset.parse().ok()?)?)
        }
        None => (name, 0),
    };
    Some((name, (location, Type { class, size })))
}

/// Reads `(-)V7(1,2)<1;1,0>`. Other operands than regions of variables give nothing.
fn operand<'a>(variables: &Variables<'a>, word: &'a str) -> Option<Operand<'a>> {
    let (modifier, rest) = word
        .strip_prefix('(')
        .map_or(Some(("", word)), |word| word.split_once(')'))?;
    let (name, rest) = rest.split_once('(')?;
    let (row, column) = rest.split_once(')')?.0.split_once(',')?;
    let &((root, start), ty) = variables.get(name)?;
    let offset = u32::from(row.parse::<u16>().ok()?) * REGISTER_SIZE + u32::from(column.parse::<u16>().ok()?) * ty.size;
    Some(Operand {
        location: (root, start.checked_add(offset)?),
        ty,
        is_negated: !matches!(modifier, "" | "~"),
        has_modifier: !modifier.is_empty(),
    })
}

fn register((variable, offset): Location<'_>) -> Location<'_> {
    (variable, offset / REGISTER_SIZE)
}

impl<'a> Block<'a> {
    fn check(
        &mut self,
        opcode: &str,
        destination: Option<Operand<'a>>,
        sources: &[Operand<'a>],
        takes_zero: bool,
    ) -> Vec<Hazard> {
        let operation = opcode.split('.').next().unwrap_or_default();
        let mut found = Vec::new();
        for source in sources.iter().filter(|source| source.ty.class != Class::Float) {
            // The GPU negates with one bit more, so the least integer does not wrap as it must before these.
            let widens = destination.is_some_and(|to| to.ty.class == Class::Float || to.ty.size > source.ty.size);
            let reads_top_bit = matches!(
                operation,
                "cmp" | "min" | "max" | "shr" | "asr" | "div" | "mod" | "mulh" | "avg"
            );
            if self.is_negated(source) && (widens || reads_top_bit || opcode.ends_with(".sat")) {
                found.push(if source.ty.size < 4 {
                    Hazard::Narrow
                } else {
                    Hazard::Negation
                });
            }
            // These take no modifier, and are given one all the same.
            if self.is_negated(source) && matches!(operation, "rol" | "ror") {
                found.push(Hazard::Rotation);
            }
            // An unsigned byte is negated into an unsigned word, since this takes no bytes.
            let is_unsigned_byte = self.origin(source)
                == Type {
                    class: Class::Unsigned,
                    size: 1,
                };
            if self.loses_modifier(source) || (operation == "mad" && source.is_negated && is_unsigned_byte) {
                found.push(Hazard::Narrow);
            }
        }
        let is_wrong = match (operation, destination, sources) {
            // The comparison with zero joins the arithmetic, which is then done on words.
            ("cmp", _, [x]) if x.ty.size == 1 && takes_zero => self
                .definitions
                .get(&x.location)
                .is_some_and(|made| matches!(made.opcode, "add" | "add3" | "mul" | "mad" | "shl")),
            // Once the extensions are propagated, operands of mixed signedness are both taken as unsigned.
            ("div" | "mod", _, [x, y]) => {
                let [x, y] = [x, y].map(|source| self.origin(source));
                x.class != Class::Float && x.class != y.class && x.size.max(y.size) < 4
            }
            _ => false,
        };
        found.extend(is_wrong.then_some(Hazard::Narrow));
        // A swap that is given one variable as its source and its result moves a byte back where it came from.
        if let ("mov", Some(to), [from]) = (opcode, destination, sources)
            && to.ty.size == 1
            && to.location.0 == from.location.0
            && let Some(made) = self.definitions.get(&from.location)
            && made.sources.first().is_some_and(|first| first.location == to.location)
        {
            found.push(Hazard::ByteSwap);
        }
        // Value numbering overlooks the signedness of a conversion's result.
        if let ("mov", Some(to), [from]) = (opcode, destination, sources)
            && from.ty.class == Class::Float
            && to.ty.class != Class::Float
            && self
                .conversions
                .insert(from.location, to.ty)
                .is_some_and(|other| other.size == to.ty.size && other != to.ty)
        {
            found.push(Hazard::Conversion);
        }
        found
    }

    /// Notes a use of `source`. If that is an extension whose own source changes before its last use, copy propagation
    /// narrows it, and drops the modifiers of all its uses.
    fn loses_modifier(&mut self, source: &Operand<'a>) -> bool {
        let Some(made) = self.definitions.get_mut(&source.location) else {
            return false;
        };
        let has_changed = |from: &Operand<'a>| self.writes.get(&register(from.location)) > Some(&made.line);
        made.is_used_with_modifier |= source.has_modifier;
        made.is_used_after_source_changed |= made.sources.iter().any(has_changed);
        let extends = made.sources.first().is_some_and(|from| from.ty.size < source.ty.size);
        extends && made.is_used_with_modifier && made.is_used_after_source_changed
    }

    /// Whether `source` is negated, or will be once the move that made it is propagated.
    fn is_negated(&self, source: &Operand<'a>) -> bool {
        let copied = self
            .definitions
            .get(&source.location)
            .map_or(&[][..], |made| &made.sources);
        source.is_negated
            || copied
                .iter()
                .take_while(|from| from.ty.size == source.ty.size)
                .any(|from| from.is_negated)
    }

    /// The type that `source` has once the move that made it is propagated.
    fn origin(&self, source: &Operand<'a>) -> Type {
        let from = self
            .definitions
            .get(&source.location)
            .and_then(|made| made.sources.first());
        from.filter(|from| from.ty.size < source.ty.size).unwrap_or(source).ty
    }

    fn record(&mut self, opcode: &'a str, line: usize, destination: Operand<'a>, sources: &[Operand<'a>]) {
        /// How many moves in a row are followed.
        const DEPTH: usize = 4;
        let sources = match (opcode, sources) {
            ("mov", &[from]) if from.ty.class != Class::Float && destination.ty.class != Class::Float => {
                let earlier = self
                    .definitions
                    .get(&from.location)
                    .map_or(&[][..], |made| &made.sources);
                [from].into_iter().chain(earlier.iter().copied()).take(DEPTH).collect()
            }
            _ => Vec::new(),
        };
        let definition = Definition {
            opcode,
            line,
            sources,
            is_used_with_modifier: false,
            is_used_after_source_changed: false,
        };
        self.definitions.insert(destination.location, definition);
        self.writes.insert(register(destination.location), line);
        self.conversions.remove(&destination.location);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(instructions: &str) -> Vec<Hazard> {
        let declarations = ".kernel \"k\"
            .decl S v_type=G type=w num_elts=16 align=hword
            .decl U v_type=G type=uw num_elts=16 align=hword alias=<S, 0>
            .decl W v_type=G type=d num_elts=16 align=hword
            .decl R v_type=G type=d num_elts=16 align=hword";
        hazards_in(&format!("{declarations}\n{instructions}"))
    }

    #[test]
    fn a_negated_extension_is_a_hazard_only_if_its_source_changes_within_the_block() {
        let extend = "mov (M1, 16) W(0,0)<1> U(0,0)<1;1,0> /// $1";
        let change = "add (M1, 16) S(0,0)<1> S(0,0)<1;1,0> 0xc:w";
        let subtract = "(P1) add (M1, 16) R(0,0)<1> R(0,0)<1;1,0> (-)W(0,0)<1;1,0>";
        assert_eq!(found(&[extend, change, subtract].join("\n")), [Hazard::Narrow]);
        assert_eq!(found(&[extend, subtract, change].join("\n")), []);
        assert_eq!(found(&[extend, change, "BB_1:", subtract].join("\n")), []);
    }

    #[test]
    fn a_negation_is_a_hazard_only_where_the_top_bit_is_read() {
        assert_eq!(
            found("cmp.lt (M1, 16) P1 R(0,0)<1;1,0> (-)W(0,0)<1;1,0>"),
            [Hazard::Negation]
        );
        assert_eq!(found("mul (M1, 16) R(0,0)<1> R(0,0)<1;1,0> (-)W(0,0)<1;1,0>"), []);
    }
}
