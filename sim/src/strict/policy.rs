//! Cache policies: the entries of the MOCS tables that i915 programs (`intel_mocs.c`), and where each may be used.

use std::ops::Range;
use std::time::Duration;

use niobe_commands::{DeviceInfo, Generation, Product, RenderSurfaceState, StateBaseAddress, SurfaceType};

use super::ranges::{Ranges, common_address};
use super::{Site, demand, is_cautious};
use crate::memory::BatchMemory;

const CACHE_LINE: u64 = 64;
const WATCH_TIME: Duration = Duration::from_micros(100);

/// The innermost cache that an entry uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Policy {
    BypassesL3,
    L3,
    L1,
}

/// `None` for an entry that is reserved, undefined or not coherent with the CPU.
fn policy(device: DeviceInfo, index: u32) -> Option<Policy> {
    use Generation::{Gen9, Gen11, Gen12Lp, XeHpg};
    match (device.generation(), index) {
        (XeHpg, _) if device.product.info().has_vram => match index {
            0..=2 => Some(Policy::BypassesL3),
            _ => (index == 3).then_some(Policy::L3),
        },
        (XeHpg, 1 | 14) => Some(Policy::L3),
        (XeHpg, _) => matches!(index, 2..=9 | 15).then_some(Policy::BypassesL3),
        (Gen9 | Gen11, 0) => Some(Policy::BypassesL3),
        (Gen9 | Gen11, 1) | (_, 2) => Some(Policy::L3),
        // i915 fills the rest of Gen9's table with entry 1, and Intel's driver relies on that.
        (Gen9, _) => (!is_cautious()).then_some(Policy::L3),
        (_, 16 | 17) if device.product == Product::ElkhartLake => None,
        (_, 3 | 5 | 6 | 8 | 10 | 12 | 14 | 16) | (Gen12Lp, 60) => Some(Policy::BypassesL3),
        (_, 4..=23) | (Gen12Lp, 61) => Some(Policy::L3),
        (Gen12Lp, 48..=51) => Some(Policy::L1),
        _ => None,
    }
}

pub fn check_entry(site: Site<'_>, what: &str, index: u32) {
    demand!(
        site,
        CachePolicy,
        policy(site.device, index).is_some(),
        "the {what} policy is entry {index}"
    );
}

pub fn check_bases(site: Site<'_>, bases: &StateBaseAddress) {
    let check = |what, index| check_entry(site, what, index);
    check("stateless", bases.stateless_mocs());
    check("instruction", bases.instruction_mocs());
    // Intel's driver leaves these at zero, which Gen12 reserves.
    if is_cautious() {
        check("general state", bases.general_mocs());
        check("surface state", bases.surface_mocs());
        check("dynamic state", bases.dynamic_mocs());
    }
    if is_cautious() && !site.is_xe_hpg() {
        check("indirect object", bases.indirect_mocs());
    }
}

/// Checks a surface that a walker used, given all that the walker wrote.
pub fn check_surface(site: Site<'_>, surface: &RenderSurfaceState, writes: [&Ranges; 2], memory: &BatchMemory) {
    if surface.surface_type() == Some(SurfaceType::Null) {
        return;
    }
    let (start, index) = (surface.base_address(), surface.mocs());
    let policy = policy(site.device, index);
    demand!(
        site,
        CachePolicy,
        policy.is_some(),
        "the surface at {start:#x} has entry {index}"
    );
    if surface.surface_type() != Some(SurfaceType::Buffer) {
        return;
    }
    let end = start + surface.buffer_length() * u64::from(surface.pitch_minus_one() + 1);
    let is_written = |range: Range<u64>| {
        !range.is_empty()
            && writes
                .iter()
                .any(|list| common_address(std::slice::from_ref(&range), list).is_some())
    };
    if policy == Some(Policy::L1) {
        demand!(
            site,
            CachePolicy,
            !is_written(start..end),
            "it writes the buffer at {start:#x} through L1"
        );
    }
    if policy == Some(Policy::L3)
        && memory
            .binding_at(start)
            .is_some_and(|binding| binding.object.is_userptr())
    {
        let line_of = |address: u64| address - address % CACHE_LINE..(address | (CACHE_LINE - 1)) + 1;
        let (first, last) = (line_of(start), line_of(end - 1));
        for (line, outside) in [(first.clone(), first.start..start), (last.clone(), end..last.end)] {
            let is_shared = !outside.is_empty() && is_written(line) && cpu_is_writing(memory, outside.clone());
            demand!(
                site,
                SharedCacheLine,
                !is_shared,
                "the CPU writes {:#x}, beside {start:#x}..{end:#x}",
                outside.start
            );
        }
    }
}

/// Watches part of a line that is dirty in L3. Writing the line back would undo whatever the CPU writes meanwhile.
fn cpu_is_writing(memory: &BatchMemory, range: Range<u64>) -> bool {
    let read = || {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        memory.read_into(range.start, &mut bytes).ok().map(|()| bytes)
    };
    let before = read();
    std::thread::sleep(WATCH_TIME);
    read() != before
}
