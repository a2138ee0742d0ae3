//! Lowers instructions to steps.
//!
//! An instruction becomes: load each source into a [`Domain`], compute, convert to the destination's type, store.
//! On the general path each stage is a step of its own, regions move lane by lane and integers have 64 bits. The fast
//! path leaves out the stages that would change nothing, so that a typical instruction is one step. Both use the same
//! function for the meaning of an instruction, and must agree bit for bit.

/// Compiles a step for as few lanes as will do: one if it is `scalar`, else eight or sixteen.
macro_rules! compile_at_width {
    ($lowering:expr, $scalar:expr, $lanes:ident => $work:expr) => {
        match $lowering.strategy.tier {
            _ if $scalar => {
                const $lanes: usize = 1;
                $crate::step::Portable::compile($work)
            }
            tier if $lowering.lanes.len() <= $crate::step::HALF && $lowering.strategy.shortcuts => {
                const $lanes: usize = $crate::step::HALF;
                tier.compile($work)
            }
            tier => {
                const $lanes: usize = $crate::step::LANES;
                tier.compile($work)
            }
        }
    };
}

mod bits;
mod convert;
mod flags;
mod float;
mod integer;
mod operand;
mod product;

use niobe_isa::{Alu, AluOp, Condition, Destination, Dpas, Instruction, Isa, Location, Register, Source, SourceKind};

pub use flags::PredicateBits;
pub use operand::register_slot;
pub use product::{begins_product, have_same_factors};

use crate::Cause;
use crate::arithmetic::FloatMode;
use crate::matrix::MatrixProduct;
use crate::message::Sender;
use crate::registers::Slot;
use crate::step::{Compiled, Domain, Enable, Input, LANES, Lane, Map, Output, Place, Portable, SlowMap, Step, Tier};

type Result<T> = std::result::Result<T, Cause>;

/// How instructions are lowered.
#[derive(Clone, Copy, Debug)]
pub struct Strategy {
    pub tier: Tier,
    /// Whether to take the fast path.
    pub shortcuts: bool,
}

impl Default for Strategy {
    fn default() -> Self {
        Self {
            tier: Tier::available().next().unwrap_or(Tier::Portable),
            shortcuts: true,
        }
    }
}

/// The lanes of an operand or of an intermediate result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Value {
    place: Place,
    domain: Domain,
    /// A negation that whichever step reads the value applies.
    negate: bool,
}

impl Value {
    fn new(place: Place, domain: Domain) -> Self {
        Self {
            place,
            domain,
            negate: false,
        }
    }

    fn constant<T: Lane>(value: T) -> Self {
        Self::new(Place::Constant(value.raw()), T::DOMAIN)
    }

    /// The same bits in another domain of their size.
    fn viewed_as(self, domain: Domain) -> Self {
        Self { domain, ..self }
    }

    fn is_uniform(self) -> bool {
        !matches!(self.place, Place::Vector(_))
    }

    fn input<T: Lane>(self) -> Input<T> {
        Input::new(self.place, self.negate)
    }
}

/// The meaning of an operation for one lane.
trait LaneFunction<A, R, const K: usize>: Fn([A; K]) -> R + Copy + Send + Sync + 'static {}
impl<A, R, const K: usize, F: Fn([A; K]) -> R + Copy + Send + Sync + 'static> LaneFunction<A, R, K> for F {}

/// The lowering of one instruction.
pub struct Lowering<'a> {
    steps: &'a mut Vec<Step>,
    strategy: Strategy,
    mode: FloatMode,
    ip: u32,
    instruction: &'a Instruction,
    /// The instruction's lanes that are being lowered: all of them, or half of 32.
    lanes: std::ops::Range<usize>,
    /// Which of those lanes are written.
    enable: Enable,
    temporaries: usize,
    /// What the last step computes, while nothing has read it.
    latest: Option<Place>,
    /// Whether the instruction is a `mach` whose `mul` was left out.
    pub is_whole_product: bool,
}

impl<'a> Lowering<'a> {
    pub fn new(
        steps: &'a mut Vec<Step>,
        strategy: Strategy,
        mode: FloatMode,
        ip: u32,
        instruction: &'a Instruction,
    ) -> Self {
        Self {
            steps,
            strategy,
            mode,
            ip,
            instruction,
            lanes: 0..0,
            enable: Enable::ALL,
            temporaries: 0,
            latest: None,
            is_whole_product: false,
        }
    }

    pub fn send(mut self, isa: Isa, send: &niobe_isa::Send) -> Result<()> {
        let mask = self.predicated_mask(false)?;
        self.begin_half(0, mask);
        let Instruction { lanes, no_mask, .. } = *self.instruction;
        let work = Sender {
            isa,
            strategy: self.strategy,
            ip: self.ip,
            send: *send,
            lanes,
            no_mask,
        }
        .compile()?;
        self.push(
            work,
            Output {
                slot: Slot::GENERAL,
                enable: self.enable,
            },
        );
        Ok(())
    }

    pub fn dpas(mut self, dpas: &Dpas) -> Result<()> {
        let mask = self.predicated_mask(false)?;
        self.begin_half(0, mask);
        let work = self
            .strategy
            .tier
            .compile(MatrixProduct::new(dpas, self.instruction.lanes)?);
        self.push(
            work,
            Output {
                slot: Slot::GENERAL,
                enable: self.enable,
            },
        );
        Ok(())
    }

    pub fn alu(mut self, alu: &Alu) -> Result<()> {
        if self.strategy.shortcuts && has_no_effect(alu, self.instruction) {
            return Ok(());
        }
        let mask = self.alu_mask(alu)?;
        for first_lane in (0..self.instruction.lanes.into()).step_by(LANES) {
            self.begin_half(first_lane, mask);
            match alu.op {
                AluOp::Cmp => self.cmp(alu)?,
                AluOp::Add if alu.condition == Some(Condition::Ov) => {
                    self.flag_overflow(alu)?;
                    self.compute(&Alu {
                        condition: None,
                        ..alu.clone()
                    })?;
                }
                _ if begins_product(alu) => {
                    self.keep_high_half(alu)?;
                    self.compute(alu)?;
                }
                AluOp::Smov => self.compute(&as_move(alu))?,
                _ if is_raw(alu) => self.compute(&as_integers(alu))?,
                _ => self.compute(alu)?,
            }
        }
        Ok(())
    }

    fn begin_half(&mut self, first_lane: usize, mask: Slot) {
        let count = LANES.min(self.instruction.lanes.into());
        self.lanes = first_lane..first_lane + count;
        let first_channel = self.instruction.first_channel + first_lane as u8;
        self.enable = Enable {
            mask,
            first_channel,
            lanes: u16::MAX >> (LANES - count),
        };
        self.temporaries = 0;
    }

    /// Lowers an instruction that gives one value for each lane.
    fn compute(&mut self, alu: &Alu) -> Result<()> {
        let value = if alu.sources[0].ty.is_float() {
            self.float(alu)?
        } else {
            self.integer(alu)?
        };
        let ty = alu.destination.ty;
        let mut value = self.convert_to_type(value, ty, alu.saturate)?;
        let condition = alu.condition.filter(|_| !matches!(alu.op, AluOp::Sel | AluOp::Csel));
        let accumulates = alu.writes_accumulator && !matches!(alu.op, AluOp::Addc | AluOp::Subb | AluOp::Mach);
        if condition.is_some() || accumulates {
            value = self.detach(value);
        }
        if accumulates {
            value = self.store(value, &accumulator_for(&alu.destination))?;
        }
        value = self.store(value, &alu.destination)?;
        if let Some(condition) = condition {
            let value = self.read_back(value, ty);
            self.compare_with_zero(value, condition, self.flag_output())?;
        }
        Ok(())
    }

    fn push(&mut self, work: Compiled, output: Output) {
        self.steps.push(Step {
            work,
            output,
            ip: self.ip,
        });
        self.latest = None;
    }

    fn new_temporary(&mut self) -> Slot {
        self.temporaries += 1;
        Slot::temporary(self.temporaries - 1)
    }

    /// Adds a step that computes a temporary: a vector, or one element if `scalar`.
    fn push_temporary(&mut self, work: Compiled, scalar: bool, domain: Domain) -> Value {
        let slot = self.new_temporary();
        self.push(
            work,
            Output {
                slot,
                enable: Enable::ALL,
            },
        );
        let place = if scalar {
            Place::Scalar(slot)
        } else {
            Place::Vector(slot)
        };
        self.latest = Some(place);
        Value::new(place, domain)
    }

    /// Whether a step on these values need only compute one lane.
    fn is_scalar(&self, values: &[Value]) -> bool {
        self.strategy.shortcuts && values.iter().all(|value| value.is_uniform())
    }

    /// Compiles a function of `values` and of the old output.
    fn compile_map<A: Lane, R: Lane, const K: usize>(
        &self,
        values: [Value; K],
        scalar: bool,
        function: impl Fn([A; K], R) -> R + Copy + Send + Sync + 'static,
    ) -> Compiled {
        let inputs = values.map(Value::input);
        compile_at_width!(self, scalar, N => Map::<N, K, A, R, _>::new(inputs, function))
    }

    /// Applies a function to each lane.
    fn map<A: Lane, R: Lane, const K: usize>(
        &mut self,
        values: [Value; K],
        function: impl LaneFunction<A, R, K>,
    ) -> Value {
        let scalar = self.is_scalar(&values);
        let constants = values.map(|value| value.input::<A>().constant());
        if scalar && constants.iter().all(Option::is_some) {
            return Value::constant(function(constants.map(|constant| constant.unwrap_or(A::zeroed()))));
        }
        let work = self.compile_map(
            values,
            scalar,
            #[inline(always)]
            move |arguments, _| function(arguments),
        );
        self.push_temporary(work, scalar, R::DOMAIN)
    }

    /// [`Self::map`] for a function that is rare or does not vectorise. The functions of one type share their code.
    fn map_slowly<A: Lane, R: Lane, const K: usize>(
        &mut self,
        values: [Value; K],
        function: impl LaneFunction<A, R, K>,
    ) -> Value {
        let function: Box<dyn Fn([A; K]) -> R + Send + Sync> = Box::new(function);
        let work = Portable::compile(SlowMap {
            inputs: values.map(Value::input),
            lanes: self.lanes.len(),
            function,
        });
        self.push_temporary(work, self.lanes.len() == 1, R::DOMAIN)
    }
}

fn not_modelled<T>(what: &str) -> Result<T> {
    Err(Cause::NotModelled(what.into()))
}

/// Whether an instruction only copies the bits of floats. The compiler moves integers that way too.
fn is_raw(alu: &Alu) -> bool {
    let ty = alu.destination.ty;
    let plain = |source: &Source| source.ty == ty && !source.negate && !source.absolute;
    let copies = match alu.op {
        AluOp::Mov => plain(&alu.sources[0]),
        AluOp::Sel => alu.sources.iter().all(plain),
        _ => false,
    };
    ty.is_float() && copies && !alu.saturate && alu.condition.is_none()
}

/// The same instruction on unsigned integers of the destination's size.
fn as_integers(alu: &Alu) -> Alu {
    let ty = operand::unsigned(alu.destination.ty);
    let sources = alu.sources.iter().map(|source| Source { ty, ..*source }).collect();
    Alu {
        destination: Destination { ty, ..alu.destination },
        sources,
        ..*alu
    }
}

/// `smov` is a move whose immediate enables lanes.
fn as_move(smov: &Alu) -> Alu {
    let alu = Alu {
        op: AluOp::Mov,
        sources: vec![smov.sources[0]],
        ..*smov
    };
    if is_raw(&alu) { as_integers(&alu) } else { alu }
}

/// Whether an instruction is one of those that the compiler adds only for their timing.
fn has_no_effect(alu: &Alu, instruction: &Instruction) -> bool {
    let Destination { location, stride, ty } = alu.destination;
    let is_destination = |source: &Source| match source.kind {
        SourceKind::Region(from, region) => {
            let same_elements =
                (0..instruction.lanes.into()).all(|lane| region.element(lane) == lane * usize::from(stride));
            from == location && same_elements && source.ty == ty && !source.negate && !source.absolute
        }
        SourceKind::Immediate(_) => false,
    };
    !alu.writes_accumulator
        && match alu.op {
            AluOp::Mov => location.is_null() && alu.condition.is_none(),
            AluOp::Csel => (!ty.is_float() || alu.condition.is_none()) && alu.sources[..2].iter().all(is_destination),
            _ => false,
        }
}

/// The accumulator that an instruction with this destination implies.
fn accumulator_for(destination: &Destination) -> Destination {
    let offset = if let Location::Direct { offset, .. } = destination.location {
        offset
    } else {
        0
    };
    Destination {
        location: Location::Direct {
            register: Register::Accumulator(0),
            offset,
        },
        ..*destination
    }
}
