//! The registers that a thread starts with.

use niobe_isa::REGISTER_SIZE;

use crate::arithmetic::FloatMode;
use crate::memory::{AddressSpace, Window};
use crate::registers::Slot;
use crate::thread::Thread;
use crate::{Cause, Checks, Launch, LocalIds, ThreadData, Walker};

/// The thread id shares `r0.5` with a scratch pointer that is aligned to this.
const IDS_IN_R0: u32 = 1024;
/// The ids that `sr0.0` has room for on Xe-HPG.
const IDS_IN_SR0: u32 = 4096;
const SMALLEST_SCRATCH: u32 = 1024;
/// The top byte of `r0.2` is what a barrier message needs: its id, or on Xe-HPG how many threads take part.
const BARRIER_SHIFT: u32 = 24;
/// Moves a surface state's offset above the thread id in `r0.5`.
const SCRATCH_SURFACE_SHIFT: u32 = 4;

/// What all threads of a launch are started from.
pub struct Payload<'a> {
    launch: &'a Launch,
    /// For each thread of a work-group, `r1` onwards.
    data: Vec<u8>,
    size_per_thread: usize,
    /// How many threads can have an id at once.
    pub thread_ids: u32,
    /// What the general registers and local memory hold before they are written, if it is to be garbage.
    garbage: Option<Vec<u8>>,
}

fn require(condition: bool, complaint: &str) -> Result<(), Cause> {
    if condition {
        Ok(())
    } else {
        Err(Cause::Invalid(complaint.into()))
    }
}

impl<'a> Payload<'a> {
    pub fn new(launch: &'a Launch, memory: &AddressSpace, checks: Checks) -> Result<Self, Cause> {
        let walker = &launch.walker;
        let (most_threads, most_ids) = match walker.thread_data {
            ThreadData::Pushed { .. } => (64, IDS_IN_R0),
            ThreadData::Loaded { .. } => (128, IDS_IN_SR0),
        };
        let (threads, thread_ids) = (walker.threads_per_group, launch.thread_ids.min(most_ids));
        require(
            matches!(walker.simd_width, 8 | 16 | 32),
            "the SIMD width is not 8, 16 or 32",
        )?;
        if !(1..=most_threads).contains(&threads) {
            return Err(Cause::Invalid(format!(
                "a work-group does not have 1 to {most_threads} threads"
            )));
        }
        require(
            threads <= thread_ids,
            "a work-group has more threads than may run at once",
        )?;

        let data = match walker.thread_data {
            ThreadData::Pushed {
                address,
                cross_thread_registers: shared,
                per_thread_registers: own,
            } => {
                let fits = ((shared + own) as usize) < launch.registers();
                require(fits, "the indirect data does not fit in a thread's registers")?;
                pushed_data(
                    memory,
                    address,
                    [shared, own].map(|count| count as usize * REGISTER_SIZE),
                    threads as usize,
                )?
            }
            ThreadData::Loaded {
                local_ids, inline_data, ..
            } => emitted_data(walker, local_ids, inline_data)?,
        };
        let garbage = checks.garbage_seed.map(|seed| {
            let mut garbage = vec![0; launch.registers() * REGISTER_SIZE];
            fastrand::Rng::with_seed(seed).fill(&mut garbage);
            garbage
        });
        Ok(Self {
            launch,
            size_per_thread: data.len() / threads as usize,
            data,
            thread_ids,
            garbage,
        })
    }

    pub fn prepare_local_memory(&self, memory: Window) {
        let Some(garbage) = &self.garbage else { return };
        for offset in (0..memory.size()).step_by(garbage.len()) {
            memory.write_bytes(
                offset,
                &garbage[..memory.part(offset, garbage.len() as u64).size() as usize],
            );
        }
    }

    /// Starts the thread with an `index` in its work-group. The work-group and the thread's id are already set.
    #[inline(always)]
    pub fn start(&self, thread: &mut Thread, index: u32) {
        let Launch { descriptor, walker, .. } = self.launch;
        let all_lanes = u32::MAX >> (u32::BITS - walker.simd_width);
        let lanes = if index + 1 == walker.threads_per_group {
            all_lanes & walker.right_mask
        } else {
            all_lanes
        };
        thread.start(descriptor.kernel_start, lanes);
        thread.index = index as u8;
        thread.ignored_control = if descriptor.keep_denormals {
            0
        } else {
            FloatMode::KEEP_SINGLE_DENORMALS
        };

        let (r0, place) = self.identity(thread, index);
        let registers = &mut thread.registers;
        if let Some(garbage) = &self.garbage {
            registers
                .bytes_mut(Slot::GENERAL, garbage.len())
                .copy_from_slice(garbage);
        }
        registers.write(Slot::GENERAL, r0);
        let data = &self.data[index as usize * self.size_per_thread..][..self.size_per_thread];
        registers
            .bytes_mut(Slot::general(REGISTER_SIZE), data.len())
            .copy_from_slice(data);
        registers.write(Slot::CONTROL, 0u32);
        // sr0.2 is the dispatch mask, and sr0.3 the vector mask.
        registers.write(Slot::STATE, [place, 0, lanes, lanes]);
    }

    /// A thread's `r0` and `sr0.0`.
    #[inline(always)]
    fn identity(&self, thread: &Thread, index: u32) -> ([u32; 8], u32) {
        let Launch {
            descriptor,
            walker,
            scratch,
            ..
        } = self.launch;
        let (samplers, table) = (descriptor.sampler_states, descriptor.binding_table);
        let ([x, y, z], id) = (thread.group, thread.id);
        match walker.thread_data {
            ThreadData::Pushed { .. } => {
                let (scratch_size, scratch_pointer) = scratch.map_or((0, 0), |scratch| {
                    let pointer = scratch.offset + u64::from(id) * u64::from(scratch.per_thread);
                    ((scratch.per_thread / SMALLEST_SCRATCH).trailing_zeros(), pointer as u32)
                });
                let barrier = u32::from(thread.group_in_wave) << BARRIER_SHIFT;
                (
                    [
                        0,
                        x,
                        barrier,
                        samplers | scratch_size,
                        table,
                        scratch_pointer | id,
                        y,
                        z,
                    ],
                    0,
                )
            }
            ThreadData::Loaded {
                offset,
                scratch_surface,
                ..
            } => {
                let barrier = walker.threads_per_group << BARRIER_SHIFT | index;
                let scratch = (scratch_surface << SCRATCH_SURFACE_SHIFT) | (id % IDS_IN_R0);
                // The thread, execution unit, subslice and slice numbers make up the id. Bits 3 and 6 are reserved.
                let place = id & 0b111 | (id >> 3 & 0b11) << 4 | id >> 5 << 7;
                ([offset, x, barrier, samplers, table, scratch, y, z], place)
            }
        }
    }
}

/// For each thread its own data, then the shared data. In memory the shared data comes first, and only once.
fn pushed_data(
    memory: &AddressSpace,
    address: u64,
    [shared, own]: [usize; 2],
    threads: usize,
) -> Result<Vec<u8>, Cause> {
    let mut indirect = vec![0; shared + own * threads];
    if !indirect.is_empty() {
        memory
            .starting_at(address, indirect.len() as u64, false)?
            .read_bytes(0, &mut indirect);
    }
    let (cross_thread, per_thread) = indirect.split_at(shared);
    Ok(Vec::from_iter((0..threads).flat_map(|index| [&per_thread[index * own..][..own], cross_thread])).concat())
}

/// For each thread its local ids, as a word for each lane and whole registers for each axis, then the inline data.
fn emitted_data(walker: &Walker, ids: LocalIds, inline_data: Option<[u32; 8]>) -> Result<Vec<u8>, Cause> {
    let [first, second, third] = ids.walk_order;
    let counts_in_bits = ids.size[first].is_power_of_two() && ids.size[second].is_power_of_two();
    require(
        !ids.generate || counts_in_bits,
        "local ids are generated, but a faster axis is not a power of two long",
    )?;
    let local_id = |item: u32, axis: usize| match axis {
        _ if !ids.generate => 0,
        _ if axis == third => item / (ids.size[first] * ids.size[second]),
        _ if axis == second => item / ids.size[first] % ids.size[second],
        _ => item % ids.size[first],
    };
    let mut data = Vec::new();
    for first_item in (0..walker.threads_per_group).map(|thread| thread * walker.simd_width) {
        for axis in (0..3).filter(|axis| ids.emit >> axis & 1 != 0) {
            let items = first_item..first_item + walker.simd_width;
            data.extend(items.flat_map(|item| (local_id(item, axis) as u16).to_le_bytes()));
            data.resize(data.len().next_multiple_of(REGISTER_SIZE), 0);
        }
        data.extend(inline_data.iter().flat_map(bytemuck::bytes_of));
    }
    Ok(data)
}
