//! Puts commands on the trace's timeline. While one is written, every command gets an event and is profiled.

use niobe_host::Mutex;
use niobe_trace as trace;

use crate::event::{Times, Trigger};
use crate::{Device, Event, Ref};

/// A command that is being enqueued.
pub struct Traced(Box<trace::Command>);

impl Traced {
    #[cold]
    pub fn new(kernel: Option<&str>) -> Self {
        Self(Box::new(trace::Command::new(kernel)))
    }

    /// Draws the command once `event` is complete. The application has not seen the event yet.
    #[cold]
    pub fn follow(mut self, event: &Ref<Event>, waits: &[Ref<Event>]) {
        let commands = waits.iter().filter(|wait| wait.queue().is_some());
        self.0
            .identify(event.handle().addr(), commands.map(|wait| wait.handle().addr()));
        let draw = move |event: &Ref<Event>, _| {
            if let (Some(queue), Some(Times { started, ended, .. })) = (event.queue(), event.times_if_complete()) {
                let [started, ended] = [started, ended].map(|time| time.wrapping_add(clock_offset(queue.device())));
                self.0.ended(queue.handle().addr(), started..ended);
            }
        };
        Event::on(event, Trigger::COMPLETE, Box::new(draw));
    }
}

/// What to add to `device`'s time to get the trace's. It is measured once, so that commands keep their distances.
fn clock_offset(device: &Ref<Device>) -> u64 {
    static OFFSETS: Mutex<Vec<(Ref<Device>, u64)>> = Mutex::new(Vec::new());
    let mut offsets = OFFSETS.lock();
    if let Some(&(_, offset)) = offsets.iter().find(|(known, _)| known == device) {
        return offset;
    }
    let offset = device
        .adapter()
        .clock
        .now_ns()
        .map_or(0, |time| trace::now().wrapping_sub(time));
    offsets.push((device.clone(), offset));
    offset
}
