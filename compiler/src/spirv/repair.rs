//! Keeps programs away from operations that IGC miscompiles, by spelling them in others.

use std::collections::HashSet;

use super::{HEADER_SIZE, Instruction, OP_TYPE_INT, Spirv, WORD};

const OP_EXT_INST_IMPORT: u16 = 11;
const OP_EXT_INST: u16 = 12;
const OP_TYPE_VECTOR: u16 = 23;
const OP_CONSTANT: u16 = 43;
const OP_CONSTANT_COMPOSITE: u16 = 44;
const OP_I_ADD: u16 = 128;
const OP_I_SUB: u16 = 130;
const OP_U_DIV: u16 = 134;
const OP_S_DIV: u16 = 135;
const OP_U_MOD: u16 = 137;
const OP_S_REM: u16 = 138;
const OP_SHIFT_RIGHT_ARITHMETIC: u16 = 195;
const OP_XOR: u16 = 198;
const OP_NOT: u16 = 200;

const LIBRARY: &[u8] = b"OpenCL.std\0";
const S_ABS: u32 = 141;
const S_ADD_SAT: u32 = 143;
const S_SUB_SAT: u32 = 162;
/// The word of the header that is above every id.
const ID_BOUND: std::ops::Range<usize> = 3 * WORD..4 * WORD;

/// What a module has declared so far.
#[derive(Default)]
struct Declared {
    library: Option<u32>,
    /// The scalar and vector types of 32 and of 64 bits.
    ints: HashSet<u32>,
    longs: HashSet<u32>,
    constants: HashSet<u32>,
}

impl Declared {
    fn note(&mut self, opcode: u16, words: &[u32]) {
        match (opcode, words) {
            (OP_EXT_INST_IMPORT, [id, name @ ..])
                if name.iter().flat_map(|word| word.to_le_bytes()).take(LIBRARY.len()).eq(LIBRARY.iter().copied()) =>
            {
                self.library = Some(*id)
            }
            (OP_TYPE_INT, &[id, 32, _]) => _ = self.ints.insert(id),
            (OP_TYPE_INT, &[id, 64, _]) => _ = self.longs.insert(id),
            (OP_TYPE_VECTOR, &[id, element, _]) if self.ints.contains(&element) => _ = self.ints.insert(id),
            (OP_TYPE_VECTOR, &[id, element, _]) if self.longs.contains(&element) => _ = self.longs.insert(id),
            (OP_CONSTANT | OP_CONSTANT_COMPOSITE, &[_, id, ..]) => _ = self.constants.insert(id),
            _ => {}
        }
    }

    /// Whether these are the operands of a 32-bit division that the compiler cannot turn into a product.
    fn is_emulated_division(&self, words: &[u32]) -> bool {
        matches!(words, [kind, _, _, divisor] if self.ints.contains(kind) && !self.constants.contains(divisor))
    }
}

struct Writer {
    code: Vec<u8>,
    next_id: u32,
}

impl Writer {
    fn append(&mut self, opcode: u16, operands: &[u32]) {
        let first = (operands.len() as u32 + 1) << 16 | u32::from(opcode);
        self.code.extend([first].iter().chain(operands).flat_map(|word| word.to_le_bytes()));
    }

    /// Appends an operation whose result has the type `kind`, and returns its id.
    fn compute(&mut self, opcode: u16, kind: u32, operands: &[u32]) -> u32 {
        let id = self.next_id;
        self.next_id = id.saturating_add(1);
        self.append(opcode, &[&[kind, id], operands].concat());
        id
    }

    /// Divides the magnitudes, and gives the result its sign.
    fn divide_signed(&mut self, opcode: u16, library: u32, [kind, result, x, y]: [u32; 4]) {
        // 31 in each element, without a declaration. The compiler folds it.
        let zero = self.compute(OP_I_SUB, kind, &[x, x]);
        let ones = self.compute(OP_NOT, kind, &[zero]);
        let one = self.compute(OP_I_SUB, kind, &[zero, ones]);
        let width = (0..u32::BITS.ilog2()).fold(one, |half, _| self.compute(OP_I_ADD, kind, &[half, half]));
        let top = self.compute(OP_I_ADD, kind, &[width, ones]);
        let [x_sign, y_sign] = [x, y].map(|value| self.compute(OP_SHIFT_RIGHT_ARITHMETIC, kind, &[value, top]));
        // If it is spelt out, IGC takes the magnitude of a vector's first element only.
        let [x, y] = [x, y].map(|value| self.compute(OP_EXT_INST, kind, &[library, S_ABS, value]));
        let (unsigned, sign) = match opcode {
            OP_S_DIV => (OP_U_DIV, self.compute(OP_XOR, kind, &[x_sign, y_sign])),
            _ => (OP_U_MOD, x_sign),
        };
        let magnitude = self.compute(unsigned, kind, &[x, y]);
        let flipped = self.compute(OP_XOR, kind, &[magnitude, sign]);
        self.append(OP_I_SUB, &[kind, result, flipped, sign]);
    }
}

impl Spirv {
    /// Whether it has an unsigned division that IGC emulates from Xe-HPG on.
    pub(crate) fn divides_unsigned(&self) -> bool {
        let mut found = false;
        self.walk(|declared, opcode, words| {
            found |= matches!(opcode, OP_U_DIV | OP_U_MOD) && declared.is_emulated_division(words)
        });
        found
    }

    /// The same program for the IGC of this `major` version.
    ///
    /// - For `long`, IGC 1's `add_sat` is wrong for two least values, and IGC 2's `sub_sat` for 0 and the least. Each is
    ///   the other's `~f(~x, y)`.
    /// - Where it emulates division, IGC takes a signed and an unsigned one of the same values for the same. A program
    ///   that has both kinds there must get `only_unsigned` ones.
    pub(crate) fn repaired(&self, major: u32, only_unsigned: bool) -> Self {
        let Some(header) = self.code.get(..HEADER_SIZE) else { return self.clone() };
        let (wrong, right) = if major == 1 { (S_ADD_SAT, S_SUB_SAT) } else { (S_SUB_SAT, S_ADD_SAT) };
        let next_id = u32::from_le_bytes(header[ID_BOUND].try_into().expect("the bound is a word"));
        let mut out = Writer { code: header.to_vec(), next_id };
        self.walk(|declared, opcode, words| match (opcode, words) {
            (OP_EXT_INST, &[kind, result, set, function, x, y])
                if function == wrong && declared.library == Some(set) && declared.longs.contains(&kind) =>
            {
                let not_x = out.compute(OP_NOT, kind, &[x]);
                let not_result = out.compute(OP_EXT_INST, kind, &[set, right, not_x, y]);
                out.append(OP_NOT, &[kind, result, not_result]);
            }
            (OP_S_DIV | OP_S_REM, &[kind, result, x, y])
                if only_unsigned
                    && declared.is_emulated_division(words)
                    && let Some(library) = declared.library =>
            {
                out.divide_signed(opcode, library, [kind, result, x, y]);
            }
            _ => out.append(opcode, words),
        });
        out.code[ID_BOUND].copy_from_slice(&out.next_id.to_le_bytes());
        Self { code: out.code.into(), constants: self.constants.clone() }
    }

    fn walk(&self, mut visit: impl FnMut(&Declared, u16, &[u32])) {
        let (mut declared, mut words) = (Declared::default(), Vec::new());
        for Instruction { opcode, operands } in self.instructions() {
            words.clear();
            words.extend(operands.iter().copied().map(u32::from_le_bytes));
            declared.note(opcode, &words);
            visit(&declared, opcode, &words);
        }
    }
}
