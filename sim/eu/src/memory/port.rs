//! How one host thread's messages reach memory: surfaces, address translation, and what strict mode notes.

use std::cell::RefCell;

use bytemuck::Pod;
use niobe_commands::{RenderSurfaceState, SurfaceType};

use super::record::Recorder;
use super::{ADDRESS_MASK, AddressSpace, Window};
use crate::thread::Thread;
use crate::{Access, Cause, Checks, Launch, Mistake, Path};

/// A view is smaller than 4 GiB, so that 32-bit offsets reach all of it and `u32::MAX` is outside it.
const LARGEST_VIEW: u64 = u32::MAX as u64;
const RECENT_VIEWS: usize = 32;
const BINDING_TABLE_ENTRY_SIZE: u64 = 4;
const SURFACE_STATE_ALIGNMENT: u32 = 64;

/// What the addresses of a message refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// Offsets into the buffer with this binding table index.
    Buffer(u8),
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
}

/// A part of a [`Space`] that is contiguous on the host.
#[derive(Clone, Copy)]
struct View<'a> {
    window: Window<'a>,
    /// The address in the space of the window's first byte.
    origin: u64,
    /// The GPU address of the window's first byte, if accesses to it are recorded.
    recorded: Option<u64>,
}

impl View<'_> {
    const EMPTY: Self = Self { window: Window::EMPTY, origin: 0, recorded: None };
}

/// One host thread's way to the memory of a launch.
pub struct Port<'a> {
    pub launch: &'a Launch,
    pub memory: &'a AddressSpace,
    /// The local memory of all work-groups of a wave, one after another.
    local: Window<'a>,
    /// By binding table index. Surface states do not change during a launch.
    buffers: Vec<Option<Buffer>>,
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
            buffers: Vec::new(),
            recent_views: [((Space::Local, Path::State), View::EMPTY); _],
            recorder,
            mistake: None,
            notes_mistakes: checks.kernel_mistakes,
        }
    }

    pub fn into_accesses(self) -> Vec<Access> {
        self.recorder.map(|recorder| recorder.into_inner().into_accesses()).unwrap_or_default()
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
        self.memory.starting_at(address, size, false)?.read(0).ok_or(Cause::Unmapped { address })
    }

    pub fn surface_state(&self, index: u8) -> Result<[u32; 16], Cause> {
        let heap = self.launch.bases.surface_state;
        let table = self.launch.bases.binding_tables + u64::from(self.launch.descriptor.binding_table);
        let entry: u32 = self.state(table + BINDING_TABLE_ENTRY_SIZE * u64::from(index))?;
        let address = heap + u64::from(entry & !(SURFACE_STATE_ALIGNMENT - 1));
        self.record(Path::SurfaceState, address, SURFACE_STATE_ALIGNMENT.into());
        self.state(address)
    }

    fn buffer(&mut self, index: u8) -> Result<Buffer, Cause> {
        let entry = usize::from(index);
        if let Some(Some(buffer)) = self.buffers.get(entry) {
            return Ok(*buffer);
        }
        let state = RenderSurfaceState(self.surface_state(index)?);
        let size = match state.surface_type() {
            Some(SurfaceType::Null) => 0,
            Some(SurfaceType::Buffer) => state.buffer_length() * (u64::from(state.pitch_minus_one()) + 1),
            _ => return Err(Cause::Invalid(format!("binding table entry {index} is not a buffer"))),
        };
        self.buffers.resize(self.buffers.len().max(entry + 1), None);
        Ok(*self.buffers[entry].insert(Buffer { address: state.base_address(), size }))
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
        let scratch = self.launch.scratch.map(|scratch| self.launch.bases.general_state.wrapping_add(scratch.offset));
        let is_scratch =
            scratch.is_some_and(|start| (start & ADDRESS_MASK).wrapping_sub(target - offset) < object.size());
        let recorded = (self.recorder.is_some() && !is_scratch).then_some(target - before);
        Ok(View { window: object.part(offset - before, LARGEST_VIEW.min(limit - origin)), origin, recorded })
    }

    /// Starts the accesses of one message, for all threads of a gang.
    #[inline(always)]
    pub fn cursor(&mut self, space: Space, path: Path) -> Cursor<'_, 'a> {
        let number = match space {
            Space::Buffer(index) => usize::from(index) + 3,
            Space::General => 2,
            Space::Global => 1,
            Space::Local => 0,
        };
        let way = (2 * number + usize::from(path.writes())) % RECENT_VIEWS;
        if self.recent_views[way].0 != (space, path) {
            self.recent_views[way] = ((space, path), View::EMPTY);
        }
        Cursor { port: self, space, path, way }
    }
}

/// Accesses to one space by one path. It remembers the last view, which the next access most likely needs too.
pub struct Cursor<'p, 'a> {
    port: &'p mut Port<'a>,
    space: Space,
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
            Space::Buffer(index) => self.port.buffer(index).map(|buffer| (buffer.address, buffer.size))?,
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
            Space::Buffer(index) => {
                let buffer = self.port.buffer(index)?;
                let mistake = Mistake::BufferOutOfBounds { index, offset: address, size: buffer.size };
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
