//! Tests on what the installed IGC really emits.

use std::sync::LazyLock;

use bytes::Bytes;

use super::*;
use crate::igc::{CodeType, InProcess};
use crate::job::{Job, Source, Step};
use crate::kernel::{Addressing, ArgumentKind, ImageType, Implicit, Kernel};
use crate::options::{Call, Options};
use crate::{BufferAccess, Family, Installation, Language, Module, Placement, Segment, Spirv, build_embedded};

const SOURCE: &str = r#"
    typedef struct { int first; char last; } Pair;
    global int table[100] = { 7, 8 };
    global int *global second = &table[1];
    constant sampler_t repeating = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;

    __attribute__((reqd_work_group_size(64, 2, 1))) __attribute__((intel_reqd_sub_group_size(16)))
    kernel void y(global float *restrict on, local float4 *shared, Pair pair, char no, read_only image2d_t picture) {
        shared[get_local_id(0)] = read_imagef(picture, repeating, (float2)(no, pair.last));
        barrier(CLK_LOCAL_MEM_FENCE);
        on[get_global_id(0)] = shared[1].x + *second;
        printf("%d\n", pair.first);
    }
"#;

static ZEBIN: LazyLock<Bytes> = LazyLock::new(|| {
    let target = Target::least_of(Family::Gen12Lp);
    let options = Options::parse("-cl-std=CL3.0", Call::BuildOrCompile).unwrap();
    let job = || Job {
        target,
        options: options.back_end(),
        internal_options: options.internal(&target, Language::new(target)),
        step: Step::FrontEnd(Source::new(&SOURCE.into(), &[], &options)),
    };
    let igc = InProcess(Installation::find(Family::Gen12Lp).unwrap().clone());
    let spirv = Spirv::new(igc.run(job()).unwrap().bytes).unwrap();
    igc.back_end(&job(), &[spirv], CodeType::DeviceBinary).unwrap().bytes
});

fn module() -> Module {
    Module::load(translate(&ZEBIN, false).unwrap().module).unwrap()
}

/// Does with a module what the driver would, which must not panic.
fn exercise(module: &Module) {
    for segment in Segment::ALL {
        if module.segment_size(segment) < 1 << 20 {
            module.write_segment(
                segment,
                Placement::default(),
                &mut vec![0; module.segment_size(segment)],
            );
        }
    }
    for kernel in (0..module.names().count()).filter_map(|index| module.kernel(index).ok()) {
        let mut payload = vec![0; kernel.cross_thread_size as usize];
        kernel
            .implicit
            .iter()
            .for_each(|(_, field)| field.write(&mut payload, &[1; 12]));
    }
}

fn mutated(original: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..4) {
        let index = random.usize(..bytes.len());
        bytes[index] = if bytes[index].is_ascii_digit() {
            random.u8(b'0'..=b'9')
        } else {
            random.u8(..)
        };
    }
    bytes
}

#[test]
fn a_kernel_is_described_as_it_was_declared() {
    let module = module();
    assert_eq!(module.names().text(), "y");
    let kernel: &Kernel = module.kernel(0).unwrap();
    assert_eq!((kernel.simd_size, kernel.uses_barrier), (16, true));
    assert_eq!(
        kernel.attributes.text,
        "reqd_work_group_size(64,2,1) intel_reqd_sub_group_size(16)"
    );
    assert!(kernel.implicit_field(Implicit::PrintfBuffer).is_some());
    let sampler = kernel.inline_samplers[0];
    assert_eq!(
        (sampler.addressing, sampler.linear, sampler.normalized),
        (Addressing::Repeat, true, true)
    );

    let names: Vec<_> = kernel
        .arguments
        .iter()
        .map(|argument| argument.info.name.as_str())
        .collect();
    assert_eq!(names, ["on", "shared", "pair", "no", "picture"]);
    let kind = |index: usize| &kernel.arguments[index].kind;
    assert!(matches!(kind(0), ArgumentKind::Buffer(buffer) if buffer.binding.is_some()));
    assert!(matches!(
        kind(1),
        ArgumentKind::Local {
            offset: Some(_),
            alignment: 16
        }
    ));
    assert!(matches!(kind(2), ArgumentKind::Value { size: 8, .. }));
    assert!(matches!(kind(3), ArgumentKind::Value { size: 1, parts } if parts[0].1.size == 1));
    assert!(matches!(kind(4), ArgumentKind::Image(image) if image.image_type == ImageType::Image2d));
}

#[test]
fn a_pointer_among_the_globals_is_relocated_with_its_offset() {
    const BASE: u64 = 0x1234_0000_0000;
    let module = module();
    let mut globals = vec![0xff; module.segment_size(Segment::Globals)];
    module.write_segment(
        Segment::Globals,
        Placement {
            globals: BASE,
            ..Placement::default()
        },
        &mut globals,
    );
    let mut words = globals.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    let pointer = words.find(|word| word >> 32 == BASE >> 32).unwrap();
    assert_eq!(globals[(pointer - BASE) as usize..][..8], [8, 0, 0, 0, 0, 0, 0, 0]);
}

#[test]
fn every_family_compiles_and_a_stateless_kernel_binds_no_buffer() {
    for family in [Family::Gen9, Family::Gen11, Family::Gen12Lp, Family::XeHpg] {
        let source = "kernel void k(global int *out) { out[get_global_id(0)] = 1; }";
        let module = Module::load(build_embedded(family, source, "", BufferAccess::Stateless).unwrap()).unwrap();
        let kernel = module.kernel(0).unwrap();
        assert!(matches!(kernel.arguments[0].kind, ArgumentKind::Buffer(buffer) if buffer.address.is_some()));
        assert_eq!(kernel.binding_count, 0);
        assert!(kernel.uniform_work_groups);
    }
}

#[test]
fn a_zebin_that_is_cut_short_is_refused() {
    for size in (0..ZEBIN.len()).step_by(97) {
        assert!(translate(&ZEBIN[..size], false).is_err(), "{size} bytes");
    }
}

#[test]
fn a_damaged_zebin_is_refused_or_safe_to_use() {
    let mut random = fastrand::Rng::with_seed(1);
    let translated: Vec<_> = (0..3000)
        .filter_map(|_| translate(&mutated(&ZEBIN, &mut random), false).ok())
        .collect();
    assert!(
        (100..2900).contains(&translated.len()),
        "the damage should be caught sometimes, and harmless sometimes"
    );
    translated
        .into_iter()
        .for_each(|translated| exercise(&Module::load(translated.module).unwrap()));
}

#[test]
fn a_damaged_module_is_refused_or_safe_to_use() {
    let (stored, mut random) = (translate(&ZEBIN, false).unwrap().module, fastrand::Rng::with_seed(2));
    let loaded = (0..20_000).filter_map(|_| Module::load(mutated(&stored, &mut random)).ok());
    assert!((100..20_000).contains(&loaded.inspect(exercise).count()));
}

#[test]
fn damaged_spirv_is_refused_or_safe_to_read() {
    let original = Elf::parse(&ZEBIN).unwrap().section_named(".spv").unwrap();
    assert!(Spirv::new(original[..original.len() - 4].to_vec()).is_err());
    let mut random = fastrand::Rng::with_seed(3);
    let accepted = (0..5000).filter_map(|_| Spirv::new(mutated(original, &mut random)).ok());
    assert!(
        (100..5000).contains(
            &accepted
                .filter_map(|mut spirv| spirv.specialize(1, &[0; 4]).err())
                .count()
        )
    );
}
