//! SPIR-V modules, as far as the driver reads them: framing, source language and specialization constants.

mod op;
mod repair;

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub(crate) use self::repair::{Hazard, REPAIRS_REVISION, Repairs};
use crate::InvalidBinary;
use crate::error::{invalid, require};

const MAGIC: [u8; 4] = 0x0723_0203_u32.to_le_bytes();
const WORD: usize = 4;
const HEADER_SIZE: usize = 5 * WORD;

const ADDRESSING_PHYSICAL_64: u32 = 2;
/// `Float16Buffer` and `Float16`.
const CAPABILITIES_OF_HALVES: [u32; 2] = [8, 9];
const CAPABILITY_ASM_INTEL: u32 = 5606;
const DECORATION_SPEC_ID: u32 = 1;
const LANGUAGE_OPENCL_C: u32 = 3;
const OPENCL_C_2_0: u32 = 200_000;

/// A SPIR-V module and the values given to its specialization constants.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Spirv {
    pub(crate) code: Bytes,
    pub(crate) constants: BTreeMap<u32, u64>,
}

/// Why a specialization constant cannot be set.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SpecializationError {
    /// The module has no constant with this id.
    #[error("the module has no specialization constant {0}")]
    UnknownId(u32),
    /// The value's size is not the constant's, which is given.
    #[error("the specialization constant takes {0} bytes")]
    WrongSize(usize),
}

struct Instruction<'a> {
    opcode: u16,
    operands: &'a [[u8; WORD]],
}

impl Instruction<'_> {
    fn operand(&self, index: usize) -> Option<u32> {
        self.operands.get(index).copied().map(u32::from_le_bytes)
    }
}

impl Spirv {
    /// Checks that `code` is a whole module for 64-bit OpenCL devices. IGC can hang on one that was cut short.
    pub fn new(code: impl Into<Bytes>) -> Result<Self, InvalidBinary> {
        let module = Self::trusted(code.into());
        require!(Self::is_spirv(&module.code), "this is not SPIR-V");
        let (mut size, mut in_function, mut addressing) = (HEADER_SIZE, false, None);
        for instruction in module.instructions() {
            size += (1 + instruction.operands.len()) * WORD;
            match instruction.opcode {
                op::MEMORY_MODEL => addressing = instruction.operand(0),
                op::FUNCTION | op::FUNCTION_END => in_function = instruction.opcode == op::FUNCTION,
                _ => {}
            }
        }
        require!(size == module.code.len() && !in_function, "the SPIR-V is cut short");
        match addressing {
            Some(ADDRESSING_PHYSICAL_64) => Ok(module),
            _ => Err(invalid!("the SPIR-V does not use the Physical64 addressing model")),
        }
    }

    /// Wraps the front end's output.
    pub(crate) fn trusted(code: Bytes) -> Self {
        Self {
            code,
            constants: BTreeMap::new(),
        }
    }

    pub(crate) fn is_spirv(bytes: &[u8]) -> bool {
        bytes.starts_with(&MAGIC)
    }

    /// The module as it was given.
    pub fn bytes(&self) -> &[u8] {
        &self.code
    }

    /// Gives the specialization constant `id` a value for later builds.
    pub fn specialize(&mut self, id: u32, value: &[u8]) -> Result<(), SpecializationError> {
        let size = self.constant_size(id).ok_or(SpecializationError::UnknownId(id))?;
        if value.len() != size {
            return Err(SpecializationError::WrongSize(size));
        }
        self.constants.insert(
            id,
            value.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        );
        Ok(())
    }

    /// Whether the module was compiled from OpenCL C 1.x, whose work-groups are always uniform.
    pub(crate) fn is_opencl_c_1(&self) -> bool {
        self.instructions()
            .find(|instruction| instruction.opcode == op::SOURCE)
            .is_some_and(|source| {
                source.operand(0) == Some(LANGUAGE_OPENCL_C) && source.operand(1) < Some(OPENCL_C_2_0)
            })
    }

    /// Whether the module has inline assembly, with which oneDNN marks the places where it puts code of its own.
    pub(crate) fn has_inline_assembly(&self) -> bool {
        self.capabilities().any(|capability| capability == CAPABILITY_ASM_INTEL)
    }

    /// Whether the module computes with halves, or loads or stores them.
    fn has_halves(&self) -> bool {
        self.capabilities()
            .any(|capability| CAPABILITIES_OF_HALVES.contains(&capability))
    }

    fn capabilities(&self) -> impl Iterator<Item = u32> {
        let declarations = self
            .instructions()
            .take_while(|instruction| instruction.opcode == op::CAPABILITY);
        declarations.filter_map(|declaration| declaration.operand(0))
    }

    /// Decorations come before types, and types before constants, so one pass finds the size.
    fn constant_size(&self, id: u32) -> Option<usize> {
        let (mut decorated, mut type_sizes) = (None, HashMap::new());
        for instruction in self.instructions() {
            let [first, second, third] = [0, 1, 2].map(|index| instruction.operand(index));
            match instruction.opcode {
                op::DECORATE if (second, third) == (Some(DECORATION_SPEC_ID), Some(id)) => decorated = first,
                op::TYPE_BOOL => _ = type_sizes.insert(first?, 1),
                op::TYPE_INT | op::TYPE_FLOAT => _ = type_sizes.insert(first?, second? as usize / 8),
                op::SPEC_CONSTANT_TRUE..=op::SPEC_CONSTANT if second == decorated => {
                    return type_sizes.get(&first?).copied();
                }
                _ => {}
            }
        }
        None
    }

    /// The instructions, up to the first that is malformed.
    fn instructions(&self) -> impl Iterator<Item = Instruction<'_>> {
        let mut words = self.code.get(HEADER_SIZE..).unwrap_or_default().as_chunks::<WORD>().0;
        std::iter::from_fn(move || {
            let first = u32::from_le_bytes(*words.first()?);
            let (instruction, rest) = words.split_at_checked((first >> 16) as usize)?;
            words = rest;
            Some(Instruction {
                opcode: first as u16,
                operands: instruction.get(1..)?,
            })
        })
    }
}
