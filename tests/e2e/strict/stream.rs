//! A driver's submissions and commands on their way to the GPU, in a form that a test can read and change.

use std::ffi::{c_int, c_void};
use std::sync::{Mutex, OnceLock};

use niobe_commands::*;
use niobe_i915_sys::*;
use niobe_probe::Fetched;
use niobe_tests::i915::{Node, pinned};

/// An address that neither driver uses and every GPU has, for an object that a mutation adds.
pub const SPARE: u64 = 0xe_dead_0000;
pub const SPARE_BYTES: u64 = 0x1_0000;

type Hooks = (fn(&mut Submission<'_>), fn(&mut Stream<'_>));

static HOOKS: OnceLock<Hooks> = OnceLock::new();

/// Shows each execbuffer and each command of this process to these functions.
pub fn intercept(on_submit: fn(&mut Submission<'_>), on_command: fn(&mut Stream<'_>)) {
    HOOKS.get_or_init(|| (on_submit, on_command));
    niobe_probe::intercept(ioctl_hook, command_hook);
}

/// An execbuffer.
pub struct Submission<'a> {
    pub node: Node,
    pub call: &'a mut drm_i915_gem_execbuffer2,
    /// Its objects but the batch.
    pub objects: Vec<drm_i915_gem_exec_object2>,
    pub batch: drm_i915_gem_exec_object2,
}

impl Submission<'_> {
    /// Lists a new object at [`SPARE`].
    pub fn add_spare(&mut self) {
        self.objects.push(pinned(self.node.create(SPARE_BYTES), SPARE, 0));
    }
}

extern "C" fn ioctl_hook(fd: c_int, request: libc::Ioctl, argument: *mut c_void) {
    if request_number(request) != request_number(DRM_IOCTL_I915_GEM_EXECBUFFER2.code) {
        return;
    }
    // SAFETY: this request's argument is an execbuffer, which points at its list.
    let (call, mut objects) = unsafe {
        let call = &mut *argument.cast::<drm_i915_gem_execbuffer2>();
        let list = call.buffers_ptr as *const drm_i915_gem_exec_object2;
        let objects = std::slice::from_raw_parts(list, call.buffer_count as usize).to_vec();
        (call, objects)
    };
    let batch = objects.remove(if call.flags & I915_EXEC_BATCH_FIRST == 0 {
        objects.len() - 1
    } else {
        0
    });
    let mut submission = Submission {
        node: Node(fd),
        call,
        objects,
        batch,
    };
    HOOKS.get().unwrap().0(&mut submission);

    let Submission {
        call,
        mut objects,
        batch,
        ..
    } = submission;
    objects.push(batch);
    call.flags &= !I915_EXEC_BATCH_FIRST;
    (call.buffer_count, call.buffers_ptr) = (objects.len() as u32, objects.leak().as_ptr() as u64);
}

/// The state that the driver has sent so far.
#[derive(Clone, Copy)]
pub struct Sent {
    pub bases: StateBaseAddress,
    pub vfe: MediaVfeState,
    pub load: MediaInterfaceDescriptorLoad,
    pub cfe: CfeState,
    pub pool: BindingTablePool,
}

/// The command that is about to run.
pub struct Stream<'a> {
    pub command: Command,
    pub sent: Sent,
    pub fetched: &'a mut Fetched,
}

extern "C" fn command_hook(fetched: &mut Fetched) {
    static SENT: Mutex<Sent> = Mutex::new(Sent {
        bases: StateBaseAddress::new(),
        vfe: MediaVfeState::new(),
        load: MediaInterfaceDescriptorLoad::new(),
        cfe: CfeState::new(),
        pool: BindingTablePool::new(),
    });
    let (command, mut sent) = (Command::decode(fetched.dwords()).unwrap(), SENT.lock().unwrap());
    match command {
        Command::StateBaseAddress(bases) => sent.bases = bases,
        Command::MediaVfeState(vfe) => sent.vfe = vfe,
        Command::MediaInterfaceDescriptorLoad(load) => sent.load = load,
        Command::CfeState(cfe) => sent.cfe = cfe,
        Command::BindingTablePool(pool) => sent.pool = pool,
        _ => {}
    }
    HOOKS.get().unwrap().1(&mut Stream {
        command,
        sent: *sent,
        fetched,
    });
}

impl Stream<'_> {
    pub fn replace(&mut self, commands: &[Command]) {
        self.fetched
            .replace(&commands.iter().flat_map(Command::dwords).copied().collect::<Vec<_>>());
    }

    pub fn walker(&self) -> Option<GpgpuWalker> {
        if let Command::GpgpuWalker(walker) = self.command {
            Some(walker)
        } else {
            None
        }
    }

    pub fn compute_walker(&self) -> Option<ComputeWalker> {
        if let Command::ComputeWalker(walker) = self.command {
            Some(walker)
        } else {
            None
        }
    }

    /// If this is a walker, runs other commands before and after it.
    pub fn around_walker(&mut self, before: &[Command], after: &[Command]) {
        if self.walker().is_some() || self.compute_walker().is_some() {
            self.replace(&[before, &[self.command], after].concat());
        }
    }

    pub fn read<T: Layout>(&self, address: u64) -> T {
        T::from_bytes(&self.fetched.read(address, T::BYTES))
    }

    /// The address of this walker's descriptor.
    pub fn descriptor_address(&self) -> Option<u64> {
        let offset = self.sent.load.start() + self.walker()?.descriptor_index() * InterfaceDescriptor::BYTES as u32;
        Some(self.sent.bases.dynamic_base() + u64::from(offset))
    }

    pub fn descriptor(&self) -> Option<InterfaceDescriptor> {
        Some(self.read(self.descriptor_address()?))
    }

    /// The address of a surface state of this walker.
    pub fn surface_address(&self, index: u32) -> Option<u64> {
        let (heap, pool) = (self.sent.bases.surface_base(), self.sent.pool);
        let tables = if pool.pages() == 0 { heap } else { pool.base() };
        let offset = self.table_offsets()?[0] + index * BindingTableEntry::BYTES as u32;
        Some(
            heap + u64::from(
                self.read::<BindingTableEntry>(tables + u64::from(offset))
                    .surface_state(),
            ),
        )
    }

    /// The offsets of this walker's binding table and samplers.
    pub fn table_offsets(&self) -> Option<[u32; 2]> {
        let inner = self.compute_walker().map(|walker| walker.descriptor());
        let outer = || self.descriptor().map(|it| [it.binding_table(), it.sampler_state()]);
        inner.map(|it| [it.binding_table(), it.sampler_state()]).or_else(outer)
    }

    /// This walker's first surface state.
    pub fn surface(&self) -> Option<RenderSurfaceState> {
        Some(self.read(self.surface_address(0)?))
    }

    pub fn kernel_address(&self) -> Option<u64> {
        Some(self.sent.bases.instruction_base() + self.descriptor()?.kernel_start())
    }

    fn edit<T: Layout>(&mut self, address: Option<u64>, edit: impl FnOnce(T) -> T) {
        if let Some(address) = address {
            self.fetched.write(address, edit(self.read(address)).bytes());
        }
    }

    /// If this is a walker, changes its descriptor in memory.
    pub fn edit_descriptor(&mut self, edit: impl FnOnce(InterfaceDescriptor) -> InterfaceDescriptor) {
        self.edit(self.descriptor_address(), edit);
    }

    /// If this is a walker, changes its first surface state in memory.
    pub fn edit_surface(&mut self, edit: impl FnOnce(RenderSurfaceState) -> RenderSurfaceState) {
        self.edit(self.surface_address(0), edit);
    }

    /// An aligned address inside this walker. It has been fetched, so two qwords there are free to write.
    pub fn writable_address(&self) -> u64 {
        self.fetched.address.next_multiple_of(8)
    }
}
