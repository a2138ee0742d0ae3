//! Keeps programs away from IGC 1's 64-bit signed `add_sat`, which takes the sum of two least values for an overflow
//! upwards. Its `sub_sat` is right, and `add_sat(x, y)` is `~sub_sat(~x, y)`.

use std::collections::HashSet;

use super::{HEADER_SIZE, Instruction, OP_TYPE_INT, Spirv, WORD};

const OP_EXT_INST_IMPORT: u16 = 11;
const OP_EXT_INST: u16 = 12;
const OP_TYPE_VECTOR: u16 = 23;
const OP_NOT: u16 = 200;

const LIBRARY: &[u8] = b"OpenCL.std\0";
const S_ADD_SAT: u32 = 143;
const S_SUB_SAT: u32 = 162;
/// The word of the header that is above every id.
const ID_BOUND: std::ops::Range<usize> = 3 * WORD..4 * WORD;

impl Spirv {
    /// The same program without that function.
    pub(crate) fn without_long_add_sat(&self) -> Self {
        let Some(header) = self.code.get(..HEADER_SIZE) else { return self.clone() };
        let (mut code, mut library, mut longs) = (header.to_vec(), None, HashSet::new());
        let mut bound = u32::from_le_bytes(header[ID_BOUND].try_into().expect("the bound is a word"));
        for Instruction { opcode, operands } in self.instructions() {
            let words: Vec<_> = operands.iter().copied().map(u32::from_le_bytes).collect();
            match (opcode, &words[..]) {
                (OP_EXT_INST_IMPORT, &[id, ..]) if operands[1..].as_flattened().starts_with(LIBRARY) => {
                    library = Some(id)
                }
                (OP_TYPE_INT, &[id, 64, _]) => _ = longs.insert(id),
                (OP_TYPE_VECTOR, &[id, element, _]) if longs.contains(&element) => _ = longs.insert(id),
                (OP_EXT_INST, &[kind, sum, set, S_ADD_SAT, x, y]) if library == Some(set) && longs.contains(&kind) => {
                    let [not_x, not_sum, next] = [0, 1, 2].map(|step| bound.saturating_add(step));
                    bound = next;
                    append(&mut code, OP_NOT, &[kind, not_x, x]);
                    append(&mut code, OP_EXT_INST, &[kind, not_sum, set, S_SUB_SAT, not_x, y]);
                    append(&mut code, OP_NOT, &[kind, sum, not_sum]);
                    continue;
                }
                _ => {}
            }
            append(&mut code, opcode, &words);
        }
        code[ID_BOUND].copy_from_slice(&bound.to_le_bytes());
        Self { code: code.into(), constants: self.constants.clone() }
    }
}

fn append(code: &mut Vec<u8>, opcode: u16, operands: &[u32]) {
    let first = (operands.len() as u32 + 1) << 16 | u32::from(opcode);
    code.extend([first].iter().chain(operands).flat_map(|word| word.to_le_bytes()));
}
