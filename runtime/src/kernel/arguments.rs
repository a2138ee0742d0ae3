//! The values of a kernel's arguments.
//!
//! They do not keep memory alive: applications keep hundreds of kernels, and expect a released buffer to be freed.

use std::sync::{self, Arc};

use niobe_compiler::kernel::{self as compiled, ArgumentKind};
use niobe_handles::Weak;
use niobe_hw::{DispatchState, Memory};
use opencl_sys::*;
use smallvec::SmallVec;

use super::payload;
use crate::memory::image::ImageRef;
use crate::memory::{AllocationKind, shared};
use crate::sampler::Sampling;
use crate::{Context, Device, Error, Mem, Ref, Result};

/// A surface state covers at most this many bytes.
const LARGEST_SURFACE: usize = (4 << 30) - 1;

/// One argument's value.
#[derive(Clone, Default)]
pub enum Value {
    /// It has not been set.
    #[default]
    Unset,
    /// A scalar, vector or struct.
    Bytes(SmallVec<[u8; 16]>),
    /// A null pointer.
    Null,
    /// A buffer, and whether it [`needs_stateless`] addressing.
    Buffer(Weak<Mem>, bool),
    /// An address in an SVM or USM allocation, and whether it [`needs_stateless`] addressing.
    Pointer(sync::Weak<Memory>, u64, bool),
    /// This many bytes of local memory.
    Local(usize),
    /// An image, and whether it is a VA-API surface, which must be acquired at each launch.
    Image(Weak<Mem>, bool),
    /// A sampler, which the application may release at once.
    Sampler(Sampling),
}

/// Whether a kernel must reach `memory` from `pointer` by 64-bit addresses instead of through a surface state. IGC's
/// stateful code assumes that even a pointer to bytes is aligned like a surface, and drops the low bits.
fn needs_stateless(memory: &Memory, pointer: u64) -> bool {
    memory.size() > LARGEST_SURFACE || !pointer.is_multiple_of(payload::SURFACE_ALIGNMENT)
}

/// Where a local argument of `size` bytes starts, after `end` bytes of local memory.
///
/// IGC's `alignment` misses `aligned` attributes and `void` pointers. A type's alignment divides its size, so the size
/// bounds what the argument can need, up to the alignment of the largest OpenCL type.
fn local_start(end: usize, alignment: u32, size: usize) -> usize {
    let by_size = 1 << (size | Mem::ALIGNMENT).trailing_zeros();
    end.min(usize::MAX / 2)
        .next_multiple_of(by_size.max(alignment as usize))
}

impl Value {
    /// The buffer `mem`.
    pub fn buffer(mem: &Ref<Mem>) -> Self {
        Self::Buffer(mem.downgrade(), needs_stateless(mem.memory(), mem.memory().address()))
    }

    /// The image `mem`.
    pub fn image(mem: &Ref<Mem>) -> Self {
        Self::Image(mem.downgrade(), mem.va_surface().is_some())
    }

    /// The `address` in `memory`.
    pub fn pointer(memory: &Arc<Memory>, address: usize) -> Self {
        let address = address as u64;
        Self::Pointer(Arc::downgrade(memory), address, needs_stateless(memory, address))
    }

    fn is_stateless(&self) -> bool {
        matches!(self, Self::Buffer(_, true) | Self::Pointer(_, _, true))
    }

    /// Whether changing it to `new` leaves the checks of the last launch valid.
    pub(super) fn is_like(&self, new: &Self) -> bool {
        match (self, new) {
            (Self::Unset, _) => false,
            (Self::Local(old), Self::Local(new)) => old == new,
            (Self::Image(_, old), Self::Image(_, new)) => old == new,
            _ => self.is_stateless() == new.is_stateless(),
        }
    }
}

/// The shared memory that a kernel reaches other than through its arguments.
#[derive(Clone, Default)]
pub struct Indirect {
    /// The allocations that the application listed as shared virtual memory, and as unified shared memory.
    pub listed: [Vec<sync::Weak<Memory>>; 2],
    /// The kinds of allocation of which it may reach all.
    pub kinds: Vec<AllocationKind>,
}

/// What keeps the memory of a held launch alive.
#[derive(Default)]
pub struct Owners {
    objects: SmallVec<[Ref<Mem>; 4]>,
    allocations: Vec<Arc<Memory>>,
}

/// All of a kernel's arguments.
#[derive(Clone, Default)]
pub struct Arguments {
    /// It is empty until one is set.
    pub values: Vec<Value>,
    pub indirect: Option<Box<Indirect>>,
}

fn released(index: usize) -> Error {
    error!(
        CL_INVALID_MEM_OBJECT,
        "the memory of argument {index} has been released"
    )
}

impl Arguments {
    #[cold]
    pub fn unset(&mut self, count: usize) {
        self.values = vec![Value::Unset; count];
    }

    /// Fails unless all that `kernel` declares are set.
    pub fn check_set(&self, kernel: &compiled::Kernel) -> Result<()> {
        for (index, argument) in kernel.arguments.iter().enumerate() {
            let is_set = !matches!(self.values.get(index), None | Some(Value::Unset));
            ensure!(
                is_set,
                CL_INVALID_KERNEL_ARGS,
                "argument {index} ({}) of the kernel {} is not set",
                argument.info.name,
                kernel.name
            );
        }
        Ok(())
    }

    /// The VA-API surfaces among them.
    pub fn va_surfaces(&self) -> impl Iterator<Item = Weak<Mem>> {
        self.values.iter().filter_map(|value| match value {
            Value::Image(mem, true) => Some(*mem),
            _ => None,
        })
    }

    #[cold]
    pub fn check_acquired(&self) -> Result<()> {
        self.va_surfaces()
            .filter_map(Weak::upgrade)
            .try_for_each(|mem| mem.check_acquired())
    }

    pub fn need_stateless(&self) -> bool {
        self.values.iter().any(Value::is_stateless)
    }

    /// The bytes of local memory that `kernel` takes with these.
    pub fn local_memory(&self, kernel: &compiled::Kernel) -> usize {
        let mut end = kernel.slm_size as usize;
        for (argument, value) in kernel.arguments.iter().zip(&self.values) {
            if let (&ArgumentKind::Local { alignment, .. }, &Value::Local(size)) = (&argument.kind, value) {
                end = local_start(end, alignment, size).saturating_add(size);
            }
        }
        end
    }

    /// Like [`Arguments::local_memory`], and fails if that is more than the device has.
    pub fn checked_local_memory(&self, kernel: &compiled::Kernel) -> Result<u32> {
        let (size, limit) = (self.local_memory(kernel), Device::LOCAL_MEMORY);
        ensure!(
            size <= limit as usize,
            CL_OUT_OF_RESOURCES,
            "the kernel {} needs {size} bytes of local memory, and there are {limit}",
            kernel.name
        );
        Ok(size as u32)
    }

    /// Keeps alive all that they name.
    pub fn owners(&self) -> Result<Owners> {
        let mut owners = Owners::default();
        for (index, value) in self.values.iter().enumerate() {
            match value {
                Value::Buffer(mem, _) | Value::Image(mem, _) => {
                    owners.objects.push(mem.upgrade().ok_or_else(|| released(index))?)
                }
                Value::Pointer(memory, ..) => owners
                    .allocations
                    .push(memory.upgrade().ok_or_else(|| released(index))?),
                Value::Unset | Value::Bytes(_) | Value::Null | Value::Local(_) | Value::Sampler(_) => {}
            }
        }
        owners.allocations.extend(self.listed());
        Ok(owners)
    }

    fn listed(&self) -> impl Iterator<Item = Arc<Memory>> {
        self.indirect
            .iter()
            .flat_map(|indirect| indirect.listed.iter().flatten())
            .filter_map(sync::Weak::upgrade)
    }

    /// Whether a launch reaches memory that can change with no call on the kernel.
    pub fn reach_all_of_a_kind(&self) -> bool {
        self.indirect
            .as_ref()
            .is_some_and(|indirect| !indirect.kinds.is_empty())
    }

    /// Gives them to a walker of `kernel`.
    pub fn write(&self, kernel: &compiled::Kernel, context: &Context, state: &mut DispatchState<'_>) -> Result<()> {
        // Local arguments follow the kernel's own local variables, whose size its code adds to each offset.
        let own_size = kernel.slm_size as usize;
        let mut local_end = own_size;
        for (index, (argument, value)) in kernel.arguments.iter().zip(&self.values).enumerate() {
            let mut bind = |places, memory: &Arc<Memory>, pointer| {
                state.uses(memory);
                let reach = memory.address()..memory.address() + memory.size() as u64;
                payload::bind_pointer(state, places, reach, pointer);
            };
            match (&argument.kind, value) {
                (ArgumentKind::Buffer(places), Value::Buffer(mem, _)) => {
                    let mem = mem.upgrade().ok_or_else(|| released(index))?;
                    bind(places, mem.memory(), mem.memory().address());
                }
                (ArgumentKind::Buffer(places), Value::Pointer(memory, address, _)) => {
                    bind(places, &memory.upgrade().ok_or_else(|| released(index))?, *address);
                }
                (ArgumentKind::Buffer(places), Value::Null) => payload::bind_pointer(state, places, 0..0, 0),
                (ArgumentKind::Value { size, parts }, Value::Bytes(bytes)) if bytes.len() == *size as usize => {
                    payload::write_value(state.payload, parts, bytes);
                }
                (ArgumentKind::Local { offset, alignment }, Value::Local(size)) => {
                    let start = local_start(local_end, *alignment, *size);
                    if let Some(field) = offset {
                        field.write(state.payload, &((start - own_size) as u32).to_le_bytes());
                    }
                    local_end = start + size;
                }
                (ArgumentKind::Image(places), Value::Image(mem, _)) => {
                    ImageRef::of(&*mem.upgrade().ok_or_else(|| released(index))?)?.bind(places, state);
                }
                (ArgumentKind::Sampler { index, properties }, Value::Sampler(sampling)) => {
                    sampling.bind(*index, properties, state)
                }
                _ => fail!(
                    CL_INVALID_KERNEL_ARGS,
                    "argument {index} of the kernel {} has another type on this device",
                    kernel.name
                ),
            }
        }
        if let Some(indirect) = &self.indirect {
            self.listed().for_each(|memory| state.uses(&memory));
            shared::for_each(context, &indirect.kinds, |memory| state.uses(memory));
        }
        Ok(())
    }
}
