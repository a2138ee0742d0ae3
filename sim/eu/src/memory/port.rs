//! How one host thread's messages reach memory: surfaces, address translation, and what strict mode notes.

use std::cell::RefCell;
use std::rc::Rc;

use bytemuck::Pod;
use niobe_commands::{RenderSurfaceState, SurfaceType};
use rustc_hash::FxHashMap;

use super::record::Recorder;
use super::{ADDRESS_MASK, AddressSpace, Window};
use crate::step::Compiled;
use crate::thread::Thread;
use crate::{Access, Binding, Cause, Checks, Isa, Launch, Mistake, Path};

/// A view is smaller than 4 GiB, so that 32-bit offsets reach all of it and `u32::MAX` is outside it.
const LARGEST_VIEW: u64 = u32::MAX as u64;
const RECENT_VIEWS: usize = 32;
const BINDING_TABLE_ENTRY_SIZE: u64 = 4;
const SURFACE_STATE_ALIGNMENT: u32 = 64;

/// What the addresses of a message refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// Offsets into a buffer, or into the thread's part of a scratch surface.
    Buffer(Binding),
    /// Offsets into the work-group's local memory.
    Local,
    /// 32-bit offsets from the general state base.
    General,
    /// 64-bit GPU addresses.
    Global,
}

impl Space {
    /// The bits of a 32-bit address that hardware looks at. The compiler sets a high one in pointers to local memory,
    /// to tell them from null.
    pub fn significant_bits(self) -> u32 {
        if self == Self::Local { 0xffff } else { u32::MAX }
    }
}

/// A buffer's surface.
#[derive(Clone, Copy)]
struct Buffer {
    address: u64,
    size: u64,
    /// The bytes for each thread id, if it is a scratch surface.
    per_thread: Option<u64>,
}

/// A part of a [`Space`] that is contiguous on the host.
#[derive(Clone, Copy)]
struct View<'a> {
    window: Window<'a>,
    /// The address in the space of the window's first byte.
    origin: u64,
    /// The GPU address of the window's first byte, if accesses to it are recorded.
    recorded: Option<u64>,
    /// The bytes for each thread id, if the window is a whole scratch surface. Otherwise zero.
    per_thread: u64,
}

impl View<'_> {
    const EMPTY: Self = Self {
        window: Window::EMPTY,
        origin: 0,
        recorded: None,
        per_thread: 0,
    };
}

/// One host thread's way to the memory of a launch.
pub struct Port<'a> {
    pub launch: &'a Launch,
    pub memory: &'a AddressSpace,
    /// The local memory of all work-groups of a wave, one after another.
    local: Window<'a>,
    /// Surface states do not change during a launch.
    buffers: FxHashMap<Binding, Buffer>,
    /// The messages whose descriptors were in registers, by instruction and descriptors.
    pub messages: FxHashMap<(u32, [u32; 2]), Rc<Compiled>>,
    /// The last views of some spaces and paths.
    recent_views: [((Space, Path), View<'a>); RECENT_VIEWS],
    recorder: Option<RefCell<Recorder>>,
    /// The first mistake since this was last taken, and the work-group that made it.
    pub mistake: Option<(Mistake, [u32; 3])>,
    pub notes_mistakes: bool,
}

impl<'a> Port<'a> {
    pub fn new(launch: &'a Launch, memory: &'a AddressSpace, local: Window<'a>, checks: Checks) -> Self {
        let recorder = checks.record_accesses.then(RefCell::default);
        Self {
            launch,
            memory,
            local,
            buffers: FxHashMap::default(),
            messages: FxHashMap::default(),
            recent_views: [((Space::Local, Path::State), View::EMPTY); _],
            recorder,
            mistake: None,
            notes_mistakes: checks.kernel_mistakes,
        }
    }

    pub fn into_accesses(self) -> Vec<Access> {
        self.recorder
            .map(|recorder| recorder.into_inner().into_accesses())
            .unwrap_or_default()
    }

    pub fn record(&self, path: Path, address: u64, size: u64) {
        if let Some(recorder) = &self.recorder {
            recorder.borrow_mut().add(path, address & ADDRESS_MASK, size);
        }
    }

    pub fn note(&mut self, mistake: Mistake, thread: &Thread) {
        if self.notes_mistakes {
            self.mistake.get_or_insert((mistake, thread.group));
        }
    }

    pub fn state<T: Pod>(&self, address: u64) -> Result<T, Cause> {
        let size = size_of::<T>() as u64;
        self.record(Path::State, address, size);
        self.memory
            .starting_at(address, size, false)?
            .read(0)
            .ok_or(Cause::Unmapped { address })
    }

    pub fn surface_state(&self, binding: Binding) -> Result<[u32; 16], Cause> {
        let bases = &self.launch.bases;
        let (heap, offset) = match binding {
            Binding::Table(index) => {
                let table = bases.binding_tables + u64::from(self.launch.descriptor.binding_table);
                (
                    bases.surface_state,
                    self.state(table + BINDING_TABLE_ENTRY_SIZE * u64::from(index))?,
                )
            }
            Binding::State(offset) => (bases.surface_state, offset),
            Binding::Bindless(offset) => (bases.bindless_surface_state, offset),
        };
        let address = heap + u64::from(offset & !(SURFACE_STATE_ALIGNMENT - 1));
        self.record(Path::SurfaceState, address, SURFACE_STATE_ALIGNMENT.into());
        self.state(address)
    }

    fn buffer(&mut self, binding: Binding) -> Result<Buffer, Cause> {
        if let Some(buffer) = self.buffers.get(&binding) {
            return Ok(*buffer);
        }
        let state = RenderSurfaceState(self.surface_state(binding)?);
        let pitch = u64::from(state.pitch_minus_one()) + 1;
        let (size, per_thread) = match state.surface_type() {
            Some(SurfaceType::Null) => (0, None),
            Some(SurfaceType::Buffer) => (state.buffer_length() * pitch, None),
            Some(SurfaceType::Scratch) if self.launch.isa == Isa::XeHpg => (state.buffer_length() * pitch, Some(pitch)),
            _ => return Err(Cause::Invalid(format!("the surface at {binding} is not a buffer"))),
        };
        Ok(*self.buffers.entry(binding).or_insert(Buffer {
            address: state.base_address(),
            size,
            per_thread,
        }))
    }

    /// The local memory of one of the wave's work-groups.
    #[inline(always)]
    pub fn local_memory(&self, group_in_wave: u8) -> Window<'a> {
        let size = u64::from(self.launch.descriptor.local_memory_size);
        self.local.part(u64::from(group_in_wave) * size, size)
    }

    /// The view around `address`, in a space that starts at the GPU address `base` and ends after `limit` bytes.
    fn view(&self, base: u64, limit: u64, address: u64, write: bool) -> Result<View<'a>, Cause> {
        let target = base.wrapping_add(address) & ADDRESS_MASK;
        let (object, offset) = self.memory.object_at(target, write)?;
        let before = offset.min(address).min(LARGEST_VIEW / 2);
        let origin = address - before;
        let scratch = self
            .launch
            .scratch
            .map(|scratch| self.launch.bases.general_state.wrapping_add(scratch.offset));
        let is_scratch =
            scratch.is_some_and(|start| (start & ADDRESS_MASK).wrapping_sub(target - offset) < object.size());
        let recorded = (self.recorder.is_some() && !is_scratch).then_some(target - before);
        Ok(View {
            window: object.part(offset - before, LARGEST_VIEW.min(limit - origin)),
            origin,
            recorded,
            per_thread: 0,
        })
    }

    /// Starts the accesses of one message, for all threads of a gang.
    #[inline(always)]
    pub fn cursor(&mut self, space: Space, path: Path) -> Cursor<'_, 'a> {
        let number = match space {
            Space::Buffer(Binding::Table(index)) => usize::from(index) + 3,
            Space::Buffer(Binding::State(offset) | Binding::Bindless(offset)) => {
                (offset / SURFACE_STATE_ALIGNMENT) as usize + 3
            }
            Space::General => 2,
            Space::Global => 1,
            Space::Local => 0,
        };
        let way = (2 * number + usize::from(path.writes())) % RECENT_VIEWS;
        if self.recent_views[way].0 != (space, path) {
            self.recent_views[way] = ((space, path), View::EMPTY);
        }
        Cursor {
            port: self,
            space,
            path,
            way,
        }
    }
}

/// Accesses to one space by one path. It remembers the last view, which the next access most likely needs too.
pub struct Cursor<'p, 'a> {
    port: &'p mut Port<'a>,
    pub space: Space,
    path: Path,
    /// Which of the port's recent views is the current one.
    way: usize,
}

impl<'a> Cursor<'_, 'a> {
    #[inline(always)]
    fn view(&self) -> &View<'a> {
        &self.port.recent_views[self.way % RECENT_VIEWS].1
    }

    /// The current view's window, and the address of its first byte.
    #[inline(always)]
    pub fn current_view(&self, thread: &Thread) -> (Window<'a>, u64) {
        if self.space == Space::Local {
            (self.port.local_memory(thread.group_in_wave), 0)
        } else if self.view().per_thread != 0 {
            let View { window, per_thread, .. } = *self.view();
            (window.part(u64::from(thread.id) * per_thread, per_thread), 0)
        } else {
            (self.view().window, self.view().origin)
        }
    }

    /// Whether accesses to the current view must be passed to [`Self::record`].
    #[inline(always)]
    pub fn is_recorded(&self) -> bool {
        self.view().recorded.is_some()
    }

    /// Makes the view around `address` current, and returns its window and the address's offset there. The window is
    /// empty if the address is outside the bounds of a buffer.
    #[inline(always)]
    pub fn seek(&mut self, address: u64, thread: &Thread) -> Result<(Window<'a>, u64), Cause> {
        if self.space != Space::Local && address.wrapping_sub(self.view().origin) >= self.view().window.size() {
            self.port.recent_views[self.way].1 = self.find_view(address)?;
        }
        let (window, origin) = self.current_view(thread);
        Ok((window, address.wrapping_sub(origin)))
    }

    fn find_view(&mut self, address: u64) -> Result<View<'a>, Cause> {
        let (base, limit) = match self.space {
            Space::Buffer(binding) => match self.port.buffer(binding)? {
                Buffer {
                    address,
                    size,
                    per_thread: Some(per_thread),
                } => {
                    return Ok(View {
                        window: self.port.memory.starting_at(address, size, true)?.part(0, size),
                        per_thread,
                        ..View::EMPTY
                    });
                }
                Buffer { address, size, .. } => (address, size),
            },
            Space::General => (self.port.launch.bases.general_state, 1 << u32::BITS),
            Space::Global | Space::Local => (0, u64::MAX),
        };
        match self.space {
            Space::Buffer(_) if address >= limit => Ok(View::EMPTY),
            Space::General if address >= limit => Err(Cause::Invalid("a 32-bit address wraps around".into())),
            _ => self.port.view(base, limit, address, self.path.writes()),
        }
    }

    /// Notes an access to the current view.
    #[inline(always)]
    pub fn record(&mut self, offset: u64, size: u64) {
        if let (Some(start), Some(recorder)) = (self.view().recorded, &mut self.port.recorder) {
            recorder.get_mut().add(self.path, start + offset, size);
        }
    }

    /// Makes one access of `size` bytes with `operation`. Gives nothing if hardware would drop it as out of bounds.
    #[inline(always)]
    pub fn access<T>(
        &mut self,
        address: u64,
        size: usize,
        thread: &Thread,
        operation: impl FnOnce(Window, u64) -> Option<T>,
    ) -> Result<Option<T>, Cause> {
        let (window, offset) = self.seek(address, thread)?;
        let result = operation(window, offset);
        match result {
            Some(_) => self.record(offset, size as u64),
            None => self.explain_miss(address, size as u64, thread)?,
        }
        Ok(result)
    }

    /// Notes an access that is out of bounds, or says why one that is not could not be made.
    #[cold]
    fn explain_miss(&mut self, address: u64, size: u64, thread: &Thread) -> Result<(), Cause> {
        let mistake = match self.space {
            Space::Local => Some(Mistake::LocalOutOfBounds {
                offset: address,
                size: self.port.launch.descriptor.local_memory_size.into(),
            }),
            Space::Buffer(binding) => {
                let buffer = self.port.buffer(binding)?;
                if let Some(per_thread) = buffer.per_thread {
                    return Err(Cause::Invalid(format!(
                        "thread {} accesses offset {address} of a scratch surface that has {per_thread} bytes for each of {} threads",
                        thread.id,
                        buffer.size / per_thread
                    )));
                }
                let mistake = Mistake::BufferOutOfBounds {
                    binding,
                    offset: address,
                    size: buffer.size,
                };
                (address + size > buffer.size).then_some(mistake)
            }
            Space::General | Space::Global => None,
        };
        let Some(mistake) = mistake else {
            self.find_view(address.wrapping_add(size - 1))?;
            return Err(Cause::NotModelled("an access that spans two objects".into()));
        };
        self.port.note(mistake, thread);
        Ok(())
    }
}
