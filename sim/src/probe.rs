//! The software GPU's side of `niobe-probe`.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use niobe_probe::{CommandHook, Fetched, IoctlHook, Probe, Statistics};

use crate::memory::BatchMemory;
use crate::process::Process;
use crate::statistics;

#[unsafe(no_mangle)]
static NIOBE_SIM_PROBE: Probe = Probe {
    statistics: read_statistics,
    hang_next_batch,
    intercept,
};

static HOOKS: OnceLock<(IoctlHook, CommandHook)> = OnceLock::new();

extern "C" fn read_statistics(out: &mut Statistics) {
    *out = statistics::read();
}

extern "C" fn hang_next_batch() {
    Process::current().faults.hang_next_batch();
}

extern "C" fn intercept(on_ioctl: IoctlHook, on_command: CommandHook) {
    HOOKS.get_or_init(|| (on_ioctl, on_command));
}

/// Lets a test see and change an ioctl.
pub fn show_ioctl(fd: c_int, request: libc::Ioctl, argument: *mut c_void) {
    thread_local!(static IN_HOOK: Cell<bool> = const { Cell::new(false) });
    if let Some((hook, _)) = HOOKS.get()
        && !IN_HOOK.replace(true)
    {
        hook(fd, request, argument);
        IN_HOOK.set(false);
    }
}

/// Lets a test see a command. Gives what is to run in its place, or `None` if no test is looking.
pub fn show_command(address: u64, dwords: &[u32], memory: &BatchMemory) -> Option<Fetched> {
    unsafe extern "C" fn resolve(memory: *const c_void, address: u64, bytes: usize) -> *mut u8 {
        // SAFETY: the hook passes back the pointer below, before `show_command` returns.
        let memory = unsafe { &*memory.cast::<BatchMemory>() };
        memory.host_address(address, bytes).unwrap_or_default()
    }

    let (_, hook) = HOOKS.get()?;
    let mut fetched = Fetched {
        address,
        length: 0,
        dwords: [0; _],
        memory: std::ptr::from_ref(memory).cast(),
        resolve,
    };
    fetched.replace(dwords);
    hook(&mut fetched);
    Some(fetched)
}
