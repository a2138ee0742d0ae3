//! IGC merges loads from constant memory that lie close together. It then rounds each offset down to a whole element.

use super::declared::{Number, Scalar};
use super::writer::{ACCESS_ALIGNED, DECORATION_ALIGNMENT, STORAGE_CONSTANT, Writer};
use crate::spirv::op;

/// The size of the pieces in which IGC copies bytes.
const PIECE: u32 = 4;

/// Aligns the constants that are copied whole, as the initial values of private arrays and structs are.
pub fn align_initial_values(out: &mut Writer<'_>) {
    let declared = out.declared;
    let is_copied = |pointer| {
        declared
            .users(pointer)
            .iter()
            .any(|user| user.0 == op::COPY_MEMORY_SIZED)
    };
    for &(opcode, words) in &declared.instructions {
        if let (op::VARIABLE, &[_, id, STORAGE_CONSTANT, ..]) = (opcode, words)
            && declared
                .decorations(id, DECORATION_ALIGNMENT)
                .any(|alignment| alignment < PIECE)
            && declared
                .users(id)
                .iter()
                .filter_map(|&user| declared.result_of(user))
                .chain([id])
                .any(is_copied)
        {
            out.keep_decorations(id, |decoration| decoration.first() != Some(&DECORATION_ALIGNMENT));
            out.decorate(id, &[DECORATION_ALIGNMENT, PIECE]);
        }
        out.keep(opcode, words);
    }
}

/// Hides the address of a number that is not aligned to its size, as in a packed struct.
pub fn hide_address(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::LOAD, &[kind, result, pointer, ACCESS_ALIGNED, alignment]) = (opcode, words) else {
        return None;
    };
    let declared = out.declared;
    let (Scalar::Int(bits) | Scalar::Float(bits)) = declared.numbers.get(&kind)?.scalar else {
        return None;
    };
    let pointer_type = declared.kind_of(pointer)?;
    if declared.pointer(pointer_type)?[0] != STORAGE_CONSTANT || alignment >= bits / 8 {
        return None;
    }
    let address = out.compute(op::CONVERT_PTR_TO_U, Number::single(Scalar::Int(64)), &[pointer]);
    let address = out.hide(address)?;
    let hidden = out.operation(op::CONVERT_U_TO_PTR, pointer_type, &[address.id]);
    out.keep(opcode, &[kind, result, hidden, ACCESS_ALIGNED, alignment]);
    Some(())
}
