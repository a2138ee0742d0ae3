//! A small kernel that stands in for those that a part of a module lacks.
//!
//! IGC chooses its passes for a whole module: a loop or a private array in any kernel adds some, and an atomic operation
//! removes some; see `OptimizeIR`. So a kernel's code would depend on the others in its group, and alone it takes up to
//! 4% more instructions. With the stand-in, every group of a program gets the same passes.

use ::spirv::{ExecutionModel, MemoryAccess, Op, Scope, StorageClass};

use super::graph::{Addition, Graph};

/// An application's kernel cannot have a name with a dot.
const NAME: &[u8; 16] = b"niobe.stand_in\0\0";
const ARRAY_LENGTH: u32 = 4;

/// What a module has, in any of its kernels, that decides IGC's passes.
#[derive(Clone, Copy)]
pub(super) struct Features {
    pub has_atomics: bool,
    /// An array, struct or vector in private memory.
    pub has_private_aggregates: bool,
}

/// A kernel for a part of `graph`, with a loop and the `features` of the whole.
pub(super) fn stand_in(graph: &Graph, features: Features) -> Addition {
    let mut addition = Addition {
        bound: graph.bound() as u32,
        ..Addition::default()
    };
    let [void, bool, int] =
        [(Op::TypeVoid, &[][..]), (Op::TypeBool, &[]), (Op::TypeInt, &[32, 0])].map(|(op, operands)| {
            // A scalar type may be declared only once.
            let mut declarations = graph
                .instructions()
                .filter(|other| other.op == op && other.operands[1..] == *operands);
            if let Some(id) = declarations.find_map(|declaration| declaration.result()) {
                addition.uses.push(id);
                return id;
            }
            let [id] = addition.new_ids();
            write(&mut addition.declarations, op, &[&[id], operands].concat());
            id
        });
    let [
        zero,
        device,
        length,
        array_type,
        array_pointer,
        private_pointer,
        global_pointer,
        signature,
    ] = addition.new_ids();
    let [kernel, out, start, array, test, index, element, counted, is_zero, end] = addition.new_ids();
    let (private, volatile) = (StorageClass::Function as u32, MemoryAccess::VOLATILE.bits());

    let name = NAME.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    let entry_point = Vec::from_iter([ExecutionModel::Kernel as u32, kernel].into_iter().chain(name));
    write(&mut addition.entry_points, Op::EntryPoint, &entry_point);

    let mut declare = |op, operands: &[u32]| write(&mut addition.declarations, op, operands);
    declare(Op::Constant, &[int, zero, 0]);
    declare(Op::Constant, &[int, device, Scope::Device as u32]);
    declare(Op::Constant, &[int, length, ARRAY_LENGTH]);
    declare(Op::TypeArray, &[array_type, int, length]);
    declare(Op::TypePointer, &[array_pointer, private, array_type]);
    declare(Op::TypePointer, &[private_pointer, private, int]);
    declare(
        Op::TypePointer,
        &[global_pointer, StorageClass::CrossWorkgroup as u32, int],
    );
    declare(Op::TypeFunction, &[signature, void, global_pointer]);

    let mut add = |op, operands: &[u32]| write(&mut addition.functions, op, operands);
    add(Op::Function, &[void, kernel, 0, signature]);
    add(Op::FunctionParameter, &[global_pointer, out]);
    add(Op::Label, &[start]);
    if features.has_private_aggregates {
        add(Op::Variable, &[array_pointer, array, private]);
    }
    add(Op::Branch, &[test]);
    add(Op::Label, &[test]);
    add(Op::Load, &[int, index, out, volatile]);
    if features.has_private_aggregates {
        add(
            Op::InBoundsPtrAccessChain,
            &[private_pointer, element, array, zero, index],
        );
        add(Op::Store, &[element, index, volatile]);
    }
    if features.has_atomics {
        add(Op::AtomicIIncrement, &[int, counted, out, device, zero]);
    }
    add(Op::IEqual, &[bool, is_zero, index, zero]);
    add(Op::BranchConditional, &[is_zero, end, test]);
    add(Op::Label, &[end]);
    add(Op::Return, &[]);
    add(Op::FunctionEnd, &[]);
    addition
}

fn write(words: &mut Vec<u32>, op: Op, operands: &[u32]) {
    words.push((operands.len() as u32 + 1) << 16 | op as u32);
    words.extend_from_slice(operands);
}
