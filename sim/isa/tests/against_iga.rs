//! The decoder reads machine code as Intel's disassembler, `iga64`, does.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use niobe_isa::{Descriptor, Instruction, Isa, Location, Operation, Register, Send, Source, SourceKind, Type, decode};
use object::{Object, ObjectSection};
use regex_lite::{Captures, Regex};

const COMPACTED: u128 = 1 << 29;
const SECOND_LENGTH: u32 = 0x1f << 6;

/// The names that `ocloc` and `iga64` have for an instruction set.
fn names(isa: Isa) -> (&'static str, &'static str) {
    match isa {
        Isa::Gen9 => ("skl", "9"),
        Isa::Gen11 => ("icllp", "11"),
        Isa::Gen12Lp => ("tgllp", "12p1"),
        Isa::XeHpg => ("dg2", "12p71"),
    }
}

/// What Intel's compiler makes of the kernel suite, one kernel after another.
fn compiled_suite(isa: Isa) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let suite = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/src/suite");
    let sources = ["control", "floats", "integers", "parallel"].map(|name| format!("#include \"{name}.cl\"\n"));
    std::fs::write(folder.path().join("suite.cl"), sources.concat()).unwrap();
    let mut ocloc = Command::new("ocloc");
    ocloc.args([
        "-q",
        "-file",
        "suite.cl",
        "-device",
        names(isa).0,
        "--format",
        "zebin",
        "-output",
        "suite",
    ]);
    ocloc.args([
        "-output_no_suffix",
        "-options",
        &format!("-cl-std=CL2.0 -I \"{}\"", suite.display()),
    ]);
    assert!(
        ocloc
            .current_dir(&folder)
            .status()
            .expect("ocloc is installed")
            .success()
    );

    let binary = std::fs::read(folder.path().join("suite")).unwrap();
    let binary = object::File::parse(&*binary).unwrap();
    let mut code = Vec::new();
    for section in binary
        .sections()
        .filter(|section| section.name().unwrap().starts_with(".text"))
    {
        let mut rest = section.data().unwrap();
        // Zeros pad each kernel.
        while rest.iter().any(|&byte| byte != 0) {
            let (instruction, after) = rest.split_at(decode(isa, rest).unwrap().length.into());
            code.extend(instruction);
            rest = after;
        }
    }
    code
}

/// Leaves out what hardware forbids and the two tools print differently: architecture registers, whose elements
/// the disassembler counts in units of their own, and wide types as immediates or with three sources.
fn is_comparable(instruction: Instruction) -> bool {
    let is_general =
        |location| !matches!(location, Location::Direct { register, .. } if !matches!(register, Register::General(_)));
    let alu = match instruction.operation {
        Operation::Alu(alu) => alu,
        Operation::Dpas(dpas) => {
            return [
                dpas.destination.0,
                dpas.addend.0,
                dpas.right.location,
                dpas.left.location,
            ]
            .into_iter()
            .all(is_general);
        }
        _ => return false,
    };
    let is_plain = |source: &Source| match source.kind {
        SourceKind::Immediate(_) => source.ty.size() < 8,
        SourceKind::Region(location, _) => is_general(location),
    };
    let mut types = alu.sources.iter().map(|source| source.ty).chain([alu.destination.ty]);
    is_general(alu.destination.location)
        && alu.sources.iter().all(is_plain)
        && (alu.op.arity() < 3 || types.all(|ty| !matches!(ty, Type::Q | Type::Uq)))
}

/// Arithmetic instructions of random bits, which reach every entry of the compaction tables.
fn random_arithmetic(isa: Isa, compacted: bool) -> Vec<u8> {
    /// `add`, `rndd` and `mad`, then Xe-HPG's `add3`, `bfn`, `dpas` and `dpasw`.
    const OPCODES: [u128; 7] = [0x40, 0x45, 0x5b, 0x52, 0x6b, 0x59, 0x5a];
    // The scoreboard's bits have reserved values, and the decoder does not read them.
    let ignored = if isa >= Isa::Gen12Lp { 0xffff } else { 0xff };
    let mut rng = fastrand::Rng::with_seed(1);
    let words = std::iter::repeat_with(|| {
        let word = rng.u128(..) & !(ignored | COMPACTED) | rng.choice(OPCODES).unwrap();
        let word = if compacted { word | COMPACTED } else { word };
        word.to_le_bytes()[..if compacted { 8 } else { 16 }].to_vec()
    });
    words
        .filter(|bytes| decode(isa, bytes).is_ok_and(is_comparable))
        .take(3000)
        .flatten()
        .collect()
}

/// The disassembler's line for each instruction.
fn disassemble(isa: Isa, code: &[u8]) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, code).unwrap();
    let mut iga = Command::new("iga64");
    iga.args([
        "-d",
        "-n",
        "-Xprint-hex-floats",
        "-Xno-print-bfnexprs",
        "--output-on-fail",
        "-p",
        names(isa).1,
    ])
    .arg(file.path());
    let output = iga.output().expect("iga64 is installed");
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .map(String::from)
        .collect()
}

fn replace(text: &str, pattern: &LazyLock<Regex>, with: impl Fn(&Captures) -> String) -> String {
    pattern.replace_all(text, with).into_owned()
}

/// Removes what two spellings of one instruction can differ in.
fn normalised(text: &str, lanes: usize) -> String {
    static NOISE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"//.*|\{[^}]*\}|\(eo\)f\d\.\d|\.(mme\d|nomme):").unwrap());
    static REGION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<(?:(\d+);(?:(\d+),)?)?(\d+)>").unwrap());
    static SIGNED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" (-?\d+):([wdq])\b").unwrap());
    static HEX: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"0x0*([0-9A-F])").unwrap());

    let text = replace(text, &NOISE, |found| match &found[0] {
        options if options.contains("AccWrEn") => "AccWrEn".into(),
        extra_bits if extra_bits.starts_with('.') => ".0<1>:".into(),
        _ => String::new(),
    });
    let text = replace(&text, &REGION, |found| {
        let [vertical, width, horizontal] =
            [1, 2, 3].map(|group| found.get(group).map(|n| n.as_str().parse().unwrap()));
        let horizontal: usize = horizontal.unwrap();
        let vertical = vertical.unwrap_or(horizontal);
        let width = width.unwrap_or(vertical.checked_div(horizontal).unwrap_or(1).max(1));
        format!(
            "{:?}",
            Vec::from_iter((0..lanes).map(|lane| lane / width * vertical + lane % width * horizontal))
        )
    });
    let text = replace(&text, &SIGNED, |found| {
        let bits = 16 << "wdq".find(&found[2]).unwrap();
        format!(
            " {:#X}:{}",
            found[1].parse::<i128>().unwrap() & ((1 << bits) - 1),
            &found[2]
        )
    });
    replace(&text, &HEX, |found| format!("0x{}", &found[1]))
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

/// The operands of a `send` as the disassembler spells them, without types.
fn send_operands(isa: Isa, send: &Send, split: bool) -> String {
    let extended = match send.extended {
        Descriptor::Immediate(bits) if isa < Isa::Gen12Lp => {
            Descriptor::Immediate(bits | u32::from(send.end_of_thread) << 5 | u32::from(send.function))
        }
        // The length of the second part follows its register instead.
        Descriptor::Immediate(bits) if isa == Isa::XeHpg => Descriptor::Immediate(bits & !SECOND_LENGTH),
        extended => extended,
    };
    let second = if split {
        send.payload[1].to_string()
    } else {
        String::new()
    };
    format!(
        "{} {} {second} {extended} {}",
        send.response, send.payload[0], send.descriptor
    )
}

fn second_length(send: &Send) -> Option<u32> {
    match send.extended {
        Descriptor::Immediate(bits) => Some((bits & SECOND_LENGTH) >> SECOND_LENGTH.trailing_zeros()),
        Descriptor::Address(_) => send.second_length.map(u32::from),
    }
}

fn agrees(isa: Isa, instruction: &Instruction, line: &str) -> bool {
    static TYPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r":\w+").unwrap());
    let lanes = instruction.lanes.into();
    let (ours, theirs) = (normalised(&instruction.to_string(), lanes), normalised(line, lanes));
    let untyped = replace(&theirs, &TYPE, |_| String::new());
    match &instruction.operation {
        Operation::Alu(_) => ours == theirs,
        Operation::Dpas(_) => ours.replace(".0:", ":") == theirs.replace(".0:", ":").trim_end_matches(" AccWrEn"),
        Operation::Branch(_) => ours.replace("jmpi (1|M0)", "jmpi") == untyped,
        Operation::Send(send) => {
            let operands = send_operands(isa, send, isa >= Isa::Gen12Lp || line.contains("sends"));
            let tail = format!("({lanes}|M{}) {operands}", instruction.first_channel);
            let unit = [
                "", "", ".smpl", ".gtwy", "", "", "", ".ts", "", ".dcro", ".dc0", "", ".dc1", ".tgm", ".slm", ".ugm",
            ][usize::from(send.function)];
            ours.split("send").next() == theirs.split("send").next()
                && untyped.ends_with(&normalised(&tail, lanes))
                && (isa < Isa::Gen12Lp || line.contains(unit))
                && (isa < Isa::XeHpg
                    || second_length(send)
                        .is_none_or(|length| line.contains(&format!("{}:{length} ", send.payload[1]))))
                && send.end_of_thread == line.contains("EOT")
        }
        Operation::WaitForBarrier => theirs.contains("sync.bar") || theirs.contains("wait n0.0"),
        Operation::Nop => ["nop", "sync.allrd", "sync.allwr"]
            .iter()
            .any(|name| theirs.contains(name)),
    }
}

/// Compares each instruction that the disassembler accepts, and expects at least `least` of them.
fn compare(isa: Isa, code: &[u8], least: usize) {
    let (mut rest, mut compared, mut differences) = (code, 0, Vec::new());
    for line in disassemble(isa, code) {
        let instruction = decode(isa, rest).unwrap();
        rest = &rest[instruction.length.into()..];
        if !line.trim_start().starts_with("illegal") && !line.contains("INVALID") {
            compared += 1;
            if !agrees(isa, &instruction, &line) {
                differences.push(format!(
                    "ours:   {instruction}\ntheirs: {}",
                    Vec::from_iter(line.split_whitespace()).join(" ")
                ));
            }
        }
    }
    assert!(
        differences.is_empty(),
        "{} differ:\n{}",
        differences.len(),
        differences[..differences.len().min(6)].join("\n")
    );
    assert!(
        rest.is_empty() && compared >= least,
        "only {compared} instructions were compared"
    );
}

macro_rules! generations {
    ($($module:ident: $isa:expr),*) => {$(
        mod $module {
            use super::*;

            #[test]
            fn compiled_kernels_decode_alike() {
                compare($isa, &compiled_suite($isa), 3000);
            }

            #[test]
            fn random_compacted_instructions_decode_alike() {
                compare($isa, &random_arithmetic($isa, true), 2000);
            }

            #[test]
            fn random_full_instructions_decode_alike() {
                compare($isa, &random_arithmetic($isa, false), 500);
            }
        }
    )*};
}

generations!(gen9: Isa::Gen9, gen11: Isa::Gen11, gen12: Isa::Gen12Lp, xe_hpg: Isa::XeHpg);

#[test]
fn any_bytes_decode_or_give_an_error_without_a_panic() {
    let mut rng = fastrand::Rng::with_seed(2);
    for isa in [Isa::Gen9, Isa::Gen11, Isa::Gen12Lp, Isa::XeHpg] {
        for _ in 0..100_000 {
            let bytes = &rng.u128(..).to_le_bytes()[..rng.usize(..=16)];
            if let Ok(instruction) = decode(isa, bytes) {
                assert!(usize::from(instruction.length) <= bytes.len(), "{instruction}");
            }
        }
    }
}
