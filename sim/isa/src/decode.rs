//! Turns bytes into an [`Instruction`], as a generation's [`Encoding`] directs.

use crate::encoding::{
    self, Choice, DestinationFields, DestinationStride, Encoding, File, LocationFields, Opcode, Operands, RegionFields,
    SendFields, SourceFields, xe_hpg,
};
use crate::{
    Alu, AluOp, Branch, BranchOp, Descriptor, Destination, Dpas, Factor, Flag, Instruction, Isa, Location, Operation,
    Predicate, Reduction, Region, Register, Send, Source, SourceKind, Target, Type,
};

/// Why bytes are not an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The bytes end too early.
    #[error("a truncated instruction")]
    Truncated,
    /// The opcode is illegal, or only graphics shaders use it.
    #[error("opcode {0:#04x}")]
    Opcode(u8),
    /// The named field has a value that is reserved, or that only graphics shaders use.
    #[error("this instruction's {0}")]
    Field(&'static str),
}

type Result<T> = std::result::Result<T, DecodeError>;

const SYNC_BARRIER: u64 = 0xe;
const ALL_FOUR_DOUBLEWORDS: u64 = 0b1111;
const SWIZZLE_XYZW: u64 = 0b11_10_01_00;
const SWIZZLE_XYXY: u64 = 0b01_00_01_00;
const SWIZZLE_ZWZW: u64 = 0b11_10_11_10;

/// Decodes the instruction at the start of `code`.
pub fn decode(isa: Isa, code: &[u8]) -> Result<Instruction> {
    let encoding = Encoding::of(isa);
    let start = u128::from(u64::from_le_bytes(*code.first_chunk().ok_or(DecodeError::Truncated)?));
    let number = encoding::OPCODE.get(start) as u8;
    let opcode = encoding::shared_opcode(number)
        .or_else(|| (encoding.opcode)(number))
        .ok_or(DecodeError::Opcode(number))?;
    let decoder = if encoding::COMPACTED.is_set(start) {
        Decoder {
            encoding,
            word: expand(encoding, opcode, start)?,
            length: 8,
        }
    } else {
        Decoder {
            encoding,
            word: u128::from_le_bytes(*code.first_chunk().ok_or(DecodeError::Truncated)?),
            length: 16,
        }
    };
    decoder.instruction(opcode)
}

/// The full form of a compacted instruction.
fn expand(encoding: &Encoding, opcode: Opcode, compacted: u128) -> Result<u128> {
    let ternary =
        matches!(opcode, Opcode::Alu(op) if op.arity() == 3) || matches!(opcode, Opcode::Bfn | Opcode::Dpas { .. });
    let expansions = if ternary {
        encoding.ternary_compaction
    } else {
        encoding.basic_compaction
    };
    if expansions.is_empty() {
        return Err(DecodeError::Field("compaction"));
    }
    let word = expansions.iter().fold(0, |word, expansion| {
        let value = expansion.from.get(compacted);
        expansion
            .to
            .put(word, expansion.table.map_or(value, |table| table[value as usize]))
    });
    let immediate = encoding
        .basic
        .sources
        .iter()
        .find(|source| source.location.file.get(word) == Some(File::Immediate));
    Ok(match immediate.and_then(|source| source.immediate_type.get(word)) {
        Some(ty) if !ternary => encoding::IMMEDIATE_32.put(word, (encoding.compacted_immediate)(compacted, ty)),
        _ => word,
    })
}

/// An instruction in its full form.
struct Decoder {
    encoding: &'static Encoding,
    word: u128,
    length: u8,
}

impl Decoder {
    fn choose<T: Copy>(&self, choice: Choice<T>, name: &'static str) -> Result<T> {
        choice.get(self.word).ok_or(DecodeError::Field(name))
    }

    fn instruction(&self, opcode: Opcode) -> Result<Instruction> {
        let control = &self.encoding.control;
        let mut lanes = self.choose(control.lanes, "execution size")?;
        let operation = match opcode {
            Opcode::Alu(op) => Operation::Alu(self.alu(op, &mut lanes)?),
            Opcode::Math => {
                let function = self.choose(control.function.selects(encoding::MATH_FUNCTIONS), "math function")?;
                Operation::Alu(self.alu(AluOp::Math(function), &mut lanes)?)
            }
            Opcode::Bfn => Operation::Alu(self.alu(AluOp::Bfn(xe_hpg::BFN_TABLE.get(self.word) as u8), &mut lanes)?),
            Opcode::Dpas { shared } => Operation::Dpas(self.dpas(shared)?),
            Opcode::Branch(op) => Operation::Branch(self.branch(op)?),
            Opcode::Send(fields) => Operation::Send(self.send(fields)?),
            Opcode::Sync if control.function.get(self.word) == SYNC_BARRIER => Operation::WaitForBarrier,
            Opcode::Wait => Operation::WaitForBarrier,
            Opcode::Sync | Opcode::Nop => Operation::Nop,
        };
        Ok(Instruction {
            length: self.length,
            lanes,
            first_channel: control.first_channel.get(self.word) as u8,
            no_mask: control.no_mask.is_set(self.word),
            flag: Flag(control.flag.get(self.word) as u8),
            predicate: if matches!(opcode, Opcode::Dpas { .. }) {
                None
            } else {
                self.predicate()?
            },
            operation,
        })
    }

    fn predicate(&self) -> Result<Option<Predicate>> {
        let control = &self.encoding.control;
        let reduction = match control.predicate.get(self.word) {
            0 => return Ok(None),
            1 => Reduction::None,
            _ if control.align16.is_set(self.word) => return Err(DecodeError::Field("predicate")),
            2 => Reduction::EitherFlag,
            3 => Reduction::BothFlags,
            // Pairs of "any" and "all", for groups of 2 to 32 lanes.
            code @ 4..=13 => {
                let group = 1 << (code / 2 - 1);
                if code % 2 == 0 {
                    Reduction::Any(group)
                } else {
                    Reduction::All(group)
                }
            }
            _ => return Err(DecodeError::Field("predicate")),
        };
        Ok(Some(Predicate {
            reduction,
            inverted: control.predicate_inverted.is_set(self.word),
        }))
    }

    fn alu(&self, op: AluOp, lanes: &mut u8) -> Result<Alu> {
        let control = &self.encoding.control;
        let operands = if op.arity() == 3 {
            &self.encoding.ternary
        } else {
            &self.encoding.basic
        };
        let swizzled = matches!(operands.destination.stride, DestinationStride::WriteMask(_));
        if !op.is_macro() && control.align16.is_set(self.word) != swizzled {
            return Err(DecodeError::Field("access mode"));
        }
        let fields = &operands.sources[..op.arity()];
        let (destination, mut sources) = if op.is_macro() {
            let sources = fields.iter().map(|source| self.macro_source(source));
            (
                self.macro_destination(&operands.destination)?,
                sources.collect::<Result<Vec<_>>>()?,
            )
        } else {
            let sources = fields.iter().map(|source| self.source(source));
            (
                self.destination(&operands.destination, lanes)?,
                sources.collect::<Result<_>>()?,
            )
        };
        let is_immediate = |source: &&Source| matches!(source.kind, SourceKind::Immediate(_));
        if op.arity() == 3 && sources.iter().filter(is_immediate).any(|source| source.ty.size() != 2) {
            return Err(DecodeError::Field("immediate type"));
        }
        // A 64-bit immediate of Gen12 lies over the condition.
        let wide_immediate = sources.iter().filter(is_immediate).any(|source| source.ty.size() == 8);
        let condition = if matches!(op, AluOp::Math(_)) || wide_immediate {
            None
        } else if matches!(op, AluOp::Bfn(_)) {
            sources
                .iter_mut()
                .for_each(|source| (source.absolute, source.negate) = (false, false));
            self.choose(xe_hpg::BFN_CONDITION, "condition")?
        } else {
            self.choose(control.function.selects(encoding::CONDITIONS), "condition")?
        };
        Ok(Alu {
            op,
            condition,
            saturate: control.saturate.is_set(self.word) && !matches!(op, AluOp::Bfn(_)),
            writes_accumulator: control.accumulator_or_branch.is_set(self.word),
            destination,
            sources,
        })
    }

    fn dpas(&self, shared: bool) -> Result<Dpas> {
        let Operands { destination, sources } = &self.encoding.ternary;
        let matrix = |location: &LocationFields, ty| Ok((self.location(location, 0)?, self.choose(ty, "matrix type")?));
        let factor = |source: &SourceFields| {
            let (location, ty) = matrix(&source.location, source.ty)?;
            let bits = match ty {
                Type::Ub | Type::B => self.choose(source.modifier.selects(xe_hpg::DPAS_ELEMENT_BITS), "precision")?,
                Type::Hf | Type::Bf => 16,
                _ => return Err(DecodeError::Field("precision")),
            };
            Ok(Factor { location, ty, bits })
        };
        Ok(Dpas {
            shared,
            depth: self.choose(xe_hpg::DPAS_DEPTH, "depth")?,
            rows: self.choose(xe_hpg::DPAS_ROWS, "repeat count")?,
            destination: matrix(&destination.location, destination.ty)?,
            addend: matrix(&sources[0].location, sources[0].ty)?,
            right: factor(&sources[1])?,
            left: factor(&sources[2])?,
        })
    }

    fn register(&self, fields: &LocationFields) -> Result<Register> {
        let number = fields.register.get(self.word) as u8;
        match self.choose(fields.file, "register file")? {
            File::General => Ok(Register::General(number)),
            File::Architecture => Register::architecture(number, self.encoding.accumulators)
                .ok_or(DecodeError::Field("architecture register")),
            File::Immediate => Err(DecodeError::Field("register file")),
        }
    }

    fn location(&self, fields: &LocationFields, extra_offset: u8) -> Result<Location> {
        Ok(if fields.indirect.is_set(self.word) {
            let offset = fields.address_offset.get_signed(self.word) as i16;
            Location::Indirect {
                address: fields.address.get(self.word) as u8,
                offset,
            }
        } else {
            Location::Direct {
                register: self.register(fields)?,
                offset: fields.offset.get(self.word) as u8 + extra_offset,
            }
        })
    }

    /// Align16 has no execution size of one; a write mask that selects one element stands for it and sets `lanes`.
    fn destination(&self, fields: &DestinationFields, lanes: &mut u8) -> Result<Destination> {
        let ty = self.choose(fields.ty, "destination type")?;
        let (stride, extra_offset) = match fields.stride {
            DestinationStride::Elements(stride) => (self.choose(stride, "destination stride")?, 0),
            DestinationStride::WriteMask(mask) => match (mask.get(self.word), ty.size(), *lanes) {
                (ALL_FOUR_DOUBLEWORDS, ..) => (1, 0),
                (mask @ (0b0011 | 0b1100), 8, 2) | (mask @ (0b0001 | 0b0010 | 0b0100 | 0b1000), 2 | 4, 4) => {
                    *lanes = 1;
                    (1, (mask.trailing_zeros() as usize * ty.size().min(4)) as u8)
                }
                _ => return Err(DecodeError::Field("write mask")),
            },
        };
        Ok(Destination {
            location: self.location(&fields.location, extra_offset)?,
            stride,
            ty,
        })
    }

    fn source(&self, fields: &SourceFields) -> Result<Source> {
        if fields.location.file.get(self.word) == Some(File::Immediate) {
            return self.immediate(fields);
        }
        let (region, extra_offset) = self.region(fields)?;
        self.register_source(fields, self.location(&fields.location, extra_offset)?, region)
    }

    fn register_source(&self, fields: &SourceFields, location: Location, region: Region) -> Result<Source> {
        let modifier = fields.modifier.get(self.word);
        Ok(Source {
            kind: SourceKind::Region(location, region),
            ty: self.choose(fields.ty, "source type")?,
            absolute: modifier & 1 != 0,
            negate: modifier & 2 != 0,
        })
    }

    fn immediate(&self, fields: &SourceFields) -> Result<Source> {
        let ty = self.choose(fields.immediate_type, "immediate type")?;
        let bits = match ty.size() {
            8 => self.encoding.immediate_64.get(self.word),
            2 if !ty.is_packed() => fields.immediate.get(self.word) & 0xffff,
            _ => fields.immediate.get(self.word),
        };
        Ok(Source {
            kind: SourceKind::Immediate(bits),
            ty,
            absolute: false,
            negate: false,
        })
    }

    /// A source's region, and the bytes that it adds to the source's offset.
    fn region(&self, fields: &SourceFields) -> Result<(Region, u8)> {
        let stride = |choice| self.choose(choice, "source region");
        Ok(match fields.region {
            RegionFields::Full {
                vertical,
                width,
                horizontal,
            } => {
                let vertical = self.choose(vertical, "source region")?;
                (
                    Region {
                        vertical,
                        width: stride(width)?,
                        horizontal: stride(horizontal)?,
                    },
                    0,
                )
            }
            RegionFields::Strides { vertical, horizontal } => {
                let (vertical, horizontal) = (stride(vertical)?, stride(horizontal)?);
                let width = vertical.checked_div(horizontal).unwrap_or(1).max(1);
                (
                    Region {
                        vertical: Some(vertical),
                        width,
                        horizontal,
                    },
                    0,
                )
            }
            RegionFields::Linear(horizontal) => (Region::linear(stride(horizontal)?), 0),
            RegionFields::Swizzle { replicate, .. } if replicate.is_set(self.word) => (Region::linear(0), 0),
            RegionFields::Swizzle { swizzle, .. } => {
                let one_of_two = Region {
                    vertical: Some(2),
                    width: 2,
                    horizontal: 0,
                };
                match (swizzle.get(self.word), fields.ty.get(self.word)) {
                    (SWIZZLE_XYZW, _) => (Region::linear(1), 0),
                    (SWIZZLE_XYXY, Some(Type::Df)) => (one_of_two, 0),
                    (SWIZZLE_ZWZW, Some(Type::Df)) => (one_of_two, 8),
                    _ => return Err(DecodeError::Field("swizzle")),
                }
            }
        })
    }

    /// Operands of a math macro are whole registers. Their other fields name the extra exponent bits.
    fn macro_location(&self, fields: &LocationFields) -> Result<Location> {
        Ok(Location::Direct {
            register: self.register(fields)?,
            offset: 0,
        })
    }

    fn macro_destination(&self, fields: &DestinationFields) -> Result<Destination> {
        let ty = self.choose(fields.ty, "destination type")?;
        Ok(Destination {
            location: self.macro_location(&fields.location)?,
            stride: 1,
            ty,
        })
    }

    fn macro_source(&self, fields: &SourceFields) -> Result<Source> {
        self.register_source(fields, self.macro_location(&fields.location)?, Region::linear(1))
    }

    fn branch(&self, op: BranchOp) -> Result<Branch> {
        let operands = &self.encoding.basic;
        let is_call = matches!(op, BranchOp::Call | BranchOp::Calla);
        let bias = if op == BranchOp::Jmpi && self.encoding.jumps_from_next {
            self.length
        } else {
            0
        };
        let target = &operands.sources[if op == BranchOp::Ret {
            0
        } else {
            self.encoding.target_source
        }]
        .location;
        let may_use_register = is_call || matches!(op, BranchOp::Jmpi | BranchOp::Ret);
        let jump = if may_use_register && target.file.get(self.word) != Some(File::Immediate) {
            Target::Register {
                location: self.location(target, 0)?,
                bias,
            }
        } else {
            Target::Immediate((encoding::JUMP.get(self.word) as i32).wrapping_add(bias.into()))
        };
        let control = op.reconverges() && self.encoding.control.accumulator_or_branch.is_set(self.word);
        Ok(Branch {
            op,
            jump,
            reconverge: if op.reconverges() {
                encoding::RECONVERGE.get(self.word) as i32
            } else {
                0
            },
            control,
            on_false: op == BranchOp::Goto && !control && self.encoding.goto_on_false,
            link: is_call
                .then(|| self.location(&operands.destination.location, 0))
                .transpose()?,
        })
    }

    fn send(&self, fields: &SendFields) -> Result<Send> {
        let register = |fields| match self.location(fields, 0)? {
            Location::Direct { register, .. } => Ok(register),
            Location::Indirect { .. } => Err(DecodeError::Field("indirect message operand")),
        };
        let descriptor = if self.choose(fields.descriptor_in_register, "descriptor")? {
            Descriptor::Address(0)
        } else {
            Descriptor::Immediate(fields.descriptor.get(self.word) as u32)
        };
        let extended = if fields.extended_in_register.is_set(self.word) {
            Descriptor::Address(fields.extended_address.get(self.word) as u8)
        } else {
            Descriptor::Immediate(
                fields
                    .extended
                    .iter()
                    .fold(0, |bits, part| bits | part.get(self.word) as u32),
            )
        };
        let is_offset = fields.extended_in_register.is_set(self.word) && fields.extended_is_offset.is_set(self.word);
        Ok(Send {
            function: fields.function.get(self.word) as u8,
            response: register(&fields.response)?,
            payload: [register(&fields.payload[0])?, register(&fields.payload[1])?],
            descriptor,
            extended,
            second_length: is_offset.then(|| fields.second_length.get(self.word) as u8),
            end_of_thread: fields.end_of_thread.is_set(self.word),
        })
    }
}
