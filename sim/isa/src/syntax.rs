//! Prints instructions, close to the syntax of Intel's assembler.

use std::fmt::{self, Display, Formatter};

use crate::{
    Alu, AluOp, Branch, Descriptor, Dpas, Factor, Flag, Instruction, Location, Operation, Predicate, Reduction, Region,
    Register, Send, Source, SourceKind, Target, Type,
};

/// A variant's name in lower case, which is its name in assembly.
fn mnemonic(variant: impl fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (
            self.no_mask,
            self.predicate.map(|predicate| predicate_text(predicate, self.flag)),
        ) {
            (true, Some(predicate)) => write!(f, "(W&{predicate}) ")?,
            (false, Some(predicate)) => write!(f, "({predicate}) ")?,
            (true, None) => write!(f, "(W) ")?,
            (false, None) => {}
        }
        let lanes = format!("({}|M{})", self.lanes, self.first_channel);
        match &self.operation {
            Operation::Alu(alu) => write_alu(f, alu, &lanes, self.flag),
            Operation::Dpas(dpas) => write_dpas(f, dpas, &lanes),
            Operation::Send(send) => write_send(f, send, &lanes),
            Operation::Branch(branch) => write_branch(f, branch, &lanes),
            Operation::WaitForBarrier => f.write_str("sync.bar"),
            Operation::Nop => f.write_str("nop"),
        }
    }
}

fn predicate_text(predicate: Predicate, flag: Flag) -> String {
    let inverted = if predicate.inverted { "~" } else { "" };
    match predicate.reduction {
        Reduction::None => format!("{inverted}{flag}"),
        Reduction::EitherFlag => format!("{inverted}{flag}.anyv"),
        Reduction::BothFlags => format!("{inverted}{flag}.allv"),
        Reduction::Any(group) => format!("{inverted}{flag}.any{group}h"),
        Reduction::All(group) => format!("{inverted}{flag}.all{group}h"),
    }
}

fn write_alu(f: &mut Formatter<'_>, alu: &Alu, lanes: &str, flag: Flag) -> fmt::Result {
    match alu.op {
        AluOp::Math(function) => write!(f, "math.{} {lanes} ", mnemonic(function))?,
        AluOp::Bfn(table) => write!(f, "bfn.{table:#04X} {lanes} ")?,
        op => write!(f, "{} {lanes} ", mnemonic(op))?,
    }
    if let Some(condition) = alu.condition {
        write!(f, "({}){flag} ", mnemonic(condition))?;
    }
    let destination = alu.destination;
    let saturate = if alu.saturate { "(sat)" } else { "" };
    let location = location_text(destination.location, destination.ty);
    write!(
        f,
        "{saturate}{location}<{}>:{}",
        destination.stride,
        mnemonic(destination.ty)
    )?;
    for source in &alu.sources {
        write_source(f, source, alu.op)?;
    }
    if alu.writes_accumulator {
        f.write_str(" {AccWrEn}")
    } else {
        Ok(())
    }
}

fn write_source(f: &mut Formatter<'_>, source: &Source, op: AluOp) -> fmt::Result {
    let negate = match (source.negate, op.is_logic()) {
        (false, _) => "",
        (true, false) => "-",
        (true, true) => "~",
    };
    write!(f, " {negate}{}", if source.absolute { "(abs)" } else { "" })?;
    match source.kind {
        SourceKind::Immediate(bits) => write!(f, "{bits:#X}")?,
        SourceKind::Region(location, region) => write!(f, "{}{region}", location_text(location, source.ty))?,
    }
    write!(f, ":{}", mnemonic(source.ty))
}

fn write_dpas(f: &mut Formatter<'_>, dpas: &Dpas, lanes: &str) -> fmt::Result {
    write!(
        f,
        "dpas{}.{}x{} {lanes}",
        if dpas.shared { "w" } else { "" },
        dpas.depth,
        dpas.rows
    )?;
    for (location, ty) in [dpas.destination, dpas.addend] {
        write!(f, " {}:{}", location_text(location, ty), mnemonic(ty))?;
    }
    for Factor { location, ty, bits } in [dpas.right, dpas.left] {
        let precision = if bits < 8 {
            format!("{}{bits}", if ty.is_signed() { 's' } else { 'u' })
        } else {
            mnemonic(ty)
        };
        write!(f, " {}:{precision}", place_text(location, bits.into()))?;
    }
    Ok(())
}

fn write_send(f: &mut Formatter<'_>, send: &Send, lanes: &str) -> fmt::Result {
    let Send {
        function,
        response,
        payload: [first, second],
        descriptor,
        extended,
        end_of_thread,
        ..
    } = send;
    let end = if *end_of_thread { " {EOT}" } else { "" };
    write!(
        f,
        "send.{function:#x} {lanes} {response} {first} {second} {extended} {descriptor}{end}"
    )
}

fn write_branch(f: &mut Formatter<'_>, branch: &Branch, lanes: &str) -> fmt::Result {
    write!(
        f,
        "{}{} {lanes}",
        mnemonic(branch.op),
        if branch.control { ".b" } else { "" }
    )?;
    if let Some(link) = branch.link {
        write!(f, " {}", location_text(link, Type::D))?;
    }
    match branch.jump {
        Target::Immediate(distance) => write!(f, " {distance}")?,
        Target::Register { location, .. } => write!(f, " {}", location_text(location, Type::D))?,
    }
    if branch.op.reconverges() {
        write!(f, " {}", branch.reconverge)
    } else {
        Ok(())
    }
}

fn location_text(location: Location, ty: Type) -> String {
    place_text(location, 8 * ty.size())
}

fn place_text(location: Location, element_bits: usize) -> String {
    match location {
        Location::Direct {
            register: Register::Null,
            ..
        } => Register::Null.to_string(),
        Location::Direct {
            register: Register::Flag(number),
            offset,
        } => Flag(number * 2 + offset / 2).to_string(),
        Location::Direct { register, offset } => format!("{register}.{}", 8 * usize::from(offset) / element_bits),
        Location::Indirect { address, offset: 0 } => format!("r[a0.{address}]"),
        Location::Indirect { address, offset } => format!("r[a0.{address},{offset}]"),
    }
}

impl Display for Register {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::General(number) => write!(f, "r{number}"),
            Self::Accumulator(number) => write!(f, "acc{number}"),
            Self::Flag(number) => write!(f, "f{number}"),
            Self::State => f.write_str("sr0"),
            Self::Null => f.write_str("null"),
            Self::Address => f.write_str("a0"),
            Self::ChannelEnable => f.write_str("ce"),
            Self::Control => f.write_str("cr0"),
            Self::Notification => f.write_str("n0"),
            Self::InstructionPointer => f.write_str("ip"),
            Self::Timestamp => f.write_str("tm0"),
        }
    }
}

impl Display for Region {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.vertical {
            Some(vertical) => write!(f, "<{vertical};{},{}>", self.width, self.horizontal),
            None => write!(f, "<{},{}>", self.width, self.horizontal),
        }
    }
}

impl Display for Flag {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "f{}.{}", self.0 / 2, self.0 % 2)
    }
}

impl Display for Descriptor {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Immediate(bits) => write!(f, "{bits:#X}"),
            Self::Address(index) => write!(f, "a0.{index}"),
        }
    }
}
