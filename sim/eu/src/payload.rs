//! The registers that a thread starts with.

use niobe_isa::REGISTER_SIZE;

use crate::arithmetic::FloatMode;
use crate::memory::{AddressSpace, Window};
use crate::registers::{GENERAL_SIZE, Slot};
use crate::thread::Thread;
use crate::{Cause, Checks, Launch};

/// The most hardware threads in a work-group.
const MAX_THREADS_PER_GROUP: u32 = 64;
/// The thread id shares `r0.5` with a scratch pointer that is aligned to this.
const MAX_THREAD_IDS: u32 = 1024;
const SMALLEST_SCRATCH: u32 = 1024;
const BARRIER_ID_SHIFT: u32 = 24;

/// What all threads of a launch are started from.
pub struct Payload<'a> {
    launch: &'a Launch,
    /// For each thread of a work-group, `r1` onwards: its own data, then the cross-thread data.
    data: Vec<u8>,
    size_per_thread: usize,
    /// What the general registers and local memory hold before they are written, if it is to be garbage.
    garbage: Option<Vec<u8>>,
}

impl<'a> Payload<'a> {
    pub fn new(launch: &'a Launch, memory: &AddressSpace, checks: Checks) -> Result<Self, Cause> {
        let (descriptor, walker) = (&launch.descriptor, &launch.walker);
        let [shared, own] = [descriptor.cross_thread_registers, descriptor.per_thread_registers]
            .map(|count| count as usize * REGISTER_SIZE);
        let require =
            |condition: bool, complaint: &str| if condition { Ok(()) } else { Err(Cause::Invalid(complaint.into())) };
        require(matches!(walker.simd_width, 8 | 16 | 32), "the SIMD width is not 8, 16 or 32")?;
        require(
            (1..=MAX_THREADS_PER_GROUP).contains(&walker.threads_per_group),
            "a work-group does not have 1 to 64 threads",
        )?;
        require(walker.threads_per_group <= launch.thread_ids, "a work-group has more threads than may run at once")?;
        require(shared + own < GENERAL_SIZE, "the indirect data does not fit in a thread's registers")?;

        // In memory the cross-thread data comes first, and only once.
        let mut indirect = vec![0; shared + own * walker.threads_per_group as usize];
        if !indirect.is_empty() {
            memory.starting_at(walker.indirect_data, indirect.len() as u64, false)?.read_bytes(0, &mut indirect);
        }
        let (cross_thread, per_thread) = indirect.split_at(shared);
        let parts =
            (0..walker.threads_per_group as usize).flat_map(|index| [&per_thread[index * own..][..own], cross_thread]);
        let garbage = checks.garbage_seed.map(|seed| {
            let mut garbage = vec![0; GENERAL_SIZE];
            fastrand::Rng::with_seed(seed).fill(&mut garbage);
            garbage
        });
        Ok(Self { launch, data: parts.collect::<Vec<_>>().concat(), size_per_thread: shared + own, garbage })
    }

    /// How many threads can have an id at once.
    pub fn thread_ids(&self) -> u32 {
        self.launch.thread_ids.min(MAX_THREAD_IDS)
    }

    pub fn prepare_local_memory(&self, memory: Window) {
        let Some(garbage) = &self.garbage else { return };
        for offset in (0..memory.size()).step_by(garbage.len()) {
            memory.write_bytes(offset, &garbage[..memory.part(offset, garbage.len() as u64).size() as usize]);
        }
    }

    /// Starts the thread with an `index` in its work-group, which is already set, and an `id` in the GPU.
    #[inline(always)]
    pub fn start(&self, thread: &mut Thread, index: u32, id: u32) {
        let Launch { descriptor, walker, scratch, .. } = self.launch;
        let all_lanes = u32::MAX >> (u32::BITS - walker.simd_width);
        let lanes = if index + 1 == walker.threads_per_group { all_lanes & walker.right_mask } else { all_lanes };
        thread.start(descriptor.kernel_start, lanes);
        thread.ignored_control = if descriptor.keep_denormals { 0 } else { FloatMode::KEEP_SINGLE_DENORMALS };

        let (scratch_size, scratch_pointer) = scratch.map_or((0, 0), |scratch| {
            let pointer = scratch.offset + u64::from(id) * u64::from(scratch.per_thread);
            ((scratch.per_thread / SMALLEST_SCRATCH).trailing_zeros(), pointer as u32)
        });
        let ([x, y, z], barrier) = (thread.group, u32::from(thread.group_in_wave) << BARRIER_ID_SHIFT);
        let r0 = [
            0,
            x,
            barrier,
            descriptor.sampler_states | scratch_size,
            descriptor.binding_table,
            scratch_pointer | id,
            y,
            z,
        ];

        let registers = &mut thread.registers;
        if let Some(garbage) = &self.garbage {
            registers.bytes_mut(Slot::GENERAL, GENERAL_SIZE).copy_from_slice(garbage);
        }
        registers.write(Slot::GENERAL, r0);
        let data = &self.data[index as usize * self.size_per_thread..][..self.size_per_thread];
        registers.bytes_mut(Slot::general(REGISTER_SIZE), data.len()).copy_from_slice(data);
        registers.write(Slot::CONTROL, 0u32);
        // sr0.2 is the dispatch mask, and sr0.3 the vector mask.
        registers.write(Slot::STATE, [0, 0, lanes, lanes]);
    }
}
