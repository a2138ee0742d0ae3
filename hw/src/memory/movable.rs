//! Hidden memory that moves between a card and the other GPUs of its space.
//!
//! Another GPU gets a dma-buf of the card's object, for which i915 moves the pages to system memory. All the GPUs reach
//! them there, and i915 never moves them back. So the way back is a copy into a new object, which takes the old one's
//! address. That happens only while no batch lists the old one, and so no command can tell.

use std::os::fd::AsFd;
use std::sync::{Arc, OnceLock};

use niobe_host::Mutex;

use super::Space;
use super::addresses::Zone;
use super::card::{Card, Charge};
use crate::i915::{Object, ObjectList};
use crate::{Result, Stream};

/// The card's use in a row at which memory moves back. Those before it have then crossed the bus about as often as a
/// move there and back does, so GPUs that take turns leave the memory where it is.
const RETURNING_USE: u32 = 3;

/// The objects of some memory on each GPU that has used it. A batch that lists one holds them all, to keep it there.
#[derive(Debug)]
pub struct Lodging(Vec<OnceLock<Object>>);

#[derive(Debug)]
struct State {
    lodging: Arc<Lodging>,
    /// There is none while the pages are in system memory.
    charge: Option<Charge>,
    /// How often the card's batches have listed any part of it since another GPU's did.
    card_uses: u32,
}

impl State {
    fn on_card(card: &Arc<Card>, gpus: usize, size: usize) -> Result<Self> {
        let (object, charge) = card.create_hidden(size)?;
        let mut objects: Vec<_> = (0..gpus).map(|_| OnceLock::new()).collect();
        objects[card.gpu] = OnceLock::from(object);
        Ok(Self {
            lodging: Arc::new(Lodging(objects)),
            charge: Some(charge),
            card_uses: 0,
        })
    }

    fn object(&self, gpu: usize) -> &Object {
        self.lodging.0[gpu].get().expect("the GPU has been given the memory")
    }
}

#[derive(Debug)]
pub struct Movable {
    card: Arc<Card>,
    size: usize,
    state: Mutex<State>,
}

impl Movable {
    /// `size` bytes on `card`, which is one of so many `gpus`.
    pub fn new(card: &Arc<Card>, gpus: usize, size: usize) -> Result<Self> {
        Ok(Self {
            card: card.clone(),
            size,
            state: Mutex::new(State::on_card(card, gpus, size)?),
        })
    }

    /// Whether it is in system memory now.
    pub fn has_moved(&self) -> bool {
        self.state.lock().charge.is_none()
    }

    /// Lists it at `address` for a batch on the GPU number `gpu`.
    pub fn list(&self, space: &Arc<Space>, gpu: usize, address: u64, objects: &mut ObjectList) -> Result<Arc<Lodging>> {
        let mut state = self.state.lock();
        state.card_uses = if gpu == self.card.gpu {
            state.card_uses.saturating_add(1)
        } else {
            0
        };
        if gpu != self.card.gpu || state.card_uses >= RETURNING_USE {
            self.move_for(&mut state, space, gpu, address)?;
        }
        objects.add(state.object(gpu), address);
        Ok(state.lodging.clone())
    }

    /// Moves it to where the GPU number `gpu` reaches it best, if it can.
    pub fn migrate(&self, space: &Arc<Space>, gpu: usize, address: u64) -> Result<()> {
        self.move_for(&mut self.state.lock(), space, gpu, address)
    }

    fn move_for(&self, state: &mut State, space: &Arc<Space>, gpu: usize, address: u64) -> Result<()> {
        if state.lodging.0[gpu].get().is_none() {
            let borrowed = Object::borrowed(&space.gpu(gpu).vm.file, state.object(self.card.gpu).export()?.as_fd())?;
            state.lodging.0[gpu].get_or_init(|| borrowed);
            state.charge = None;
        } else if gpu == self.card.gpu && state.charge.is_none() && Arc::strong_count(&state.lodging) == 1 {
            // The card reaches it where it is, so a failure costs only speed.
            match self.copy_to_card(state, space, address) {
                Ok(returned) => *state = returned,
                Err(_) => state.card_uses = 0,
            }
        }
        Ok(())
    }

    /// The stream is a new one, so its lock may be taken under another stream's.
    #[cold]
    fn copy_to_card(&self, old: &State, space: &Arc<Space>, address: u64) -> Result<State> {
        let gpu = self.card.gpu;
        let new = space.making_room(true, || State::on_card(&self.card, old.lodging.0.len(), self.size))?;
        let (place, stream) = (
            space.addresses.reserve(Zone::Data, self.size)?,
            Stream::for_copies(space, gpu)?,
        );
        let mut recorder = stream.record()?;
        recorder.blit_objects(
            [(old.object(gpu), address), (new.object(gpu), place.range.start)],
            self.size,
        )?;
        let seqno = recorder.commit();
        stream.wait(seqno).map(|()| new)
    }
}
