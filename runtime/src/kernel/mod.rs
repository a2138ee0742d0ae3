//! Kernels: a compiled function and the values of its arguments.

mod arguments;
pub(crate) mod payload;
mod plan;

use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use arguments::{Arguments, Owners};
pub use arguments::{Indirect, Value};
use niobe_compiler::kernel as compiled;
use niobe_handles::object;
use niobe_host::{Mutex, rank};
use opencl_sys::*;
pub(crate) use plan::Plan;
use smallvec::SmallVec;

use crate::program::{Attachment, Entries, Entry};
use crate::{Context, Device, Program, Ref, Result};

/// A kernel.
pub struct Kernel {
    entries: Entries,
    pub(crate) state: Mutex<State, rank::Kernel>,
    attachment: Attachment,
}

object!(Kernel, b"KERN");

#[derive(Default)]
pub(crate) struct State {
    pub arguments: Arguments,
    /// The checks and choices of the last launch, while they hold.
    pub plan: Option<Box<Plan>>,
    /// With `version` it names the present arguments and plan. It is 0 until the first launch.
    id: u64,
    version: u64,
}

impl State {
    pub fn key(&mut self) -> niobe_hw::RepeatKey {
        static KERNELS: AtomicU64 = AtomicU64::new(1);
        if self.id == 0 {
            self.id = KERNELS.fetch_add(1, Ordering::Relaxed);
        }
        niobe_hw::RepeatKey(self.id, self.version)
    }
}

impl Kernel {
    /// The kernel `name` of `program`.
    pub fn new(program: Ref<Program>, name: &str) -> Result<Ref<Self>> {
        let (attachment, entries) = Program::attach(program, name)?;
        Ok(Ref::new(Self {
            entries,
            state: Mutex::default(),
            attachment,
        }))
    }

    /// Another kernel with the same function and arguments.
    pub fn duplicate(&self) -> Ref<Self> {
        let state = State {
            arguments: self.state.lock().arguments.clone(),
            ..State::default()
        };
        Ref::new(Self {
            entries: self.entries.clone(),
            state: Mutex::new(state),
            attachment: self.attachment.clone(),
        })
    }

    /// Its program.
    pub fn program(&self) -> &Ref<Program> {
        self.attachment.program()
    }

    /// Its context.
    pub fn context(&self) -> &Ref<Context> {
        self.program().context()
    }

    /// Its declaration, which all devices share.
    pub fn description(&self) -> &compiled::Kernel {
        let first = self.entries.iter().flatten().next();
        &first.expect("a kernel is built for a device").description
    }

    /// Its code for `device`, which may be left out if there is only one.
    pub fn entry_for<'a>(&'a self, device: Option<&'a Ref<Device>>) -> Result<(&'a Entry, &'a Ref<Device>)> {
        let built = || {
            self.entries
                .iter()
                .zip(self.context().devices())
                .filter_map(|(entry, device)| Some((&**entry.as_ref()?, device)))
        };
        let found = built().find(|(_, own)| device.map_or_else(|| built().count() == 1, |device| device == *own));
        found.ok_or_else(|| {
            error!(
                CL_INVALID_DEVICE,
                "the call names none of the devices that the kernel is built for"
            )
        })
    }

    /// The declaration of the argument `index`.
    pub fn argument(&self, index: u32) -> Result<&compiled::Argument> {
        let compiled::Kernel { name, arguments, .. } = self.description();
        let missing = || {
            error!(
                CL_INVALID_ARG_INDEX,
                "the kernel {name} has {} arguments, and none with index {index}",
                arguments.len()
            )
        };
        arguments.get(index as usize).ok_or_else(missing)
    }

    /// Sets the argument `index` to a value that suits its declaration.
    #[inline(always)]
    pub fn set_argument(&self, index: u32, value: Value) {
        let mut state = self.state.lock();
        if !self.slot(&mut state, index).is_like(&value) {
            state.plan = None;
        }
        state.arguments.values[index as usize] = value;
    }

    /// Sets the scalar, vector or struct `index` to `bytes`, which have its size.
    pub fn set_bytes(&self, index: u32, bytes: &[u8]) {
        match self.slot(&mut self.state.lock(), index) {
            Value::Bytes(old) => compiled::copy_small(old, bytes),
            // There is no plan while an argument is unset.
            unset => *unset = Value::Bytes(SmallVec::from_slice(bytes)),
        }
    }

    /// The argument `index`, which is about to change.
    fn slot<'a>(&self, state: &'a mut State, index: u32) -> &'a mut Value {
        if state.arguments.values.is_empty() {
            state.arguments.unset(self.description().arguments.len());
        }
        state.version += 1;
        &mut state.arguments.values[index as usize]
    }

    /// Changes what it reaches other than through its arguments.
    pub fn set_indirect(&self, change: impl FnOnce(&mut Indirect)) {
        let mut state = self.state.lock();
        change(state.arguments.indirect.get_or_insert_default());
        state.version += 1;
    }

    /// The bytes of local memory that `entry` takes with the present arguments.
    pub fn local_memory(&self, entry: &Entry) -> usize {
        self.state.lock().arguments.local_memory(&entry.description)
    }
}
