//! Without optimisation, IGC keeps private data on a stack whose frames are aligned to only 16 bytes.

use std::alloc::Layout;

use super::by_value::is_by_value;
use super::declared::{Declared, Number, Scalar};
use super::writer::{DECORATION_ALIGNMENT, STORAGE_FUNCTION, Writer};
use crate::spirv::op;

const FRAME_ALIGNMENT: usize = 16;
const ADDRESS: Number = Number::single(Scalar::Int(64));

/// A pointer that is to point into a larger variable.
struct Moved {
    kind: u32,
    id: u32,
    layout: Layout,
    /// The parameter whose target is copied there.
    original: Option<u32>,
}

/// Puts each variable and by-value parameter that needs more at an aligned place in a larger variable.
pub fn align_private_data(out: &mut Writer<'_>) {
    let declared = out.declared;
    let mut moved = Vec::new();
    for &(opcode, words) in &declared.instructions {
        match (opcode, words) {
            (op::VARIABLE, &[kind, id, STORAGE_FUNCTION]) if let Some(layout) = strict_layout(declared, kind, id) => {
                out.keep_decorations(id, |_| false);
                moved.push(Moved {
                    kind,
                    id,
                    layout,
                    original: None,
                });
            }
            (op::FUNCTION_PARAMETER, &[kind, id])
                if let Some(layout) = strict_layout(declared, kind, id).filter(|_| is_by_value(declared, id))
                    && out
                        .function
                        .and_then(|function| declared.functions.get(&function))
                        .is_some_and(|function| !function.only_calls()) =>
            {
                let original = out.rename(id);
                out.keep(opcode, &[kind, original]);
                moved.push(Moved {
                    kind,
                    id,
                    layout,
                    original: Some(original),
                });
            }
            (op::FUNCTION_PARAMETER | op::LABEL | op::VARIABLE | op::LINE, _) => out.keep(opcode, words),
            _ => {
                moved.drain(..).for_each(|moved| place(out, &moved));
                out.keep(opcode, words);
            }
        }
    }
}

/// The layout of what `pointer` points to, if a frame's alignment is too little for it.
fn strict_layout(declared: &Declared<'_>, kind: u32, pointer: u32) -> Option<Layout> {
    let [STORAGE_FUNCTION, target] = declared.pointer(kind)? else {
        return None;
    };
    let alignment = declared.decorations(pointer, DECORATION_ALIGNMENT).next().unwrap_or(1);
    declared
        .layouts
        .get(&target)?
        .align_to(alignment as usize)
        .ok()
        .filter(|layout| layout.align() > FRAME_ALIGNMENT)
}

fn place(
    out: &mut Writer<'_>,
    &Moved {
        kind,
        id,
        layout,
        original,
    }: &Moved,
) {
    let (size, alignment) = (layout.size() as u64, layout.align() as u64);
    let (word, length) = (
        out.kind(ADDRESS),
        out.constant(ADDRESS, (size + alignment).div_ceil(size_of::<u64>() as u64)),
    );
    let array = out.type_declaration(op::TYPE_ARRAY, &[word, length.id]);
    let array_pointer = out.type_declaration(op::TYPE_POINTER, &[STORAGE_FUNCTION, array]);
    let room = out.variable(array_pointer, FRAME_ALIGNMENT as u32);
    let start = out.compute(op::CONVERT_PTR_TO_U, ADDRESS, &[room]);
    let raised = out.binary(op::I_ADD, start, alignment - 1);
    let aligned = out.binary(op::AND, raised, !(alignment - 1));
    out.keep(op::CONVERT_U_TO_PTR, &[kind, id, aligned.id]);
    if let Some(original) = original {
        let size = out.constant(ADDRESS, size);
        out.keep(op::COPY_MEMORY_SIZED, &[id, original, size.id]);
    }
}
