//! What one command or structure may hold, whatever comes before it.

use niobe_commands::{Command, Generation, Layout, PipeControl, Pipeline, PostSync, Schema, register};

use super::{REGISTER_BYTES, Site, demand, is_cautious};
use crate::engine::{Engine, State};

const DESCRIPTOR_TABLE_ALIGNMENT: u32 = 64;

/// The registers that i915 opens to batches, in `intel_workarounds.c`.
const GEN9_WHITELIST: [u32; 5] = [0x2248, 0x7014, 0x7304, 0x731c, 0xb118];
const GEN11_WHITELIST: [u32; 3] = [0x731c, 0xe18c, 0xe194];

pub fn check(site: Site<'_>, state: &State) {
    let (command, generation) = (site.place.command, site.device.generation());
    reserved_bits(site, command.schema(), command.dwords());
    let length = command.dwords().len();
    let expected_length = match command {
        Command::StateBaseAddress(bases) if generation == Generation::Gen9 => bases.shortened().dwords().len(),
        Command::SemaphoreWait(wait) if generation < Generation::Gen12Lp => wait.shortened().dwords().len(),
        Command::StoreDataImm(store) if !store.store_qword() => store.shortened().dwords().len(),
        // Mesa's semaphores keep the short form on Gen12.
        Command::SemaphoreWait(_) => length,
        _ => command.schema().max_dwords,
    };
    demand!(
        site,
        ReservedBits,
        length == expected_length,
        "it has {length} dwords, not {expected_length}"
    );

    match command {
        Command::PipeControl(control) => pipe_control(site, state, control),
        Command::LoadRegisterImm(load) => {
            register_write(site, load.register(), load.mmio_remap());
            if generation == Generation::Gen11 && load.register() == register::L3_CONTROL {
                demand!(
                    site,
                    L3Partition,
                    load.data() & register::L3_ERROR_DETECTION != 0,
                    "bit 9 is clear"
                );
            }
        }
        Command::LoadRegisterReg(copy) => {
            own_register(site, copy.source(), copy.source_mmio_remap());
            register_write(site, copy.destination(), copy.destination_mmio_remap());
        }
        // Intel's driver 22.43 reads the render engine's timestamps from the others.
        Command::StoreRegisterMem(store) if is_cautious() => own_register(site, store.register(), store.mmio_remap()),
        Command::StoreDataImm(store) if store.store_qword() => qword_write(site, store.address()),
        Command::StateComputeMode(_) => {
            demand!(
                site,
                ReservedBits,
                generation >= Generation::Gen12Lp,
                "{generation:?} has no such command"
            );
        }
        Command::MediaInterfaceDescriptorLoad(load) => {
            let is_aligned = load.start().is_multiple_of(DESCRIPTOR_TABLE_ALIGNMENT)
                && load.total_length().is_multiple_of(REGISTER_BYTES);
            demand!(
                site,
                Alignment,
                is_aligned,
                "{} bytes at offset {:#x}",
                load.total_length(),
                load.start()
            );
        }
        Command::GpgpuWalker(walker) => {
            let length = walker.indirect_data_length();
            demand!(
                site,
                Alignment,
                length.is_multiple_of(REGISTER_BYTES),
                "the payload has {length} bytes"
            );
        }
        _ => {}
    }
}

pub fn check_structure<T: Layout>(site: Site<'_>, structure: &T) {
    reserved_bits(site, T::SCHEMA, structure.dwords());
}

fn reserved_bits(site: Site<'_>, schema: &Schema, dwords: &[u32]) {
    if let Some((index, bits)) = schema.first_reserved_bits(site.device.generation(), dwords) {
        site.report(
            niobe_probe::Rule::ReservedBits,
            format_args!("{} has {bits:#x} in dword {index}", schema.name),
        );
    }
}

fn qword_write(site: Site<'_>, address: u64) {
    demand!(
        site,
        Alignment,
        address.is_multiple_of(8),
        "it writes a qword to {address:#x}"
    );
}

fn pipe_control(site: Site<'_>, state: &State, control: &PipeControl) {
    if control.post_sync() != Some(PostSync::None) {
        qword_write(site, control.address());
    }
    let is_gen12 = site.device.generation() == Generation::Gen12Lp;
    let is_gpgpu = state.pipeline == Some(Pipeline::Gpgpu);
    let is_timestamp = control.post_sync() == Some(PostSync::WriteTimestamp);
    // On Arrow Lake-H, Intel's driver sends a render target flush to any engine before it selects a pipeline.
    let has_3d_bits = control.render_target_flush() && is_cautious()
        || control.depth_cache_flush()
        || control.tile_cache_flush()
        || control.depth_stall()
        || control.pixel_scoreboard_stall()
        || control.vf_cache_invalidate();
    let mistakes = [
        (
            site.engine == Engine::Compute && has_3d_bits,
            "the compute engine takes no bits of the 3D pipeline",
        ),
        (
            control.untyped_cache_flush() && !control.hdc_flush(),
            "an untyped cache flush needs an HDC flush",
        ),
        (
            control.tlb_invalidate() && !control.cs_stall(),
            "a TLB invalidation needs a stall",
        ),
        (
            is_gpgpu && control.texture_cache_invalidate() && !control.cs_stall(),
            "a texture invalidation needs a stall",
        ),
        (
            is_timestamp && (control.render_target_flush() || control.pixel_scoreboard_stall()),
            "a timestamp excludes a render target flush and a scoreboard stall",
        ),
        (
            is_gen12 && control.media_state_clear(),
            "clearing media state hangs Gen12",
        ),
        (
            is_gen12 && control.depth_cache_flush() && !control.depth_stall(),
            "a depth flush needs a depth stall (Wa_1409600907)",
        ),
        (
            is_gen12 && is_gpgpu && control.render_target_flush() && is_cautious(),
            "the GPGPU pipeline takes no render target flush (Wa_1606932921)",
        ),
    ];
    for (is_made, explanation) in mistakes {
        demand!(site, PipeControlBits, !is_made, "{explanation}");
    }
}

/// Remapping turns a register of the render engine into that of a compute engine.
fn own_register(site: Site<'_>, offset: u32, is_remapped: bool) {
    let is_own =
        |owner| owner == site.engine || is_remapped && (owner, site.engine) == (Engine::Render, Engine::Compute);
    demand!(
        site,
        RegisterAllowList,
        Engine::owner_of(offset).is_none_or(is_own),
        "{offset:#x} is another engine's"
    );
}

/// The hardware has a list of its own, which is not public. What Intel's driver or Mesa writes stands in for it.
fn register_write(site: Site<'_>, offset: u32, is_remapped: bool) {
    own_register(site, offset, is_remapped);
    let offset = Engine::common_name(offset);
    use register::{DEBUG_CONTROL2, HDC_MODE, L3_ALLOCATION, L3_CONTROL, ROW_CHICKEN4};
    let is_open_here = match site.device.generation() {
        Generation::Gen9 => matches!(offset, L3_CONTROL | DEBUG_CONTROL2) || GEN9_WHITELIST.contains(&offset),
        Generation::Gen11 => {
            matches!(offset, L3_CONTROL | ROW_CHICKEN4 | HDC_MODE) || GEN11_WHITELIST.contains(&offset)
        }
        Generation::Gen12Lp => offset == L3_ALLOCATION,
        Generation::XeHpg => false,
    };
    let is_open_everywhere =
        offset == register::CS_CHICKEN1 || (register::gpr(0)..register::gpr(register::GPR_COUNT)).contains(&offset);
    demand!(
        site,
        RegisterAllowList,
        is_open_here || is_open_everywhere,
        "it writes register {offset:#x}"
    );
}
