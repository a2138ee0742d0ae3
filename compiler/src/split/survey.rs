//! What can be told of a module and its kernels before code is generated.

use ::spirv::{ExecutionMode, FunctionControl, Op, OpenclStd100Op, StorageClass};

use super::graph::{Graph, Instruction, Needed};
use super::stand_in::Features;

// A kernel within these limits is far from those of any GPU. Beyond one, only IGC can tell whether it fits.
const SAFE_LOCAL_MEMORY: u64 = 32 << 10;
const SAFE_PRIVATE_MEMORY: u64 = 16 << 10;
const SAFE_ARGUMENTS_SIZE: u64 = 1 << 10;
const SAFE_WORK_GROUP_SIZE: u64 = 256;
/// What an argument is taken to need at least, with its offset or its image's properties.
const LEAST_ARGUMENT_SIZE: u64 = 16;

/// The weight of a kernel with no instructions; see [`Survey::weight`].
const KERNEL_WEIGHT: u64 = 100;

pub(super) struct Survey<'a> {
    graph: &'a Graph,
    /// An upper bound on the bytes of each type.
    sizes: Vec<u64>,
    /// For each type, whether it is or holds a pointer to constant memory.
    holds_constant_pointer: Vec<bool>,
}

impl<'a> Survey<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut survey = Self {
            graph,
            sizes: vec![0; graph.bound()],
            holds_constant_pointer: vec![false; graph.bound()],
        };
        for Instruction { op, operands, .. } in graph.instructions() {
            let size_of = |&id: &u32| survey.sizes[id as usize];
            let holds = |&id: &u32| survey.holds_constant_pointer[id as usize];
            let (size, holds_constant_pointer) = match (op, operands) {
                (Op::TypeBool, [_]) => (1, false),
                (Op::TypeInt | Op::TypeFloat, &[_, bits, ..]) => (u64::from(bits).div_ceil(8), false),
                (Op::TypePointer, &[_, class, _]) => (8, class == StorageClass::UniformConstant as u32),
                (Op::TypeVector, [_, lane, count]) => (
                    size_of(lane).saturating_mul(u64::from(*count).next_power_of_two()),
                    false,
                ),
                (Op::TypeArray, [_, element, length]) => {
                    let length = survey.constant(*length).unwrap_or(u64::MAX);
                    (size_of(element).saturating_mul(length), holds(element))
                }
                // Padding less than doubles a struct.
                (Op::TypeStruct, [_, members @ ..]) => (
                    total(members.iter().map(size_of)).saturating_mul(2),
                    members.iter().any(holds),
                ),
                _ => continue,
            };
            survey.sizes[operands[0] as usize] = size;
            survey.holds_constant_pointer[operands[0] as usize] = holds_constant_pointer;
        }
        survey
    }

    /// Whether kernels could tell that each has its own copy of the program's data: if there are variables in the
    /// global address space, or if the address of a constant can pass from one kernel to another.
    pub fn kernels_share_data(&self) -> bool {
        let is_constant_pointer = |value| {
            let of_value = self.graph.type_of(value).and_then(Instruction::result);
            of_value.is_some_and(|id| self.holds_constant_pointer[id as usize])
        };
        self.graph
            .instructions()
            .any(|instruction| match (instruction.op, instruction.operands) {
                (Op::Variable, &[_, _, class, ..]) => class == StorageClass::CrossWorkgroup as u32,
                (Op::TypePointer, &[_, class, pointee]) => {
                    matches!(
                        StorageClass::from_u32(class),
                        Some(StorageClass::CrossWorkgroup | StorageClass::Generic)
                    ) && self.holds_constant_pointer[pointee as usize]
                }
                (Op::ConvertPtrToU, &[_, _, pointer]) => is_constant_pointer(pointer),
                (Op::SpecConstantOp, &[_, _, inner, pointer]) => {
                    inner == Op::ConvertPtrToU as u32 && is_constant_pointer(pointer)
                }
                _ => false,
            })
    }

    /// Whether a function is `noinline`. IGC then optimises all kernels in another way, which no stand-in brings about
    /// cheaply.
    pub fn forbids_inlining(&self) -> bool {
        self.graph.instructions().any(|instruction| {
            matches!((instruction.op, instruction.operands),
                (Op::Function, &[_, _, control, _]) if control & FunctionControl::DONT_INLINE.bits() != 0)
        })
    }

    pub fn features(&self) -> Features {
        let atomics = Op::AtomicLoad as u32..=Op::AtomicXor as u32;
        let needed = self
            .graph
            .needed_by(self.graph.entry_points.iter().map(|&(_, function)| function));
        let instructions = || needed.ids.iter().flat_map(|&id| self.graph.owned_by(id));
        let is_private_aggregate = |instruction: Instruction<'_>| match (instruction.op, instruction.operands) {
            (Op::Variable, &[pointer, ..]) => self
                .pointee(pointer, StorageClass::Function)
                .and_then(|pointee| self.graph.definition(pointee))
                .is_some_and(|pointee| matches!(pointee.op, Op::TypeArray | Op::TypeStruct | Op::TypeVector)),
            _ => false,
        };
        Features {
            has_atomics: instructions().any(|instruction| atomics.contains(&(instruction.op as u32))),
            has_private_aggregates: instructions().any(is_private_aggregate),
        }
    }

    /// Whether the kernel `function` has something for which IGC or the driver may refuse it: an undefined symbol,
    /// much memory, a required size, a choice between images, a block message, or doubles on a GPU without them.
    pub fn may_be_refused(&self, function: u32, needed: &Needed, has_doubles: bool) -> bool {
        let instructions = || needed.ids.iter().flat_map(|&id| self.graph.owned_by(id));
        let memory_in = |class: StorageClass| {
            total(
                instructions().filter_map(|instruction| match (instruction.op, instruction.operands) {
                    (Op::Variable, &[pointer, _, of_variable, ..]) if of_variable == class as u32 => {
                        self.pointee_size(pointer, class)
                    }
                    _ => None,
                }),
            )
        };
        let parameters = self
            .graph
            .owned_by(function)
            .filter(|instruction| instruction.op == Op::FunctionParameter);
        let arguments_size = total(parameters.filter_map(|parameter| parameter.operands.first()).map(
            |&of_parameter| {
                let by_value = self.pointee_size(of_parameter, StorageClass::Function);
                by_value
                    .unwrap_or(self.sizes[of_parameter as usize])
                    .max(LEAST_ARGUMENT_SIZE)
            },
        ));
        let is_doubtful = |instruction: Instruction<'_>| match (instruction.op, instruction.operands) {
            // A function without a body and a constant without a value are imported.
            (Op::Function, &[_, id, ..]) => self.graph.owned_by(id).all(|owned| owned.op != Op::Label),
            (Op::Variable, &[_, _, class]) => class == StorageClass::UniformConstant as u32,
            // IGC must be able to tell which image or sampler is meant, and which block of memory.
            (Op::Select | Op::Phi, &[of_result, ..]) => {
                let declaration = self.graph.definition(of_result);
                declaration.is_some_and(|declaration| matches!(declaration.op, Op::TypeImage | Op::TypeSampler))
            }
            (
                Op::SubgroupBlockReadINTEL
                | Op::SubgroupBlockWriteINTEL
                | Op::SubgroupImageMediaBlockReadINTEL
                | Op::SubgroupImageMediaBlockWriteINTEL,
                _,
            ) => true,
            (Op::TypeFloat, &[_, bits, ..]) => bits == 64 && !has_doubles,
            (Op::ExecutionMode, &[_, mode, x, y, z]) if mode == ExecutionMode::LocalSize as u32 => {
                (u64::from(x) * u64::from(y)).saturating_mul(z.into()) > SAFE_WORK_GROUP_SIZE
            }
            (Op::ExecutionMode, &[_, mode, ..]) => mode == ExecutionMode::SubgroupSize as u32,
            _ => false,
        };
        instructions().any(is_doubtful)
            || memory_in(StorageClass::Workgroup) > SAFE_LOCAL_MEMORY
            || memory_in(StorageClass::Function) > SAFE_PRIVATE_MEMORY
            || arguments_size > SAFE_ARGUMENTS_SIZE
    }

    /// An estimate of the time to generate a kernel, in simple instructions. IGC inlines, so a function counts once for
    /// each call.
    pub fn weight(&self, needed: &Needed) -> u64 {
        let weight_of = |function| self.graph.owned_by(function).map(instruction_weight).sum::<u64>();
        let instructions = needed.ids.iter().flat_map(|&id| self.graph.owned_by(id));
        let functions = instructions.filter_map(|instruction| match (instruction.op, instruction.operands) {
            (Op::EntryPoint, &[_, function, ..]) | (Op::FunctionCall, &[_, _, function, ..]) => Some(function),
            _ => None,
        });
        KERNEL_WEIGHT + functions.map(weight_of).sum::<u64>()
    }

    fn constant(&self, id: u32) -> Option<u64> {
        match self
            .graph
            .definition(id)
            .filter(|definition| definition.op == Op::Constant)?
            .operands
        {
            &[_, _, low] | &[_, _, low, 0] => Some(low.into()),
            _ => None,
        }
    }

    fn pointee_size(&self, pointer: u32, class: StorageClass) -> Option<u64> {
        self.pointee(pointer, class).map(|pointee| self.sizes[pointee as usize])
    }

    /// What the type `pointer` points to, if it is a pointer into `class`.
    fn pointee(&self, pointer: u32, class: StorageClass) -> Option<u32> {
        match self
            .graph
            .definition(pointer)
            .filter(|definition| definition.op == Op::TypePointer)?
            .operands
        {
            &[_, of_pointer, pointee] if of_pointer == class as u32 => Some(pointee),
            _ => None,
        }
    }
}

fn instruction_weight(instruction: Instruction<'_>) -> u64 {
    use OpenclStd100Op::*;
    match (instruction.op, instruction.operands) {
        (Op::ExtInst, &[_, _, _, function, ..]) => match OpenclStd100Op::from_u32(function) {
            // IGC's library has long code for these.
            Some(pow | powr | pown | rootn | sin | cos | tan | sincos | atan2 | fmod | remainder | lgamma | tgamma) => {
                150
            }
            _ => 10,
        },
        (Op::ImageSampleExplicitLod | Op::ImageRead | Op::ImageWrite, _) => 10,
        (Op::Name | Op::Decorate | Op::FunctionParameter, _) => 0,
        _ => 1,
    }
}

fn total(sizes: impl Iterator<Item = u64>) -> u64 {
    sizes.fold(0, u64::saturating_add)
}
