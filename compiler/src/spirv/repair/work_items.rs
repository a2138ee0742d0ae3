//! OpenCL C gives the work-item functions a value for any dimension, but IGC 1's front end indexes a vector of three.

use super::writer::{DECORATION_BUILT_IN, Value, Writer};
use crate::spirv::op;

const DIMENSIONS: u32 = 3;

/// What a built-in variable is in a dimension that does not exist.
fn beyond(built_in: u32) -> Option<u64> {
    match built_in {
        // NumWorkgroups, WorkgroupSize, GlobalSize and EnqueuedWorkgroupSize.
        24 | 25 | 31 | 32 => Some(1),
        // WorkgroupId, LocalInvocationId, GlobalInvocationId and GlobalOffset.
        26 | 27 | 28 | 33 => Some(0),
        _ => None,
    }
}

pub fn bound_dimension(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::VECTOR_EXTRACT_DYNAMIC | op::COMPOSITE_EXTRACT, &[kind, result, vector, index]) = (opcode, words) else {
        return None;
    };
    if opcode == op::COMPOSITE_EXTRACT && index < DIMENSIONS {
        return None;
    }
    let declared = out.declared;
    let (op::LOAD, &[variable, ..]) = declared.definition(vector)? else {
        return None;
    };
    let beyond = declared.decorations(variable, DECORATION_BUILT_IN).find_map(beyond)?;
    let number = *declared.numbers.get(&kind)?;
    if opcode == op::COMPOSITE_EXTRACT {
        let value = out.constant(number, beyond);
        out.binary(op::OR, value, value);
    } else {
        let index = Value {
            id: index,
            number: declared.number_of(index)?,
        };
        let exists = out.compare(op::U_LESS_THAN, index, u64::from(DIMENSIONS));
        let index = out.select(exists, index, 0);
        let value = out.compute(opcode, number, &[vector, index.id]);
        out.select(exists, value, beyond);
    }
    out.replace(result)
}
