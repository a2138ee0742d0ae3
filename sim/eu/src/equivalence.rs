//! Every fast path, on every tier that the host has, gives what the general path gives, bit for bit.

use fastrand::Rng;
use niobe_commands::{RenderSurfaceState, SurfaceType};
use niobe_isa::{
    Alu, AluOp, Condition, Descriptor, Destination, Flag, Instruction, Location, MathFunction, Operation, Predicate,
    Reduction, Region, Register, Send, Source, SourceKind, Type,
};

use crate::lower::{Lowering, Strategy};
use crate::memory::{LocalMemory, Port, merge_accesses};
use crate::registers::{GENERAL_SIZE, Slot};
use crate::step::Tier;
use crate::thread::Thread;
use crate::{Access, AddressSpace, Cause, Checks, Isa, Launch, Mapping, Mistake};

const INTEGERS: [Type; 8] = [
    Type::Ub,
    Type::B,
    Type::Uw,
    Type::W,
    Type::Ud,
    Type::D,
    Type::Uq,
    Type::Q,
];
const FLOATS: [Type; 4] = [Type::Hf, Type::Bf, Type::F, Type::Df];

/// Memory starts with a binding table and one surface state. Data follows, which is also that surface.
const STATE_SIZE: usize = 128;
const DATA_SIZE: usize = 1024;
const BUFFER_SIZE: u64 = 600;
const MEMORY_ADDRESS: u64 = 0x1_0000_1000;
const DATA_ADDRESS: u64 = MEMORY_ADDRESS + STATE_SIZE as u64;
const LOCAL_SIZE: u32 = 512;

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Bits that are often an edge case of some type.
fn edgy_bits(rng: &mut Rng) -> u32 {
    const EDGES: [u32; 12] = [
        0,
        1,
        u32::MAX,
        0x8000_0000,
        0x7fff_ffff,
        0x7f80_0000,
        0x7ff0_0000,
        0x7c00_8000,
        0x3f80_0000,
        0x0080_0000,
        0x4f00_0000,
        0x477f_f000,
    ];
    match rng.u8(..4) {
        0 => pick(rng, &EDGES),
        1 => rng.i32(-70..70).cast_unsigned(),
        2 => ((rng.f32() - 0.5) * 20.0).to_bits(),
        _ => rng.u32(..),
    }
}

fn random_mask(rng: &mut Rng) -> u32 {
    if rng.bool() { u32::MAX } else { rng.u32(..) }
}

fn random_thread(rng: &mut Rng, control: u32) -> Box<Thread> {
    let mut thread = Box::<Thread>::default();
    thread.start(0, random_mask(rng));
    for (slot, size) in [(Slot::GENERAL, 1024), (Slot::ACCUMULATOR, 64), (Slot::FLAGS, 8)] {
        (0..size)
            .step_by(4)
            .for_each(|offset| thread.registers.write(slot.plus(offset), edgy_bits(rng)));
    }
    thread
        .registers
        .write(Slot::ADDRESS, std::array::from_fn::<u16, 16, _>(|_| rng.u16(..64) * 8));
    thread.registers.write(Slot::CONTROL, control);
    thread
}

/// Few registers are used, so that operands often overlap.
fn random_location(rng: &mut Rng, ty: Type) -> Location {
    let offset = if rng.bool() {
        0
    } else {
        (rng.usize(..32 / ty.size()) * ty.size()) as u8
    };
    match rng.u8(..12) {
        0 => Location::Indirect {
            address: 0,
            offset: offset.into(),
        },
        1 => Location::Direct {
            register: Register::Accumulator(0),
            offset: 0,
        },
        _ => Location::Direct {
            register: Register::General(rng.u8(..6)),
            offset,
        },
    }
}

fn random_source(rng: &mut Rng, ty: Type, op: AluOp) -> Source {
    if rng.u8(..5) == 0 && ty.size() > 1 {
        let bits = (u64::from(edgy_bits(rng)) << 32 | u64::from(edgy_bits(rng))) & u64::MAX >> (64 - 8 * ty.size());
        return Source {
            kind: SourceKind::Immediate(bits),
            ty,
            absolute: false,
            negate: false,
        };
    }
    let region = match rng.u8(..4) {
        0 => Region {
            vertical: Some(pick(rng, &[0, 2, 8])),
            width: pick(rng, &[2, 4]),
            horizontal: rng.u8(..3),
        },
        _ => Region::linear(pick(rng, &[0, 1, 1, 1, 2, 4])),
    };
    let kind = SourceKind::Region(random_location(rng, ty), region);
    Source {
        kind,
        ty,
        absolute: !op.is_logic() && rng.u8(..6) == 0,
        negate: rng.u8(..4) == 0,
    }
}

fn random_alu(rng: &mut Rng) -> Alu {
    use AluOp::*;
    use Condition::*;
    use MathFunction::*;
    const ON_BOTH: &[AluOp] = &[Mov, Mov, Sel, Csel, Cmp, Add, Mul, Mad, Mac];
    const ON_INTEGERS: &[AluOp] = &[
        Not,
        And,
        Or,
        Xor,
        Shl,
        Shr,
        Asr,
        Rol,
        Ror,
        Avg,
        Addc,
        Subb,
        Mach,
        Lzd,
        Cbit,
        Fbh,
        Bfe,
        Dp4a,
        Add3,
        Bfn(0xca),
        Bfn(0x96),
        Math(Iqot),
        Math(Irem),
    ];
    const ON_FLOATS: &[AluOp] = &[
        Rndd,
        Rnde,
        Rndu,
        Rndz,
        Frc,
        Math(Inv),
        Math(Log),
        Math(Exp),
        Math(Sqt),
        Math(Rsqt),
        Math(Sin),
        Math(Cos),
        Math(Fdiv),
        Math(Pow),
        Math(Invm),
    ];
    let (own_ops, types) = if rng.bool() {
        (ON_INTEGERS, &INTEGERS[..])
    } else {
        (ON_FLOATS, &FLOATS[..])
    };
    let op = if rng.bool() {
        pick(rng, ON_BOTH)
    } else {
        pick(rng, own_ops)
    };
    let types = if matches!(op, Avg | Addc | Subb | Mach | Dp4a) {
        &INTEGERS[4..6]
    } else {
        types
    };
    let common = pick(rng, types);
    let mut some_type = || if rng.bool() { common } else { pick(rng, types) };
    let source_types: Vec<_> = (0..op.arity()).map(|_| some_type()).collect();
    let mut ty = some_type();
    if op == Mov && rng.bool() {
        ty = pick(rng, &[&INTEGERS[..], &FLOATS].concat());
    }
    let null = Location::Direct {
        register: Register::Null,
        offset: 0,
    };
    let location = if rng.u8(..8) == 0 {
        null
    } else {
        random_location(rng, ty)
    };
    let mut sources: Vec<_> = source_types.into_iter().map(|ty| random_source(rng, ty, op)).collect();
    if rng.u8(..10) == 0 {
        sources = vec![sources[0]; op.arity()];
    }
    Alu {
        op,
        condition: (matches!(op, Cmp | Csel) || rng.u8(..4) == 0).then(|| pick(rng, &[Eq, Ne, Gt, Ge, Lt, Le])),
        saturate: op != Csel && rng.u8(..6) == 0,
        writes_accumulator: rng.u8(..8) == 0 || op == Mach && rng.bool(),
        destination: Destination {
            location,
            stride: pick(rng, &[1, 1, 1, 2, 4]),
            ty,
        },
        sources,
    }
}

fn random_instruction(rng: &mut Rng, lanes: u8, operation: Operation) -> Instruction {
    let group = 2 << rng.u8(..5);
    let reduction = pick(
        rng,
        &[
            Reduction::None,
            Reduction::None,
            Reduction::Any(group),
            Reduction::All(group),
            Reduction::BothFlags,
        ],
    );
    Instruction {
        length: 16,
        lanes,
        first_channel: rng.u8(..32 / lanes.max(4)) * lanes.max(4),
        no_mask: rng.u8(..3) == 0,
        flag: Flag(rng.u8(..3)),
        predicate: (rng.u8(..3) == 0).then(|| Predicate {
            reduction,
            inverted: rng.bool(),
        }),
        operation,
    }
}

/// A read or write with its addresses in `r1` onwards and its data in `r8` onwards. Also puts the addresses there.
fn random_message(rng: &mut Rng, lanes: u8, gang: &mut [Box<Thread>]) -> Send {
    let (write, wide, sixteen) = (rng.bool(), rng.bool(), u32::from(lanes == 16));
    let kind = |read: u32, written: u32| if write { written << 14 } else { read << 14 };
    let untyped = (2 - sixteen) << 12 | rng.u32(..15) << 8;
    let (function, message) = match (wide, rng.bool()) {
        (false, false) => (0xc, kind(0x01, 0x09) | untyped),
        (false, true) => (0xa, kind(0x04, 0x0c) | rng.u32(..3) << 10 | sixteen << 8),
        (true, false) => (0xc, kind(0x11, 0x19) | untyped),
        (true, true) => (
            0xc,
            kind(0x10, 0x1a) | sixteen << 12 | rng.u32(..3) << 10 | rng.u32(..3) << 8,
        ),
    };
    let surface = pick(rng, &[0, 254]);
    let (function, message) = if rng.bool() {
        (function, message | surface)
    } else {
        random_lsc(rng, write, wide, surface == 0)
    };
    let address_registers = 1 << (sixteen + u32::from(wide));
    for thread in gang {
        let (first, stride) = (rng.u64(..DATA_SIZE as u64 - 60), pick(rng, &[0, 1, 2, 4, 4, 8]));
        let (scattered, first) = (rng.bool(), if rng.bool() { first / 4 } else { first });
        for lane in 0..16 {
            let offset = if scattered {
                rng.u64(..=first)
            } else {
                first + lane as u64 * stride
            };
            if wide {
                thread
                    .registers
                    .write(Slot::general(32 + 8 * lane), DATA_ADDRESS + offset);
            } else {
                thread.registers.write(Slot::general(32 + 4 * lane), offset as u32);
            }
        }
    }
    Send {
        function,
        response: Register::General(pick(rng, &[1, 8])),
        payload: [Register::General(1), Register::General(8)],
        descriptor: Descriptor::Immediate(address_registers << 25 | 16 << 20 | message),
        extended: Descriptor::Immediate(16 << 6),
        second_length: None,
        end_of_thread: false,
    }
}

/// The shared function and descriptor of a read or write through the load/store cache.
fn random_lsc(rng: &mut Rng, write: bool, wide: bool, in_buffer: bool) -> (u8, u32) {
    let (function, addressing) = match (wide, in_buffer) {
        (true, _) => (0xf, 3 << 7),
        (false, true) => (0xf, 3 << 29 | 2 << 7),
        (false, false) => (0xe, 2 << 7),
    };
    let shape = match rng.u8(..3) {
        0 => rng.u32(4..6) << 9,
        1 => rng.u32(2..4) << 9 | rng.u32(..4) << 12,
        _ => 2 << 9 | rng.u32(1..16) << 12 | 2,
    };
    (function, addressing | shape | u32::from(write) << 2)
}

/// All that an instruction can change.
#[derive(PartialEq)]
struct Effects {
    registers: Vec<u8>,
    memory: Vec<u8>,
    accesses: Vec<Access>,
    mistake: Option<Mistake>,
}

fn execute(strategy: Strategy, instruction: &Instruction, gang: &[Box<Thread>]) -> Result<Effects, Cause> {
    let (mut steps, mut gang) = (Vec::new(), gang.to_vec());
    let lowering = Lowering::new(&mut steps, strategy, gang[0].float_mode(), 0, instruction);
    match &instruction.operation {
        Operation::Alu(alu) => lowering.alu(alu)?,
        Operation::Send(send) => lowering.send(Isa::XeHpg, send)?,
        _ => unreachable!("only these two kinds are generated"),
    }

    let mut memory: Vec<u8> = (0..STATE_SIZE + DATA_SIZE)
        .map(|index| (index * 7 % 251) as u8)
        .collect();
    let buffer = RenderSurfaceState::new()
        .with_surface_type(SurfaceType::Buffer)
        .with_buffer_length(BUFFER_SIZE);
    memory[..4].copy_from_slice(&64u32.to_le_bytes());
    memory[64..STATE_SIZE].copy_from_slice(bytemuck::bytes_of(&buffer.with_base_address(DATA_ADDRESS).0));
    let mapping = Mapping {
        address: MEMORY_ADDRESS,
        size: memory.len() as u64,
        host: memory.as_mut_ptr(),
        writable: true,
    };
    // SAFETY: `memory` is not touched again until the steps have run.
    let space = unsafe { AddressSpace::new([mapping]) };
    let launch = Launch {
        isa: Isa::Gen12Lp,
        bases: crate::Bases {
            surface_state: MEMORY_ADDRESS,
            binding_tables: MEMORY_ADDRESS,
            ..Default::default()
        },
        descriptor: crate::Descriptor {
            local_memory_size: LOCAL_SIZE,
            ..Default::default()
        },
        walker: crate::Walker {
            simd_width: 32,
            threads_per_group: 1,
            right_mask: !0,
            groups: [0..1, 0..1, 0..1],
            thread_data: crate::ThreadData::Pushed {
                address: 0,
                cross_thread_registers: 0,
                per_thread_registers: 0,
            },
        },
        scratch: None,
        thread_ids: 1,
        large_registers: true,
        systolic: false,
    };
    let mut local = LocalMemory::default();
    let local = local.window(LOCAL_SIZE as usize);
    local.write_bytes(0, &Vec::from_iter((0..LOCAL_SIZE).map(|index| index as u8)));
    let mut port = Port::new(
        &launch,
        &space,
        local,
        Checks {
            record_accesses: true,
            kernel_mistakes: true,
            garbage_seed: None,
        },
    );
    steps
        .iter()
        .try_for_each(|step| (step.work)(&step.output, &mut gang, &mut port))
        .map_err(|stop| stop.cause)?;

    let mistake = port.mistake.map(|(mistake, _)| mistake);
    let mut accesses = port.into_accesses();
    merge_accesses(&mut accesses);
    memory.extend(local.read::<[u8; LOCAL_SIZE as usize]>(0).unwrap());
    let visible = [(Slot::GENERAL, GENERAL_SIZE), (Slot::ACCUMULATOR, 64), (Slot::FLAGS, 8)];
    let registers = gang
        .iter()
        .flat_map(|thread| visible.map(|(slot, size)| thread.registers.bytes(slot, size)));
    Ok(Effects {
        registers: registers.collect::<Vec<_>>().concat(),
        memory,
        accesses,
        mistake,
    })
}

/// Runs generated cases, most of which must be instructions that can be executed.
fn check(cases: u64, generate: impl Fn(&mut Rng, &mut [Box<Thread>]) -> Instruction) {
    const USUAL_MODE: u32 = 0x4c0;
    let mut executed = 0;
    for seed in 0..cases {
        let rng = &mut Rng::with_seed(seed);
        let control = if rng.bool() { USUAL_MODE } else { rng.u32(..) & 0x14f0 };
        let mut gang = [random_thread(rng, control), random_thread(rng, control)];
        let instruction = generate(rng, &mut gang);
        let Ok(general) = execute(
            Strategy {
                tier: Tier::Portable,
                shortcuts: false,
            },
            &instruction,
            &gang,
        ) else {
            continue;
        };
        executed += 1;
        for tier in Tier::available() {
            let fast = execute(Strategy { tier, shortcuts: true }, &instruction, &gang);
            assert!(
                fast.as_ref() == Ok(&general),
                "case {seed} differs on {tier:?} with cr0 {control:#x}: {instruction}"
            );
        }
    }
    assert!(executed > cases / 2, "only {executed} cases could be executed");
}

#[test]
fn fast_arithmetic_equals_general_arithmetic() {
    check(200_000, |rng, _| {
        let (lanes, alu) = (pick(rng, &[1, 1, 2, 4, 8, 8, 16, 16, 32]), random_alu(rng));
        random_instruction(rng, lanes, Operation::Alu(alu))
    });
}

#[test]
fn fast_messages_equal_general_messages() {
    check(30_000, |rng, gang| {
        let lanes = pick(rng, &[1, 8, 16]);
        let send = random_message(rng, lanes, gang);
        random_instruction(rng, lanes, Operation::Send(send))
    });
}
