//! The declarations agree with each other and with dwords that Intel's driver emits.

use std::collections::HashSet;

use niobe_commands::{
    BatchBufferEnd, BindingTableEntry, Command, ComputeDescriptor, ComputeWalker, DeviceInfo, Generation,
    InterfaceDescriptor, Layout, Listing, LoadRegisterImm, MAX_DWORDS, MediaVfeState, PipeControl, Pipeline,
    PipelineSelect, Product, RenderSurfaceState, SamplerState, StateBaseAddress, header, register,
};

#[test]
fn no_two_fields_share_a_bit() {
    let structures = [
        InterfaceDescriptor::SCHEMA,
        RenderSurfaceState::SCHEMA,
        SamplerState::SCHEMA,
        BindingTableEntry::SCHEMA,
    ];
    let generations: HashSet<_> = DeviceInfo::all().map(|device| device.generation()).collect();
    let parts = Command::SCHEMAS
        .iter()
        .flat_map(|schema| schema.parts)
        .map(|(_, part)| part);
    for schema in Command::SCHEMAS.iter().chain(&structures).chain(parts) {
        for (generation, index) in generations
            .iter()
            .flat_map(|&generation| (0..=schema.max_dwords).map(move |index| (generation, index)))
        {
            let mut taken = if index == schema.max_dwords { u32::MAX } else { 0 };
            if schema
                .parts
                .iter()
                .any(|&(first, part)| (first..first + part.max_dwords).contains(&index))
            {
                taken = u32::MAX;
            }
            for field in schema.fields.iter().filter(|field| field.exists_on(generation)) {
                assert_eq!(taken & field.mask_in(index), 0, "{}.{}", schema.name, field.name);
                taken |= field.mask_in(index);
            }
        }
    }
}

#[test]
fn each_header_decodes_to_its_own_command_and_length() {
    for schema in Command::SCHEMAS {
        let mut dwords = [0; MAX_DWORDS];
        dwords[0] = schema.header.unwrap();
        assert_eq!(header::length(dwords[0]), schema.max_dwords, "{}", schema.name);
        assert_eq!(Command::decode(&dwords).unwrap().schema().name, schema.name);
    }
}

#[test]
fn commands_match_the_dwords_of_intels_driver() {
    let select = PipelineSelect::new()
        .with_mask(0x13)
        .with_media_sampler_dop_clock_gate(true);
    assert_eq!(select.with_pipeline(Pipeline::Gpgpu).dwords(), [0x6904_1312]);
    let preemption = LoadRegisterImm::new().with_register(register::CS_CHICKEN1);
    assert_eq!(
        preemption.with_data(register::PREEMPT_THREAD_GROUP).dwords(),
        [0x1100_0001, 0x2580, 0x0006_0002]
    );
    let gen9 = StateBaseAddress::new().shortened();
    assert_eq!((gen9.dwords()[0], gen9.dwords().len()), (0x6101_0011, 19));
}

#[test]
fn a_structure_within_a_command_is_packed_checked_and_printed_in_place() {
    let descriptor = ComputeDescriptor::new().with_threads_per_group(4);
    let mut walker = ComputeWalker::new().with_descriptor(descriptor);
    assert_eq!((walker.0[23], walker.descriptor()), (4, descriptor));
    assert!(format!("{walker:?}").contains("{INTERFACE_DESCRIPTOR_DATA threads_per_group=4}"));
    assert_eq!(
        ComputeWalker::SCHEMA.first_reserved_bits(Generation::XeHpg, &walker.0),
        None
    );
    walker.0[25] = 1;
    assert_eq!(
        ComputeWalker::SCHEMA.first_reserved_bits(Generation::XeHpg, &walker.0),
        Some((25, 1))
    );
}

#[test]
fn an_address_loses_its_sign_extension() {
    let command = PipeControl::new().with_write(0xffff_8001_0000_0040, 1);
    assert_eq!(command.dwords()[2..4], [0x40, 0x8001]);
    assert_eq!(PipeControl([0, 0, 0x40, 0xffff_8001, 0, 0]).address(), 0x8001_0000_0040);
}

#[test]
fn a_field_is_reserved_on_the_generations_that_lack_it() {
    let flush = PipeControl::new()
        .with_hdc_flush(true)
        .with_write(0x8000_0000_0000, u64::MAX);
    assert_eq!(
        PipeControl::SCHEMA.first_reserved_bits(Generation::Gen9, flush.dwords()),
        Some((0, 1 << 9))
    );
    assert_eq!(
        PipeControl::SCHEMA.first_reserved_bits(Generation::Gen12Lp, flush.dwords()),
        None
    );
}

#[test]
fn a_buffer_length_is_spread_over_three_fields() {
    let state = RenderSurfaceState::new().with_buffer_length(0x1234_5678 + 1);
    assert_eq!(state.dwords()[2..4], [0x28ac_0078, 0x1220_0000]);
    for length in [1, 128, 129, 1 << 21, (1 << 21) + 4, 1 << 32] {
        assert_eq!(state.with_buffer_length(length).buffer_length(), length);
    }
}

#[test]
fn local_memory_and_scratch_round_up_to_powers_of_two() {
    for (bytes, code, granted) in [
        (0, 0, 0),
        (1, 1, 1024),
        (1024, 1, 1024),
        (1025, 2, 2048),
        (65536, 7, 65536),
    ] {
        let descriptor = InterfaceDescriptor::new().with_slm_bytes(bytes);
        assert_eq!((descriptor.slm_size(), descriptor.slm_bytes()), (code, granted));
    }
    assert_eq!(MediaVfeState::new().with_per_thread_scratch_bytes(3000).dwords()[1], 2);
}

#[test]
fn a_listing_names_the_fields_that_are_set_and_survives_garbage() {
    let fence = PipeControl::new().with_cs_stall(true).with_write(0x2000, 9);
    let dwords = [fence.dwords(), BatchBufferEnd::new().dwords(), &[0x7bff_0009, 1]].concat();
    assert_eq!(
        Listing {
            address: 0x1000,
            dwords: &dwords
        }
        .to_string(),
        "000000001000  PIPE_CONTROL post_sync=WriteImmediate cs_stall address=0x2000 data=9\n\
         000000001018  MI_BATCH_BUFFER_END\n\
         00000000101c  unknown [7bff0009, 00000001]\n"
    );
}

#[test]
fn each_pci_id_stands_once() {
    let mut seen = HashSet::new();
    assert!(DeviceInfo::all().all(|device| seen.insert(device.pci_id)));
}

#[test]
fn a_gpu_is_found_by_short_name_or_pci_id() {
    for info in Product::ALL {
        assert_eq!(DeviceInfo::from_name(info.short_name).unwrap().product, info.product);
        assert_eq!(info.product.info().short_name, info.short_name);
    }
    for name in ["TGL", " 0x9A49 ", "9a49"] {
        let device = DeviceInfo::from_name(name).unwrap();
        assert_eq!(
            (device.name, device.topology.eus()),
            ("Intel(R) Iris(R) Xe Graphics", 96)
        );
    }
    assert_eq!(DeviceInfo::from_name("0x1234"), None);
}
