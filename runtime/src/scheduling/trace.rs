//! Puts commands on the trace's timeline. While one is written, every command gets an event and is profiled.

use std::collections::BTreeMap;

use niobe_host::{Mutex, PerProcess, rank};
use niobe_trace as trace;

use super::{Event, Times, Trigger};
use crate::Ref;

/// The commands that wait for their callbacks, by their events' addresses. The process may exit before those have run.
static UNDRAWN: PerProcess<Mutex<BTreeMap<usize, Undrawn>, rank::Undrawn>> = PerProcess::new();
type Undrawn = (Ref<Event>, Option<Traced>);

fn draw_the_rest() {
    for (event, traced) in UNDRAWN.get().lock().values_mut() {
        traced.take().into_iter().for_each(|traced| traced.draw(event));
    }
}

/// A command that is yet to be drawn.
pub struct Traced(Box<trace::Command>);

impl Traced {
    #[cold]
    pub fn new(kernel: Option<&str>) -> Self {
        Self(Box::new(trace::Command::new(kernel)))
    }

    /// Names its event and its dependencies, before the application sees the event.
    #[cold]
    pub fn identify(&mut self, event: &Ref<Event>, waits: &[Ref<Event>]) {
        let commands = waits.iter().filter(|wait| wait.queue().is_some());
        self.0
            .identify(event.handle().addr(), commands.map(|wait| wait.handle().addr()));
    }

    #[cold]
    pub fn draw_when_complete(self, event: &Ref<Event>) {
        if event.life.status().has_ended() {
            return self.draw(event);
        }
        trace::before_exit(draw_the_rest);
        let key = event.handle().addr();
        UNDRAWN.get().lock().insert(key, (event.clone(), Some(self)));
        let draw = move |event: &Ref<Event>, _| {
            // The lock keeps an exit from cutting the drawing short.
            let mut undrawn = UNDRAWN.get().lock();
            if let Some((_, Some(traced))) = undrawn.remove(&key) {
                traced.draw(event);
            }
        };
        Event::add_callback(event, Trigger::COMPLETE, Box::new(draw));
    }

    fn draw(self, event: &Event) {
        let (Some(queue), Some(Times { started, ended, .. })) = (event.queue(), event.times_if_complete()) else {
            return;
        };
        let device = queue.device();
        let measure = || {
            device
                .adapter()
                .clock
                .now_ns()
                .map_or(0, |time| trace::now().wrapping_sub(time))
        };
        let offset = *device.trace_offset.get_or_init(measure);
        self.0.ended(
            queue.handle().addr(),
            started.wrapping_add(offset)..ended.wrapping_add(offset),
        );
    }
}
