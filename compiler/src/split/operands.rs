//! Which words of a SPIR-V instruction are ids, for the instructions that OpenCL kernels use.
//!
//! A kernel's cache key renumbers ids, so a literal that passed for one could give two kernels the same key. An
//! instruction that is not listed here is therefore never guessed at: its module is not split.

use ::spirv::{MemoryAccess, Op, OpenclStd100Op};

/// What a word after the opcode is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    /// The id of the result's type.
    Type,
    /// The id that the instruction defines.
    Result,
    Id,
    Literal,
}

use Operand::{Id, Literal, Result, Type};

/// Appends to `kinds` what each of the `words` after `op` is. `size_of_value` gives the bytes of an earlier result.
pub(super) fn classify(
    op: Op,
    words: &[u32],
    size_of_value: impl Fn(u32) -> Option<u64>,
    kinds: &mut Vec<Operand>,
) -> Option<()> {
    let end = kinds.len() + words.len();
    let mut add = |pattern: &[Operand], count: usize| {
        let last = pattern.last().into_iter().cycle();
        kinds.extend(pattern.iter().chain(last).take(count));
    };
    match op {
        Op::EntryPoint => {
            let name_size = 1 + words.get(2..)?.iter().position(|word| word >> 24 == 0)?;
            add(&[Literal, Id, Literal], 2 + name_size);
            add(&[Id], words.len() - 2 - name_size);
        }
        Op::Switch => {
            let case_size = size_of_value(*words.first()?)?.div_ceil(4) as usize;
            add(&[Id], 2);
            for _ in words.get(2..)?.chunks(case_size.checked_add(1)?) {
                add(&[Literal], case_size.min(words.len()));
                add(&[Id], 1);
            }
        }
        Op::ExtInst => {
            let literals = usize::from(ends_in_literal(OpenclStd100Op::from_u32(*words.get(3)?)?));
            add(&[Type, Result, Id, Literal, Id], words.len() - literals);
            add(&[Literal], literals);
        }
        Op::SpecConstantOp => {
            add(&[Type, Result, Literal], 3);
            let inner = pattern(Op::from_u32(*words.get(2)?)?)?.strip_prefix(&[Type, Result])?;
            add(inner, words.len() - 3);
        }
        Op::Load | Op::Store | Op::CopyMemory | Op::CopyMemorySized => {
            let ids: &[Operand] = match op {
                Op::Load => &[Type, Result, Id],
                Op::CopyMemorySized => &[Id; 3],
                _ => &[Id; 2],
            };
            has_only_literal_memory_operands(words.get(ids.len()..)?).then_some(())?;
            add(ids, ids.len());
            add(&[Literal], words.len() - ids.len());
        }
        // With more, it names a file.
        Op::Source if words.len() == 2 => add(&[Literal], 2),
        _ => add(pattern(op)?, words.len()),
    }
    (kinds.len() == end).then_some(())
}

/// The operands of `op`, of which the last may repeat.
fn pattern(op: Op) -> Option<&'static [Operand]> {
    let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(op as u32));
    Some(match op {
        Op::Nop
        | Op::Capability
        | Op::Extension
        | Op::SourceExtension
        | Op::MemoryModel
        | Op::ModuleProcessed
        | Op::FunctionEnd
        | Op::Return
        | Op::Unreachable
        | Op::LoopControlINTEL => &[Literal],
        Op::Name
        | Op::MemberName
        | Op::Decorate
        | Op::MemberDecorate
        | Op::ExecutionMode
        | Op::TypeForwardPointer
        | Op::SelectionMerge
        | Op::LifetimeStart
        | Op::LifetimeStop => &[Id, Literal],
        Op::String
        | Op::ExtInstImport
        | Op::Label
        | Op::TypeVoid
        | Op::TypeBool
        | Op::TypeInt
        | Op::TypeFloat
        | Op::TypeSampler
        | Op::TypeOpaque
        | Op::TypeEvent => &[Result, Literal],
        Op::TypeVector | Op::TypeImage => &[Result, Id, Literal],
        Op::TypeSampledImage | Op::TypeArray | Op::TypeStruct | Op::TypeFunction => &[Result, Id],
        Op::TypePointer => &[Result, Literal, Id],
        Op::Constant | Op::ConstantSampler | Op::SpecConstant => &[Type, Result, Literal],
        Op::Function | Op::Variable => &[Type, Result, Literal, Id],
        Op::CompositeExtract | Op::GenericCastToPtrExplicit => &[Type, Result, Id, Literal],
        Op::CompositeInsert | Op::VectorShuffle => &[Type, Result, Id, Id, Literal],
        Op::ImageSampleExplicitLod | Op::ImageRead => &[Type, Result, Id, Id, Literal, Id],
        Op::ImageWrite => &[Id, Id, Id, Literal, Id],
        Op::LoopMerge => &[Id, Id, Literal],
        Op::BranchConditional => &[Id, Id, Id, Literal],
        Op::Branch
        | Op::ReturnValue
        | Op::ControlBarrier
        | Op::MemoryBarrier
        | Op::AtomicStore
        | Op::AtomicFlagClear
        | Op::GroupWaitEvents
        | Op::SubgroupBlockWriteINTEL
        | Op::SubgroupImageBlockWriteINTEL
        | Op::SubgroupImageMediaBlockWriteINTEL
        | Op::AssumeTrueKHR => &[Id],
        _ if op == Op::GroupNonUniformBallotBitCount
            || within(Op::GroupIAdd, Op::GroupSMax)
            || within(Op::GroupNonUniformIAdd, Op::GroupNonUniformLogicalXor) =>
        {
            &[Type, Result, Id, Literal, Id]
        }
        Op::Undef
        | Op::ConstantTrue
        | Op::ConstantFalse
        | Op::ConstantComposite
        | Op::ConstantNull
        | Op::SpecConstantTrue
        | Op::SpecConstantFalse
        | Op::SpecConstantComposite
        | Op::FunctionParameter
        | Op::FunctionCall
        | Op::GenericPtrMemSemantics
        | Op::InBoundsPtrAccessChain
        | Op::VectorExtractDynamic
        | Op::VectorInsertDynamic
        | Op::CompositeConstruct
        | Op::CopyObject
        | Op::SampledImage
        | Op::Phi
        | Op::AtomicFlagTestAndSet
        | Op::GroupAsyncCopy
        | Op::SubgroupImageMediaBlockReadINTEL
        | Op::ExpectKHR => &[Type, Result, Id],
        _ if within(Op::AccessChain, Op::PtrAccessChain)
            || within(Op::Image, Op::ImageQuerySamples)
            || within(Op::ConvertFToU, Op::BitCount)
            || within(Op::AtomicLoad, Op::AtomicXor)
            || within(Op::GroupAll, Op::GroupBroadcast)
            || within(Op::GroupNonUniformElect, Op::GroupNonUniformShuffleDown)
            || within(Op::PtrEqual, Op::PtrDiff)
            || within(Op::SubgroupShuffleINTEL, Op::SubgroupImageBlockReadINTEL) =>
        {
            &[Type, Result, Id]
        }
        _ => return None,
    })
}

/// Whether the last operand of this instruction of `OpenCL.std` is a vector's size or a rounding mode.
fn ends_in_literal(instruction: OpenclStd100Op) -> bool {
    use OpenclStd100Op::*;
    matches!(
        instruction,
        vloadn | vload_halfn | vloada_halfn | vstore_half_r | vstore_halfn_r | vstorea_halfn_r
    )
}

fn has_only_literal_memory_operands(mut words: &[u32]) -> bool {
    let without_ids = MemoryAccess::VOLATILE | MemoryAccess::ALIGNED | MemoryAccess::NONTEMPORAL;
    while let [mask, rest @ ..] = words {
        let alignments = usize::from(mask & MemoryAccess::ALIGNED.bits() != 0);
        match rest.get(alignments..) {
            Some(rest) if mask & !without_ids.bits() == 0 => words = rest,
            _ => return false,
        }
    }
    true
}
