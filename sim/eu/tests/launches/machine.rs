//! A small GPU set-up that runs programs written in assembly.

use std::process::Command;
use std::sync::atomic::AtomicBool;

use niobe_commands::{RenderSurfaceState, SurfaceType};
use niobe_eu::{
    AddressSpace, Bases, Checks, Descriptor, ExecutionUnits, Fault, Isa, Launch, LocalIds, Mapping, Report, ThreadData,
    Walker,
};

pub const CODE: u64 = 0x10_0000;
const STATE: u64 = 0x20_0000;
/// The address of [`Machine::data`], which is also the buffer at binding table index 0.
pub const DATA: u64 = 0x30_0000;
pub const DATA_WORDS: usize = 1024;
const SCRATCH_STATE: u32 = 128;
pub const SCRATCH_SIZE: u32 = 64;

/// Keeps denormals, and leaves each lane's number in `r2` and four times that in `r4`.
const PROLOGUE: &str = "
    (W) or (1|M0) cr0.0<1>:ud cr0.0<0;1,0>:ud 0x4C0:uw
    (W) mov (8|M0) r1.0<1>:uw 0x76543210:uv
    (W) mov (8|M0) r1.8<1>:uw 0xFEDCBA98:uv
    (W) mov (16|M0) r2.0<1>:ud r1.0<16;16,1>:uw
    (W) shl (16|M0) r4.0<1>:ud r2.0<8;8,1>:ud 2:w
";

/// Lines that stand for longer ones.
const MACROS: [(&str, &str); 5] = [
    // The doublewords of `r10` move to or from the buffer offsets in `r4`.
    ("STORE", "send.dc1 (16|M0) null r4 r10 0x80 0x04025E00"),
    ("LOAD", "send.dc1 (16|M0) r10 r4 null 0x0 0x04205E00"),
    // `r0.5` holds the thread id, and unless a test says otherwise there are only as many ids as a work-group needs.
    (
        "IS_FIRST_THREAD",
        "(W) cmp (16|M0) (eq)f0.0 null<1>:d r0.5<0;1,0>:ud 0:w",
    ),
    (
        "BARRIER",
        "(W) send.gtwy (1|M0) null r0 null 0x0 0x02000004\n(W) sync.bar null",
    ),
    ("END", "(W) send.ts (8|M0) null r127 null 0x0 0x02000010 {EOT}"),
];

/// Saves `r1` to `r4` from `r20` on.
const ARC_PROLOGUE: &str = "
    (W) mov (16|M0) r20.0<1>:ud r1.0<1;1,0>:ud
    (W) mov (16|M0) r22.0<1>:ud r3.0<1;1,0>:ud
";

/// What those lines are on Xe-HPG.
const ARC_MACROS: [(&str, &str); 3] = [
    ("STORE", "send.ugm (16|M0) null r4 r10:2 0x0 0x64000504"),
    ("LOAD", "send.ugm (16|M0) r10 r4 null:0 0x0 0x64200500"),
    ("END", "(W) send.gtwy (8|M0) null r127 null:0 0x0 0x02000010 {EOT}"),
];

pub struct Machine {
    pub launch: Launch,
    pub checks: Checks,
    pub data: Vec<u32>,
    pub data_is_writable: bool,
    /// The bytes in the buffer's surface.
    pub buffer_size: u64,
    code: Vec<u8>,
    units: ExecutionUnits,
}

impl Machine {
    /// One work-group of one SIMD16 thread.
    pub fn new(program: &str) -> Self {
        let nothing = ThreadData::Pushed {
            address: 0,
            cross_thread_registers: 0,
            per_thread_registers: 0,
        };
        Self::with(Isa::Gen12Lp, nothing, program)
    }

    /// The same on Xe-HPG, with a scratch surface that gives each thread [`SCRATCH_SIZE`] bytes of the data.
    pub fn arc(program: &str, local_ids: LocalIds, inline_data: Option<[u32; 8]>) -> Self {
        let data = ThreadData::Loaded {
            offset: 0,
            scratch_surface: SCRATCH_STATE,
            local_ids,
            inline_data,
        };
        Self::with(Isa::XeHpg, data, program)
    }

    fn with(isa: Isa, thread_data: ThreadData, program: &str) -> Self {
        let launch = Launch {
            isa,
            bases: Bases {
                instruction: CODE,
                surface_state: STATE,
                binding_tables: STATE,
                ..Bases::default()
            },
            descriptor: Descriptor {
                local_memory_size: 1024,
                barrier: true,
                keep_denormals: true,
                ..Descriptor::default()
            },
            walker: Walker {
                simd_width: 16,
                threads_per_group: 1,
                right_mask: !0,
                groups: [0..1, 0..1, 0..1],
                thread_data,
            },
            scratch: None,
            thread_ids: 1,
            large_registers: false,
            systolic: true,
        };
        let (data, buffer_size) = (vec![0; DATA_WORDS], 4 * DATA_WORDS as u64);
        let (checks, units) = Default::default();
        Self {
            launch,
            checks,
            data,
            data_is_writable: true,
            buffer_size,
            code: assemble(isa, program),
            units,
        }
    }

    pub fn threads(mut self, count: u32) -> Self {
        (self.launch.walker.threads_per_group, self.launch.thread_ids) = (count, count);
        self
    }

    /// Puts other code at the same address.
    pub fn replace(&mut self, program: &str) {
        self.code = assemble(self.launch.isa, program);
    }

    pub fn run(&mut self) -> Result<Report, Fault> {
        self.run_until(&AtomicBool::new(false))
    }

    pub fn run_until(&mut self, cancel: &AtomicBool) -> Result<Report, Fault> {
        let buffer = RenderSurfaceState::new()
            .with_surface_type(SurfaceType::Buffer)
            .with_base_address(DATA);
        let scratch = buffer
            .with_surface_type(SurfaceType::Scratch)
            .with_pitch_minus_one(SCRATCH_SIZE - 1);
        let threads = self.buffer_size.div_ceil(SCRATCH_SIZE.into());
        let mut state = [
            [64; 16],
            buffer.with_buffer_length(self.buffer_size).0,
            scratch.with_buffer_length(threads).0,
        ];
        let mappings = [
            mapping(CODE, &mut self.code, false),
            mapping(STATE, &mut state, false),
            mapping(DATA, &mut self.data, self.data_is_writable),
        ];
        // SAFETY: nothing else touches these three until the launch has ended.
        let memory = unsafe { AddressSpace::new(mappings) };
        self.units.run(&self.launch, &memory, self.checks, cancel)
    }
}

fn mapping<T>(address: u64, memory: &mut [T], writable: bool) -> Mapping {
    Mapping {
        address,
        size: size_of_val(memory) as u64,
        host: memory.as_mut_ptr().cast(),
        writable,
    }
}

fn assemble(isa: Isa, program: &str) -> Vec<u8> {
    let (platform, prologue, own_macros) = if isa == Isa::XeHpg {
        ("12p71", ARC_PROLOGUE, &ARC_MACROS[..])
    } else {
        ("12p1", "", &[][..])
    };
    let text = own_macros
        .iter()
        .chain(&MACROS)
        .fold(format!("{prologue}{PROLOGUE}{program}\n"), |text, (name, lines)| {
            text.replace(name, lines)
        });
    let source = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&source, text).unwrap();
    let output = Command::new("iga64")
        .args(["-a", "-p", platform])
        .arg(source.path())
        .output()
        .expect("iga64 is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Runs a program on one thread, and returns the first `N` doublewords that it leaves in `r10`.
pub fn results<const N: usize>(program: &str) -> [u32; N] {
    let mut machine = Machine::new(&format!("{program}\nSTORE\nEND"));
    machine.run().unwrap();
    *machine.data.first_chunk().unwrap()
}
