//! `EXECBUFFER2`: checks a batch's objects and fences, pins the objects, and queues the batch behind what it depends on.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use niobe_commands::{ADDRESS_MASK, canonical};
use niobe_i915_sys::*;
use niobe_probe::Rule;

use super::error::{Refusal, Result, ensure, require};
use super::syncobj::Syncobj;
use super::user::UserMemory;
use super::{File, Tables};
use crate::engine::{self, Fence, Submission};
use crate::faults::Feature;
use crate::memory::host::PAGE;
use crate::memory::{BatchMemory, Binding, DEVICE_PAGE, Region, Usage};
use crate::process::Process;
use crate::{lock, report};

const MODELLED_FLAGS: u64 =
    I915_EXEC_RING_MASK | I915_EXEC_NO_RELOC | I915_EXEC_HANDLE_LUT | I915_EXEC_BATCH_FIRST | I915_EXEC_FENCE_ARRAY;
const UNMODELLED_FLAGS: u64 =
    I915_EXEC_FENCE_IN | I915_EXEC_FENCE_OUT | I915_EXEC_FENCE_SUBMIT | I915_EXEC_USE_EXTENSIONS;
const OBJECT_FLAGS: u64 = EXEC_OBJECT_NEEDS_FENCE
    | EXEC_OBJECT_WRITE
    | EXEC_OBJECT_SUPPORTS_48B_ADDRESS
    | EXEC_OBJECT_PINNED
    | EXEC_OBJECT_ASYNC
    | EXEC_OBJECT_CAPTURE;
/// Where an object must end unless it supports 48-bit addresses.
const LOW_ZONE_END: u64 = (1 << 32) - PAGE;
const BATCH_ALIGNMENT: u32 = 8;

/// The sync objects of a fence array.
#[derive(Default)]
struct Fences {
    awaited: Vec<Arc<Fence>>,
    to_signal: Vec<Arc<Syncobj>>,
}

impl File {
    pub(super) fn execbuffer(&self, user: &UserMemory, call: &mut drm_i915_gem_execbuffer2) -> Result {
        check_call(call)?;
        let entries: Vec<drm_i915_gem_exec_object2> = user.read_array(call.buffers_ptr, call.buffer_count)?;
        let fence_entries = user.read_array(call.cliprects_ptr, call.num_cliprects)?;
        let context_id = call.rsvd1 as u32;

        let context = self
            .tables()
            .use_context(context_id)?
            .on_ring(call.flags & I915_EXEC_RING_MASK)?;
        if !engine::wait_for_ring_space(&context, self.nonblocking) {
            return Err(Refusal::expected(libc::EWOULDBLOCK));
        }

        let mut tables = self.tables();
        let Fences { mut awaited, to_signal } = tables.fences(&fence_entries)?;
        let address_space = tables.use_context(context_id)?.address_space.clone();
        if context.is_banned() {
            return Err(Refusal::expected(libc::EIO));
        }
        let captures = entries.iter().any(|entry| entry.flags & EXEC_OBJECT_CAPTURE != 0);
        let may_capture = !self.is_xe_hpg() || !context.standing.recoverable.load(Relaxed);
        ensure!(
            may_capture || !captures,
            "a recoverable context cannot have objects captured"
        );
        let bindings = entries
            .iter()
            .map(|entry| self.binding(&tables, entry))
            .collect::<Result<Vec<_>>>()?;
        let start = batch_start(call, &entries, &bindings)?;
        let memory = disjoint(bindings.clone())?;
        if self.is_discrete() {
            awaited.extend(self.place(&bindings)?);
        }
        for binding in &bindings {
            let evicted = lock(&address_space).pin(binding);
            self.wait_for_eviction(binding, &evicted);
        }

        let fence = context.next_fence();
        for (entry, binding) in entries.iter().zip(&bindings) {
            let usage = if entry.flags & EXEC_OBJECT_WRITE == 0 {
                Usage::Read
            } else {
                Usage::Write
            };
            if entry.flags & EXEC_OBJECT_ASYNC == 0 {
                awaited.extend(binding.object.conflicts(usage));
            }
            binding.object.add_user(&fence, usage);
        }
        awaited.extend(tables.use_context(context_id)?.predecessor_of(&fence));
        awaited.retain(|other| other.timeline != fence.timeline);
        to_signal
            .iter()
            .for_each(|syncobj| syncobj.replace(Some(fence.clone())));
        self.gpu.submit(Submission {
            context,
            fence,
            awaited,
            memory,
            start,
        });
        Ok(())
    }

    fn binding(&self, tables: &Tables, entry: &drm_i915_gem_exec_object2) -> Result<Binding> {
        let &drm_i915_gem_exec_object2 {
            handle,
            offset,
            alignment,
            flags,
            ..
        } = entry;
        let object = tables.objects.get(handle)?.clone();
        if flags & EXEC_OBJECT_PINNED == 0 || flags & EXEC_OBJECT_PAD_TO_SIZE != 0 || entry.relocation_count != 0 {
            report::stop(
                Rule::NotModelled,
                "an object that is not pinned, is padded or has relocations",
            );
        }
        ensure!(flags & !OBJECT_FLAGS == 0, "object {handle} has flags {flags:#x}");
        ensure!(
            offset == canonical(offset) && offset % PAGE == 0,
            "{offset:#x} is not a canonical page address"
        );
        let is_aligned = alignment == 0 || alignment.is_power_of_two() && offset % alignment == 0;
        ensure!(is_aligned, "{offset:#x} does not have the alignment {alignment:#x}");

        let may_be_in_device = self.gpu.memory.owns(&object) && object.home.allows(Region::Device);
        ensure!(
            !may_be_in_device || offset % DEVICE_PAGE == 0,
            "{offset:#x} is not the address of a 64 KiB page"
        );

        let address = offset & ADDRESS_MASK;
        let is_low = flags & EXEC_OBJECT_SUPPORTS_48B_ADDRESS == 0;
        let limit = if is_low {
            LOW_ZONE_END
        } else {
            1 << self.gpu.device.product.info().address_bits
        };
        ensure!(
            address + object.size <= limit,
            "the object at {address:#x} ends above {limit:#x}"
        );

        let host = object.pin().map_err(|errno| match errno {
            // On a card, only an execbuffer tells a driver whether pages can be pinned.
            libc::EFAULT if !self.is_discrete() || object.has_been_pinned() => {
                Refusal::mistake(errno, Rule::UserptrMemory, format_args!("the userptr at {address:#x}"))
            }
            _ => Refusal::expected(errno),
        })?;
        Ok(Binding { address, host, object })
    }

    /// Brings the objects into device memory, and gives the batches that must end before others can make way.
    fn place(&self, bindings: &[Binding]) -> Result<Vec<Arc<Fence>>> {
        let (memory, objects) = (&self.gpu.memory, bindings.iter().map(|binding| &binding.object));
        let evicted = memory.place(objects.clone()).map_err(Refusal::expected)?;
        objects
            .filter(|object| !memory.can_expose(object))
            .for_each(|object| Process::current().mappings.revoke(object));
        Ok(evicted
            .iter()
            .filter_map(Weak::upgrade)
            .flat_map(|object| object.conflicts(Usage::Write))
            .collect())
    }

    /// i915 unbinds an object only when it is idle. A batch that has only its last commands left is no hindrance.
    fn wait_for_eviction(&self, binding: &Binding, users: &[Arc<Fence>]) {
        if users.iter().any(|fence| fence.has_work_left()) {
            let address = binding.address;
            report::finding(
                Rule::BusyAddress,
                format_args!("pinning an object at {address:#x} evicts a busy one"),
            );
        }
        engine::wait_for(users, None);
    }
}

impl Tables {
    fn fences(&self, entries: &[drm_i915_gem_exec_fence]) -> Result<Fences> {
        let mut fences = Fences::default();
        for &drm_i915_gem_exec_fence { handle, flags } in entries {
            ensure!(
                flags & !(I915_EXEC_FENCE_WAIT | I915_EXEC_FENCE_SIGNAL) == 0,
                "a fence has flags {flags:#x}"
            );
            let syncobj = self.syncobjs.get(handle)?;
            if flags & I915_EXEC_FENCE_WAIT != 0 {
                let empty = || Refusal::invalid(format_args!("sync object {handle} holds no fence to wait for"));
                fences.awaited.push(syncobj.fence().ok_or_else(empty)?);
            }
            if flags & I915_EXEC_FENCE_SIGNAL != 0 {
                fences.to_signal.push(syncobj.clone());
            }
        }
        Ok(fences)
    }
}

fn check_call(call: &drm_i915_gem_execbuffer2) -> Result {
    let flags = call.flags;
    if flags & UNMODELLED_FLAGS != 0 {
        report::stop(Rule::NotModelled, "an execbuffer with a sync file or extensions");
    }
    ensure!(flags & !MODELLED_FLAGS == 0, "flags {flags:#x} are not allowed");
    if flags & I915_EXEC_FENCE_ARRAY == 0 {
        ensure!(
            call.num_cliprects == 0 && call.cliprects_ptr == 0,
            "there are cliprects but no fence array"
        );
    } else {
        require(Feature::Syncobj, libc::EINVAL)?;
    }
    ensure!(call.buffer_count > 0, "no object is listed");
    ensure!(call.DR1 == 0 && call.DR4 == 0, "DR1 or DR4 is not zero");
    let is_aligned = (call.batch_start_offset | call.batch_len).is_multiple_of(BATCH_ALIGNMENT);
    ensure!(
        is_aligned,
        "the batch's start or length is not a multiple of {BATCH_ALIGNMENT}"
    );
    Ok(())
}

/// The GPU address of the first command.
fn batch_start(
    call: &drm_i915_gem_execbuffer2,
    entries: &[drm_i915_gem_exec_object2],
    bindings: &[Binding],
) -> Result<u64> {
    let index = if call.flags & I915_EXEC_BATCH_FIRST == 0 {
        entries.len() - 1
    } else {
        0
    };
    let (start, length) = (u64::from(call.batch_start_offset), u64::from(call.batch_len));
    ensure!(
        entries[index].flags & EXEC_OBJECT_WRITE == 0,
        "the batch object is flagged as written"
    );
    ensure!(
        start + length.max(1) <= bindings[index].object.size,
        "the batch runs past its object"
    );
    Ok(bindings[index].address + start)
}

/// An object that is listed again at the same address counts once.
fn disjoint(mut bindings: Vec<Binding>) -> Result<BatchMemory> {
    bindings.sort_unstable_by_key(|binding| binding.address);
    bindings.dedup_by(|again, first| {
        let is_repeat = again.address == first.address && Arc::ptr_eq(&again.object, &first.object);
        if is_repeat {
            report::finding(Rule::ListedTwice, format_args!("the object at {:#x}", first.address));
        }
        is_repeat
    });
    BatchMemory::new(bindings).map_err(|[first, second]| {
        Refusal::mistake(
            libc::ENOSPC,
            Rule::ObjectOverlap,
            format_args!("{first:x?} overlaps {second:x?}"),
        )
    })
}
