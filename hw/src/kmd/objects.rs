//! Owners of the kernel driver's handles.

use std::collections::HashMap;
use std::ops::{Deref, Range};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use niobe_commands::tiling::Tiling;
use niobe_host::Mutex;
use smallvec::SmallVec;

use super::{Binding, Engine, KernelDriver, Priority, REQUEST_LIMIT, Region, Submission};
use crate::Result;
use crate::cpu::{Mapping, Span};

/// How long a failed wait sleeps instead, so that its caller does not spin.
const FAILED_WAIT_SLEEP: Duration = Duration::from_millis(5);

/// An open render node, which several address spaces may share.
#[derive(Debug)]
pub struct Node {
    driver: Box<dyn KernelDriver>,
    /// The number of owners of each imported handle. Every import of one dma-buf gives the same handle, and the first
    /// close would end it.
    imports: Mutex<HashMap<u32, usize>>,
    has_hung: AtomicBool,
}

impl Node {
    pub fn new(driver: Box<dyn KernelDriver>) -> Self {
        Self {
            driver,
            imports: Mutex::default(),
            has_hung: AtomicBool::new(false),
        }
    }

    /// Whether one of its batches was killed. After a few of those, i915 lets the node create no more contexts.
    pub fn has_hung(&self) -> bool {
        self.has_hung.load(Ordering::Relaxed)
    }
}

impl Deref for Node {
    type Target = dyn KernelDriver;

    fn deref(&self) -> &Self::Target {
        &*self.driver
    }
}

/// A GPU address space.
#[derive(Debug)]
pub struct Vm {
    node: Arc<Node>,
    id: u32,
}

impl Vm {
    pub fn new(node: Arc<Node>) -> Result<Self> {
        Ok(Self {
            id: node.create_vm()?,
            node,
        })
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        self.node.destroy_vm(self.id);
    }
}

/// A GEM object.
#[derive(Debug)]
pub struct Object {
    node: Arc<Node>,
    handle: u32,
    is_import: bool,
    is_shared: bool,
}

impl Object {
    fn own(vm: &Vm, handle: u32) -> Self {
        Self {
            node: vm.node.clone(),
            handle,
            is_import: false,
            is_shared: false,
        }
    }

    pub fn allocate(vm: &Vm, region: Region, size: usize) -> Result<Self> {
        Ok(Self::own(vm, vm.node.allocate(vm.id, region, size)?))
    }

    pub fn userptr(vm: &Vm, pages: Span<'_>) -> Result<Self> {
        Ok(Self::own(vm, vm.node.create_userptr(pages)?))
    }

    /// Imports a dma-buf. Unless it `is_shared` with other drivers, this driver alone orders the batches that use it.
    pub fn import(vm: &Vm, dma_buf: BorrowedFd<'_>, is_shared: bool) -> Result<Self> {
        let mut imports = vm.node.imports.lock();
        let mut object = Self::own(vm, vm.node.import(dma_buf)?);
        *imports.entry(object.handle).or_default() += 1;
        (object.is_import, object.is_shared) = (true, is_shared);
        Ok(object)
    }

    pub fn handle(&self) -> u32 {
        self.handle
    }

    pub fn pin(&self) -> Result<()> {
        self.node.pin_userptr(self.handle)
    }

    pub fn map(&self, size: usize) -> Result<Mapping> {
        self.node.map(self.handle, size)
    }

    pub fn set_purgeable(&self, is_purgeable: bool) -> bool {
        self.node.set_purgeable(self.handle, is_purgeable)
    }

    pub fn export(&self) -> Result<OwnedFd> {
        self.node.export(self.handle)
    }

    pub fn tiling(&self) -> Result<Tiling> {
        self.node.tiling(self.handle)
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // The lock is held across the close, or an import could be given the handle just before.
        let mut imports = self.is_import.then(|| self.node.imports.lock());
        if let Some(imports) = &mut imports
            && let Some(owners @ 2..) = imports.remove(&self.handle)
        {
            imports.insert(self.handle, owners - 1);
        } else {
            self.node.close(self.handle);
        }
    }
}

/// The objects of one batch, each once. The first holds the commands.
#[derive(Debug, Default)]
pub struct ObjectList {
    bindings: Vec<Binding>,
    /// A bit for each handle. DRM gives out the lowest free one, so they stay small.
    listed: Vec<u64>,
}

impl ObjectList {
    pub fn add(&mut self, object: &Object, address: u64) {
        self.push(Binding {
            handle: object.handle,
            address,
            is_shared: object.is_shared,
        });
    }

    pub fn extend(&mut self, other: &Self) {
        other.bindings.iter().for_each(|&binding| self.push(binding));
    }

    #[inline(always)]
    fn push(&mut self, binding: Binding) {
        let (word, bit) = (binding.handle as usize / 64, 1 << (binding.handle % 64));
        if word >= self.listed.len() {
            self.listed.resize(word + 1, 0);
        }
        if self.listed[word] & bit == 0 {
            self.listed[word] |= bit;
            self.bindings.push(binding);
        }
    }

    pub fn len(&self) -> usize {
        self.bindings.len()
    }

    pub fn clear(&mut self) {
        for binding in self.bindings.drain(..) {
            self.listed[binding.handle as usize / 64] = 0;
        }
    }
}

/// The GPU's state for one stream of batches, which run in order.
#[derive(Debug)]
pub struct HardwareContext {
    node: Arc<Node>,
    id: u32,
    engine: Engine,
}

impl HardwareContext {
    pub fn new(vm: &Vm, engine: Engine, priority: Priority) -> Result<Self> {
        Ok(Self {
            id: vm.node.create_queue(vm.id, engine, priority)?,
            node: vm.node.clone(),
            engine,
        })
    }

    pub fn new_syncobj(&self) -> Result<Syncobj> {
        Ok(Syncobj {
            handle: self.node.create_syncobj()?,
            node: self.node.clone(),
        })
    }

    /// Queues the `commands` of the first of `objects`, to run after `waits` and then signal `done`.
    pub fn submit<'a>(
        &self,
        objects: &ObjectList,
        commands: Range<u32>,
        waits: impl IntoIterator<Item = &'a Syncobj>,
        done: &Syncobj,
    ) -> Result<()> {
        let waits: SmallVec<[u32; 4]> = waits.into_iter().map(|wait| wait.handle).collect();
        self.node.submit(&Submission {
            queue: self.id,
            engine: self.engine,
            bindings: &objects.bindings,
            commands,
            waits: &waits,
            signal: done.handle,
        })
    }

    /// Keeps new address spaces off its node.
    pub fn note_hang(&self) {
        self.node.has_hung.store(true, Ordering::Relaxed);
    }
}

impl Drop for HardwareContext {
    fn drop(&mut self) {
        self.node.destroy_queue(self.id);
    }
}

/// Follows the last batch that was submitted with it. It is signalled for a killed batch too.
#[derive(Debug)]
pub struct Syncobj {
    node: Arc<Node>,
    handle: u32,
}

impl Syncobj {
    /// Sleeps for at most `timeout`, and returns whether the batch has ended.
    pub fn wait(&self, timeout: Duration) -> Result<bool> {
        let ended = self.node.wait(self.handle, timeout);
        if ended.is_err() {
            std::thread::sleep(timeout.min(FAILED_WAIT_SLEEP));
        }
        ended
    }

    /// Waits until the batch has ended, or must have by [`REQUEST_LIMIT`].
    pub fn wait_for_end(&self) {
        let start = Instant::now();
        while self.wait(REQUEST_LIMIT).is_err() && start.elapsed() < REQUEST_LIMIT {}
    }
}

impl Drop for Syncobj {
    fn drop(&mut self) {
        self.node.destroy_syncobj(self.handle);
    }
}
