use super::*;
use crate::kernel::*;
use crate::module::{AddressPart, Parts, Relocation, SegmentImage};
use crate::{Family, Product, Segment};

/// A binary that uses every type in the format.
pub(crate) fn sample() -> Binary {
    let field = |offset| Field { offset, size: 4 };
    let buffer = BufferArgument {
        address: Some(field(4)),
        binding: Some(0),
        offset: Some(field(8)),
    };
    let properties = vec![(ImageProperty::Samples, field(16))];
    let kinds = [
        ArgumentKind::Value {
            size: 8,
            parts: vec![(4, field(0))],
        },
        ArgumentKind::Buffer(buffer),
        ArgumentKind::Local {
            offset: Some(field(12)),
            alignment: 16,
        },
        ArgumentKind::Image(ImageArgument {
            image_type: ImageType::Image3d,
            binding: Some(1),
            properties,
        }),
        ArgumentKind::Sampler {
            index: Some(0),
            properties: vec![(SamplerProperty::SnapWorkaround, field(20))],
        },
    ];
    let info = ArgumentInfo {
        name: "a".into(),
        access: Some(Access::ReadWrite),
        ..ArgumentInfo::default()
    };
    let sampler = InlineSampler {
        index: 1,
        addressing: Addressing::MirroredRepeat,
        linear: true,
        normalized: false,
    };
    let kernel = Kernel {
        name: "k".into(),
        code: 0..16,
        simd_size: 16,
        register_count: 256,
        uses_dpas: true,
        private_scratch_size: 4,
        inline_data_size: 32,
        slm_size: 1,
        scratch_size: 2,
        private_size: 3,
        uses_barrier: true,
        cross_thread_size: 32,
        walk_order: [1, 0, 2],
        binding_count: 3,
        sampler_count: 2,
        arguments: kinds
            .map(|kind| Argument {
                kind,
                info: info.clone(),
            })
            .into(),
        implicit: vec![(Implicit::GlobalBase, field(24))],
        segment_bindings: vec![(Segment::Globals, 2)],
        inline_samplers: vec![sampler],
        ..Kernel::default()
    };
    let relocation = Relocation {
        segment: Segment::Code,
        offset: 4,
        part: AddressPart::High,
        target: Segment::Globals,
        target_offset: 8,
    };
    let segments = [1, 2, 3].map(|byte| SegmentImage {
        bytes: vec![byte; 4],
        size: 16,
    });
    let module = Parts {
        segments,
        relocations: vec![relocation],
        kernels: vec![kernel],
    }
    .store()
    .unwrap();
    let unit = Spirv {
        code: Bytes::from_static(b"SPIR-V"),
        constants: [(5, 6)].into(),
    };
    Binary::new(
        BinaryKind::Executable,
        target(),
        "-cl-std=CL3.0",
        &[unit],
        Some(Code {
            modules: &[&module],
            zebin: None,
        }),
    )
    .unwrap()
}

fn target() -> Target {
    Target::least_of(Family::Gen12Lp)
}

/// If this fails, applications' saved binaries would be misread: raise FORMAT_VERSION and store the new bytes.
#[test]
fn the_format_is_that_of_the_stored_binary() {
    let stored = &include_bytes!("stored.bin")[..];
    assert_eq!(own_section(sample().bytes()), own_section(stored));
    let binary = Binary::load(stored, &target()).unwrap();
    assert_eq!(binary.code.unwrap().kernel(0).unwrap().description.arguments.len(), 5);
}

#[test]
fn every_truncation_and_every_changed_byte_is_refused() {
    let bytes = sample().bytes().to_vec();
    for index in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[index] ^= 1;
        assert!(Binary::load(changed, &target()).is_err(), "byte {index}");
        assert!(
            Binary::load(bytes[..index].to_vec(), &target()).is_err(),
            "{index} bytes"
        );
    }
}

#[test]
fn another_product_refuses_a_binary_and_another_stepping_rebuilds_it() {
    let load = |target| Binary::load(sample().bytes().to_vec(), &target);
    assert!(
        load(Target {
            product: Product::AlderLakeP,
            ..target()
        })
        .is_err()
    );
    assert!(
        load(Target {
            revision: 1,
            ..target()
        })
        .unwrap()
        .code
        .is_none()
    );
}

#[test]
fn a_binary_names_its_gpu_as_a_zebin_does() {
    let binary = sample();
    let elf = Elf::parse(binary.bytes()).unwrap();
    assert_eq!(
        [NOTE_PRODUCT, NOTE_FAMILY].map(|kind| elf.compatibility_note(kind)),
        [Some(29), Some(18)]
    );
}

#[test]
fn notes_are_read_whatever_alignment_their_section_claims() {
    const FIRST_SECTIONS_ALIGNMENT: usize = 64 + 64 + 48;
    let mut bytes = sample().bytes().to_vec();
    bytes[FIRST_SECTIONS_ALIGNMENT] = 16;
    assert_eq!(Elf::parse(&bytes).unwrap().compatibility_note(NOTE_FAMILY), Some(18));
}
