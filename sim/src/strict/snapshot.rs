//! A copy of a batch's commands and state as they were submitted, to notice a driver that reuses them too early.
//!
//! A binding table does not say how long it is, so the copy takes more than the GPU will read, by whole blocks.
//! Only what the GPU then does read is compared.

use std::collections::hash_map::Entry;
use std::ops::Range;

use niobe_commands::{BindingTableEntry, Command, InterfaceDescriptor, Layout, RenderSurfaceState};
use niobe_probe::Rule;
use rustc_hash::FxHashMap;

use super::Site;
use super::caches::Footprint;
use super::media::used_payload_bytes;
use crate::engine::{Cursor, Dispatch, FrontEnd, State};
use crate::memory::BatchMemory;

/// Divides a page, so that no block straddles two objects.
const BLOCK_BYTES: usize = 512;
const BLOCK: u64 = BLOCK_BYTES as u64;
const BINDING_TABLE_ENTRIES: usize = 32;
const SAMPLER_BYTES: u64 = 128;
/// Other code in a kernel's place differs within this much.
const CODE_BYTES: u64 = 1024;
/// Ends the walk of a batch that jumps in a circle.
const MAX_COMMANDS: usize = 1 << 22;

#[derive(Default)]
pub struct Snapshot {
    blocks: FxHashMap<u64, Box<[u8; BLOCK_BYTES]>>,
    /// How many walkers, copies and fills the batch has.
    pub work: u32,
}

impl Snapshot {
    /// Walks the batch as far as it is sound, and applies it to `state`.
    pub fn take(memory: &BatchMemory, mut cursor: Cursor, state: &mut State) -> Self {
        let mut snapshot = Self::default();
        for _ in 0..MAX_COMMANDS {
            let Some(address) = cursor.address else { break };
            let Ok(command) = cursor.fetch(memory, address) else {
                break;
            };
            snapshot.keep(memory, address..address + size_of_val(command.dwords()) as u64);
            state.apply(&command);
            snapshot.work += u32::from(matches!(command, Command::BlockCopy(_) | Command::ColorFill(_)));
            if let Ok(Some(dispatch)) = Dispatch::of(&command, state, memory) {
                snapshot.keep_walker(memory, &dispatch);
            }
            if cursor.follow(&command).is_err() {
                break;
            }
        }
        snapshot
    }

    fn keep_walker(&mut self, memory: &BatchMemory, dispatch: &Dispatch) {
        self.work += 1;
        let (surface_heap, [table, samplers]) = (dispatch.bases.surface_base(), dispatch.tables());
        for (_, range) in launch_ranges(dispatch) {
            self.keep(memory, range);
        }
        self.keep(
            memory,
            dispatch.kernel_address()..dispatch.kernel_address() + CODE_BYTES,
        );
        self.keep(memory, samplers..samplers + SAMPLER_BYTES);
        let mut entries = [0u32; BINDING_TABLE_ENTRIES];
        self.keep(memory, table..table + size_of_val(&entries) as u64);
        // A table at the end of its object is read as far as it goes.
        _ = memory.read_into(table, bytemuck::cast_slice_mut(&mut entries));
        for entry in entries {
            let surface = surface_heap + u64::from(BindingTableEntry([entry]).surface_state());
            self.keep(memory, surface..surface + RenderSurfaceState::BYTES as u64);
        }
    }

    fn keep(&mut self, memory: &BatchMemory, range: Range<u64>) {
        for address in blocks_of(&range) {
            if let Entry::Vacant(place) = self.blocks.entry(address)
                && memory.binding_at(address).is_some()
            {
                _ = memory.read_into(address, &mut place.insert(Box::new([0; _]))[..]);
            }
        }
    }

    pub(super) fn verify_walker(
        &self,
        site: Site<'_>,
        dispatch: &Dispatch,
        footprint: &Footprint,
        memory: &BatchMemory,
    ) {
        let state = footprint
            .state
            .iter()
            .map(|range| ("its surface or sampler state", range.clone()));
        let code = footprint
            .code
            .iter()
            .map(|range| ("its code", range.start..range.end.min(range.start + CODE_BYTES)));
        for (what, range) in launch_ranges(dispatch).into_iter().chain(state).chain(code) {
            self.verify(site, memory, what, range);
        }
    }

    pub(super) fn verify(&self, site: Site<'_>, memory: &BatchMemory, what: &str, range: Range<u64>) {
        let mut buffer = [0; BLOCK_BYTES];
        let changed = blocks_of(&range).find_map(|block| {
            let (start, end) = (range.start.max(block), range.end.min(block + BLOCK));
            let before = &self.blocks.get(&block)?[(start - block) as usize..(end - block) as usize];
            let now = &mut buffer[..before.len()];
            memory.read_into(start, now).ok().filter(|()| now != before)?;
            (start..)
                .zip(before.iter().zip(now))
                .find_map(|(address, (old, new))| (old != new).then_some(address))
        });
        if let Some(address) = changed {
            site.report(
                Rule::ChangedAfterSubmit,
                format_args!("{what} has changed at {address:#x}"),
            );
        }
    }
}

/// What the dispatcher reads for a walker.
fn launch_ranges(dispatch: &Dispatch) -> [(&'static str, Range<u64>); 2] {
    let FrontEnd::Media(media) = &dispatch.front_end else {
        return [("its descriptor", 0..0), ("its payload", dispatch.payload())];
    };
    let descriptor = media.descriptor_address..media.descriptor_address + InterfaceDescriptor::BYTES as u64;
    let start = dispatch.payload().start;
    [
        ("its descriptor", descriptor),
        ("its payload", start..start + u64::from(used_payload_bytes(media))),
    ]
}

fn blocks_of(range: &Range<u64>) -> impl Iterator<Item = u64> + use<> {
    (range.start / BLOCK..range.end.div_ceil(BLOCK)).map(|block| block * BLOCK)
}
