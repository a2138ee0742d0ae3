//! IGC 2 interleaves a private array of vectors between the lanes, element by element, and then fills or copies it in
//! pieces of 32 bytes as if it had not.

use super::declared::Declared;
use super::writer::{ACCESS_ALIGNED, STORAGE_FUNCTION, Writer};
use crate::spirv::op;

/// IGC copies more bytes than this in a loop, and then leaves the array as it is.
const LARGEST_COPY: u64 = 383;

/// Copies to or from such an array by its elements.
pub fn copy_by_elements(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::COPY_MEMORY_SIZED, &[to, from, size, ref access @ ..]) = (opcode, words) else {
        return None;
    };
    let declared = out.declared;
    let element = [to, from]
        .into_iter()
        .find_map(|pointer| private_vectors(declared, pointer))?;
    let (bytes, stride) = (declared.constant(size)?, declared.layouts.get(&element)?.size() as u64);
    let (index_type, count) = (declared.number_of(size)?, bytes.checked_div(stride)?);
    let [Some([to_storage, _]), Some([from_storage, _])] = [to, from].map(|id| declared.pointer(declared.kind_of(id)?))
    else {
        return None;
    };
    if bytes > LARGEST_COPY || bytes % stride != 0 {
        return None;
    }
    let alignment = match *access {
        [ACCESS_ALIGNED, alignment, ..] => alignment.min(stride as u32),
        _ => 1,
    };
    let sides = [(to, to_storage), (from, from_storage)].map(|(pointer, storage)| {
        let kind = out.type_declaration(op::TYPE_POINTER, &[storage, element]);
        (kind, out.operation(op::BITCAST, kind, &[pointer]))
    });
    for index in 0..count {
        let index = out.constant(index_type, index).id;
        let [to, from] =
            sides.map(|(kind, start)| out.operation(op::IN_BOUNDS_PTR_ACCESS_CHAIN, kind, &[start, index]));
        let value = out.operation(op::LOAD, element, &[from, ACCESS_ALIGNED, alignment]);
        out.keep(op::STORE, &[to, value, ACCESS_ALIGNED, alignment]);
    }
    Some(())
}

/// The type of the vectors, if `pointer` was cast from one to private memory that holds nothing but an array of them.
fn private_vectors(declared: &Declared<'_>, pointer: u32) -> Option<u32> {
    /// More than any real type or chain of casts has. A malformed module may have a cycle.
    const DEPTH: usize = 8;
    let uncast = |&pointer: &u32| match declared.definition(pointer)? {
        (op::BITCAST | op::PTR_CAST_TO_GENERIC, &[original]) => Some(original),
        _ => None,
    };
    let original = std::iter::successors(Some(pointer), uncast).take(DEPTH).last()?;
    let [STORAGE_FUNCTION, target] = declared.pointer(declared.kind_of(original)?)? else {
        return None;
    };
    let inner = |&kind: &u32| match declared.type_declaration(kind)? {
        (op::TYPE_ARRAY, &[element, _]) | (op::TYPE_STRUCT, &[element]) => Some(element),
        _ => None,
    };
    let element = std::iter::successors(inner(&target), inner).take(DEPTH).last()?;
    declared
        .numbers
        .get(&element)
        .filter(|number| number.lanes > 1)
        .map(|_| element)
}
