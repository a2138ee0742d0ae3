//! Device-local memory that moves between a discrete GPU and the other GPUs of its address space.
//!
//! Another GPU imports the object as a dma-buf, for which i915 migrates the pages to system memory. All the GPUs reach
//! them there, and i915 never moves them back. So the way back is a copy into a new object, which takes the old one's
//! address. That happens only while no batch lists the old one, and so no command can tell.

use std::os::fd::AsFd;
use std::sync::Arc;

use niobe_host::{Mutex, rank};
use once_cell::sync::OnceCell;

use super::AddressSpace;
use super::addresses::Zone;
use super::vram::{Charge, Vram};
use crate::Result;
use crate::kmd::{Object, ObjectList};

/// Memory returns to VRAM when the discrete GPU uses it this many times in a row. The uses before have then crossed the
/// bus about as often as a move there and back does, so GPUs that take turns leave the memory where it is.
const RETURNING_USE: u32 = 3;

/// The objects of some memory on each GPU that has used it. A batch that lists one holds them all, to keep it there.
#[derive(Debug)]
pub struct Residency(Vec<OnceCell<Object>>);

#[derive(Debug)]
struct State {
    residency: Arc<Residency>,
    /// There is none while the pages are in system memory.
    charge: Option<Charge>,
    /// How often the discrete GPU's batches have listed it since another GPU's did.
    local_uses: u32,
}

impl State {
    fn in_vram(vram: &Arc<Vram>, gpus: usize, size: usize) -> Result<Self> {
        let (object, charge) = vram.create_device_local(size)?;
        let mut objects: Vec<_> = (0..gpus).map(|_| OnceCell::new()).collect();
        objects[vram.gpu] = OnceCell::from(object);
        Ok(Self {
            residency: Arc::new(Residency(objects)),
            charge: Some(charge),
            local_uses: 0,
        })
    }

    fn object(&self, gpu: usize) -> &Object {
        self.residency.0[gpu].get().expect("the GPU has been given the memory")
    }
}

#[derive(Debug)]
pub struct Movable {
    vram: Arc<Vram>,
    size: usize,
    state: Mutex<State, rank::Residency>,
}

impl Movable {
    /// `size` bytes in `vram`, which belongs to one of so many `gpus`.
    pub fn new(vram: &Arc<Vram>, gpus: usize, size: usize) -> Result<Self> {
        Ok(Self {
            vram: vram.clone(),
            size,
            state: Mutex::new(State::in_vram(vram, gpus, size)?),
        })
    }

    /// Whether it is in system memory now.
    pub fn has_moved(&self) -> bool {
        self.state.lock().charge.is_none()
    }

    /// Lists it at `address` for a batch on the GPU number `gpu`.
    pub fn list(
        &self,
        space: &Arc<AddressSpace>,
        gpu: usize,
        address: u64,
        objects: &mut ObjectList,
    ) -> Result<Arc<Residency>> {
        let mut state = self.state.lock();
        state.local_uses = if gpu == self.vram.gpu {
            state.local_uses.saturating_add(1)
        } else {
            0
        };
        if gpu != self.vram.gpu || state.local_uses >= RETURNING_USE {
            self.move_for(&mut state, space, gpu, address)?;
        }
        objects.add(state.object(gpu), address);
        Ok(state.residency.clone())
    }

    /// Moves it to where the GPU number `gpu` reaches it best, if it can.
    pub fn migrate(&self, space: &Arc<AddressSpace>, gpu: usize, address: u64) -> Result<()> {
        self.move_for(&mut self.state.lock(), space, gpu, address)
    }

    fn move_for(&self, state: &mut State, space: &Arc<AddressSpace>, gpu: usize, address: u64) -> Result<()> {
        if state.residency.0[gpu].get().is_none() {
            let imported = Object::import(&space.gpu(gpu).vm, state.object(self.vram.gpu).export()?.as_fd(), false)?;
            state.residency.0[gpu].get_or_init(|| imported);
            state.charge = None;
        } else if gpu == self.vram.gpu && state.charge.is_none() && Arc::strong_count(&state.residency) == 1 {
            // The GPU reaches it where it is, so a failure costs only speed.
            match self.copy_to_vram(state, space, address) {
                Ok(returned) => *state = returned,
                Err(_) => state.local_uses = 0,
            }
        }
        Ok(())
    }

    #[cold]
    fn copy_to_vram(&self, old: &State, space: &Arc<AddressSpace>, address: u64) -> Result<State> {
        let gpu = self.vram.gpu;
        let new = space.with_pool_trim(true, || State::in_vram(&self.vram, old.residency.0.len(), self.size))?;
        // The new object is bound at its final address at once. Rebinding it later would wait until it is idle on
        // every GPU, whereas the old one is idle now.
        let temporary = space.addresses.reserve(Zone::Data, self.size)?;
        let ends = [(old.object(gpu), temporary.range.start), (new.object(gpu), address)];
        (space.copy_objects)(space, gpu, ends, self.size).map(|()| new)
    }
}
