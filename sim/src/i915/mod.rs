//! The kernel driver: an open render node and the ioctls on it.
//!
//! Arguments are checked as in i915's source, and refused with the same error numbers. No ioctl sleeps for a batch while
//! it holds its file's lock, except an execbuffer that evicts a busy object, which also blocks others in i915.

mod address_space;
mod context;
mod create;
mod error;
mod execbuffer;
mod gem;
mod handles;
mod mmap;
mod prime;
mod query;
mod syncobj;
mod user;

use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex, MutexGuard};

use niobe_commands::Generation;
use niobe_i915_sys::*;
use niobe_probe::{Counter, Rule};

use self::address_space::AddressSpace;
use self::context::ContextEntry;
use self::error::{Refusal, Result};
use self::handles::Handles;
use self::syncobj::Syncobj;
use self::user::UserMemory;
use crate::engine::{Client, Gpu};
use crate::memory::Object;
use crate::process::Process;
use crate::statistics::{self, Live};
use crate::{lock, report};

/// An open render node.
pub struct File {
    gpu: &'static Gpu,
    client: Arc<Client>,
    nonblocking: bool,
    tables: Mutex<Tables>,
    _live: Live,
}

struct Tables {
    objects: Handles<Arc<Object>>,
    default_context: ContextEntry,
    contexts: Handles<ContextEntry>,
    address_spaces: Handles<Arc<Mutex<AddressSpace>>>,
    syncobjs: Handles<Arc<Syncobj>>,
}

/// Ioctls that only free something. They neither sleep nor allocate, so no fault is injected into them.
const RELEASES: [libc::Ioctl; 4] = [
    DRM_IOCTL_GEM_CLOSE.code,
    DRM_IOCTL_SYNCOBJ_DESTROY.code,
    DRM_IOCTL_I915_GEM_CONTEXT_DESTROY.code,
    DRM_IOCTL_I915_GEM_VM_DESTROY.code,
];

impl File {
    pub fn new(gpu: &'static Gpu, nonblocking: bool) -> Self {
        let client = Arc::<Client>::default();
        let tables = Tables {
            objects: Handles::new("GEM handle", Some(Counter::LiveHandles)),
            default_context: ContextEntry::for_new_file(gpu, &client),
            contexts: Handles::new("context", Some(Counter::LiveContexts)),
            address_spaces: Handles::new("address space", None),
            syncobjs: Handles::new("sync object", Some(Counter::LiveSyncobjs)),
        };
        Self {
            gpu,
            client,
            nonblocking,
            tables: Mutex::new(tables),
            _live: Live::new(Counter::LiveFiles),
        }
    }

    fn is_xe_hpg(&self) -> bool {
        self.gpu.device.generation() == Generation::XeHpg
    }

    fn is_discrete(&self) -> bool {
        self.gpu.device.product.info().has_vram
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        lock(&self.tables)
    }

    /// Answers an ioctl; the error is an error number.
    ///
    /// # Safety
    /// `argument`, and each pointer in it that is not null, must point at what the request says.
    pub unsafe fn ioctl(&self, request: libc::Ioctl, argument: *mut c_void) -> std::result::Result<(), c_int> {
        statistics::count_ioctl(request as u8);
        let injected = (!RELEASES.contains(&request))
            .then(|| Process::current().faults.ioctl_error())
            .flatten();
        // SAFETY: the caller's promise.
        let user = unsafe { UserMemory::new() };
        let result = match injected {
            Some(errno) => Err(Refusal::expected(errno)),
            None => self.dispatch(&user, request, argument.expose_provenance() as u64),
        };
        let name = || name_of(request);
        match &result {
            Ok(()) => report::trace(format_args!("{}", std::fmt::from_fn(|out| out.write_str(name())))),
            Err(refusal) => refusal.report(name()),
        }
        result.map_err(|refusal| refusal.errno)
    }

    fn dispatch(&self, user: &UserMemory, request: libc::Ioctl, argument: u64) -> Result {
        macro_rules! handlers {
            ($($name:ident => $handler:ident $(($user:ident))?,)+) => {
                $(if request_number(request) == request_number($name.code) {
                    return user.with_argument($name, request, argument, |argument| self.$handler($($user,)? argument));
                })+
            };
        }
        handlers! {
            DRM_IOCTL_I915_GEM_EXECBUFFER2 => execbuffer(user),
            DRM_IOCTL_VERSION => version(user),
            DRM_IOCTL_GET_CAP => get_cap,
            DRM_IOCTL_I915_GETPARAM => get_param(user),
            DRM_IOCTL_I915_QUERY => query(user),
            DRM_IOCTL_I915_REG_READ => read_register,
            DRM_IOCTL_I915_GEM_GET_APERTURE => get_aperture,
            DRM_IOCTL_I915_GEM_CREATE => create,
            DRM_IOCTL_I915_GEM_CREATE_EXT => create_ext(user),
            DRM_IOCTL_I915_GEM_USERPTR => userptr,
            DRM_IOCTL_GEM_CLOSE => close_object,
            DRM_IOCTL_PRIME_HANDLE_TO_FD => export,
            DRM_IOCTL_PRIME_FD_TO_HANDLE => import,
            DRM_IOCTL_I915_GEM_MMAP => legacy_mmap,
            DRM_IOCTL_I915_GEM_MMAP_OFFSET => mmap_offset,
            DRM_IOCTL_I915_GEM_SET_DOMAIN => set_domain,
            DRM_IOCTL_I915_GEM_SET_CACHING => set_caching,
            DRM_IOCTL_I915_GEM_GET_CACHING => get_caching,
            DRM_IOCTL_I915_GEM_SET_TILING => set_tiling,
            DRM_IOCTL_I915_GEM_GET_TILING => get_tiling,
            DRM_IOCTL_I915_GEM_MADVISE => madvise,
            DRM_IOCTL_I915_GEM_BUSY => busy,
            DRM_IOCTL_I915_GEM_WAIT => wait_for_object,
            DRM_IOCTL_I915_GEM_VM_CREATE => create_address_space,
            DRM_IOCTL_I915_GEM_VM_DESTROY => destroy_address_space,
            DRM_IOCTL_I915_GEM_CONTEXT_CREATE_EXT => create_context(user),
            DRM_IOCTL_I915_GEM_CONTEXT_DESTROY => destroy_context,
            DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM => get_context_param(user),
            DRM_IOCTL_I915_GEM_CONTEXT_SETPARAM => set_context_param(user),
            DRM_IOCTL_I915_GET_RESET_STATS => reset_stats,
            DRM_IOCTL_SYNCOBJ_CREATE => create_syncobj,
            DRM_IOCTL_SYNCOBJ_DESTROY => destroy_syncobj,
            DRM_IOCTL_SYNCOBJ_WAIT => wait_for_syncobjs(user),
            DRM_IOCTL_SYNCOBJ_RESET => reset_syncobjs(user),
            DRM_IOCTL_SYNCOBJ_SIGNAL => signal_syncobjs(user),
        }
        if request_number(request).is_some_and(|number| OUT_OF_TREE.contains(&number)) {
            return Err(Refusal::expected(libc::EINVAL));
        }
        report::stop(Rule::NotModelled, format_args!("ioctl {request:#x}"))
    }
}

/// Numbers past i915's last, which Intel's driver tries in order to detect its out-of-tree kernel module.
const OUT_OF_TREE: std::ops::Range<u8> = 0x7d..0xa0;

fn name_of(request: libc::Ioctl) -> &'static str {
    let known = REQUESTS
        .iter()
        .find(|(_, code)| request_number(*code) == request_number(request));
    known.map_or("an unknown ioctl", |(name, _)| name)
}
