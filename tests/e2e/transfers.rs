//! Random transfers on every kind of buffer, against a copy that the host keeps.
//!
//! Half of them are enqueued behind a user event, so that both the driver's immediate and its deferred paths run.

use fastrand::Rng;
use niobe_tests::prelude::*;

use crate::migration::both;

const SUB_BUFFER_ORIGIN: usize = 1024;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Plain,
    Allocated,
    /// The application's memory, so many bytes past the start of a page.
    Borrowed(usize),
    SubBuffer,
}

struct Subject {
    buffer: Mem,
    model: Vec<u8>,
    /// Declared after the buffer, which must go first.
    host: Option<(Pointer, HostMemory)>,
}

impl Subject {
    fn new(gpu: &Gpu, kind: Kind, size: usize, rng: &mut Rng) -> Self {
        let mut model = bytes(rng, size);
        let make = |flags, host| gpu.context.buffer(flags, size, host).unwrap();
        let (buffer, host) = match kind {
            Kind::Plain => (gpu.buffer(&model), None),
            Kind::Allocated => (
                make(CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR, model.as_mut_ptr().cast()),
                None,
            ),
            Kind::Borrowed(offset) => {
                let pages = HostMemory::new(offset + size);
                let start = pages.start.at(offset);
                start.store(&model);
                (make(CL_MEM_USE_HOST_PTR, start.0), Some((start, pages)))
            }
            Kind::SubBuffer => {
                let parent = gpu.buffer(&[&[0; SUB_BUFFER_ORIGIN][..], &model, &[0; 5]].concat());
                (parent.sub_buffer(0, SUB_BUFFER_ORIGIN, size).unwrap(), None)
            }
        };
        Self { buffer, model, host }
    }

    /// The offset and size of a random part, both multiples of `unit`.
    fn part(&self, rng: &mut Rng, unit: usize) -> (usize, usize) {
        let units = self.model.len() / unit;
        let count = (rng.usize(1..=units) >> rng.u32(..8)).max(1);
        (rng.usize(..=units - count) * unit, count * unit)
    }
}

fn bytes(rng: &mut Rng, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    rng.fill(&mut bytes);
    bytes
}

/// Where a box of bytes lies in some memory.
struct Placement {
    origin: [usize; 3],
    row: usize,
    slice: usize,
}

impl Placement {
    /// Every placement of every region fits in so many bytes.
    const ROOM: usize = 4096;

    fn new(rng: &mut Rng, region: [usize; 3]) -> Self {
        let row = region[0] + rng.usize(..10);
        Self {
            origin: [rng.usize(..9), rng.usize(..3), rng.usize(..2)],
            row,
            slice: row * (region[1] + rng.usize(..3)),
        }
    }

    fn offsets(&self, [width, height, depth]: [usize; 3]) -> impl Iterator<Item = usize> {
        let [x, y, z] = self.origin;
        let rows = (z..z + depth).flat_map(move |z| (y..y + height).map(move |y| z * self.slice + y * self.row));
        rows.flat_map(move |row| row + x..row + x + width)
    }
}

struct Trial<'a> {
    gpu: &'a Gpu,
    add: &'a Kernel,
    rng: Rng,
}

impl Trial<'_> {
    /// Enqueues a command that does not block, perhaps behind a user event.
    fn send(&mut self, enqueue: impl FnOnce(&After) -> Event) -> Event {
        let gate = self.rng.bool().then(|| self.gpu.user_event());
        let event = enqueue(&self.gpu.queue.after(&Vec::from_iter(&gate)));
        gate.inspect(Event::complete);
        event
    }

    fn write(&mut self, subject: &mut Subject) {
        let (offset, size) = subject.part(&mut self.rng, 1);
        let (values, buffer) = (bytes(&mut self.rng, size), subject.buffer.raw());
        let host = values.as_ptr().cast();
        let sent = self.send(|on| {
            on.enqueue(|q, n, waits, event| {
                cl!(clEnqueueWriteBuffer(q, buffer, 0, offset, size, host, n, waits, event))
            })
        });
        sent.wait().unwrap();
        subject.model[offset..][..size].copy_from_slice(&values);
    }

    fn read(&mut self, subject: &Subject) {
        let (offset, size) = subject.part(&mut self.rng, 1);
        let (mut values, buffer) = (vec![0u8; size + 2], subject.buffer.raw());
        let host = values[1..].as_mut_ptr().cast();
        let sent = self.send(|on| {
            on.enqueue(|q, n, waits, event| cl!(clEnqueueReadBuffer(q, buffer, 0, offset, size, host, n, waits, event)))
        });
        sent.wait().unwrap();
        assert_same(&values, &[&[0], &subject.model[offset..][..size], &[0]].concat());
    }

    fn fill(&mut self, subject: &mut Subject) {
        let length = 1 << self.rng.u32(..8);
        let (pattern, (offset, size)) = (bytes(&mut self.rng, length), subject.part(&mut self.rng, length));
        self.send(|on| on.fill(&subject.buffer, &pattern, offset, size));
        subject.model[offset..][..size].copy_from_slice(&pattern.repeat(size / length));
    }

    fn copy(&mut self, from: &Subject, to: &mut Subject) {
        let unit = 1 << self.rng.u32(..7);
        let [(source, available), (target, room)] = [from, to].map(|subject| subject.part(&mut self.rng, unit));
        let size = available.min(room);
        self.send(|on| on.copy((&from.buffer, source), (&to.buffer, target), size));
        to.model[target..][..size].copy_from_slice(&from.model[source..][..size]);
    }

    fn launch(&mut self, subject: &mut Subject) {
        let (count, kernel) = (
            subject.part(&mut self.rng, 4).1 / 4,
            self.add.args(&[&subject.buffer, &0x0101_0101u32]),
        );
        self.send(|on| on.launch(kernel, count));
        for word in &mut subject.model.as_chunks_mut().0[..count] {
            *word = u32::from_ne_bytes(*word).wrapping_add(0x0101_0101).to_ne_bytes();
        }
    }

    fn map(&mut self, subject: &mut Subject) {
        let (offset, size) = subject.part(&mut self.rng, 1);
        let modes = [
            CL_MAP_READ,
            CL_MAP_WRITE,
            CL_MAP_READ | CL_MAP_WRITE,
            CL_MAP_WRITE_INVALIDATE_REGION,
        ];
        let flags = modes[self.rng.usize(..modes.len())];
        let (mapped, ()) = self.gpu.queue.map(&subject.buffer, flags, offset, size);
        assert!(
            subject
                .host
                .as_ref()
                .is_none_or(|(start, _)| start.at(offset) == mapped)
        );
        let model = &mut subject.model[offset..][..size];
        if flags != CL_MAP_WRITE_INVALIDATE_REGION {
            assert_same(&mapped.load(size), model);
        }
        if flags != CL_MAP_READ {
            self.rng.fill(model);
            mapped.store(model);
        }
        self.send(|on| on.unmap(&subject.buffer, mapped.0));
    }

    /// Moves one box from the host through both buffers and back.
    fn rectangles(&mut self, first: &mut Subject, second: &mut Subject) {
        let size = [self.rng.usize(1..40), self.rng.usize(1..6), self.rng.usize(1..4)];
        let [a, b, c, d] = [(); 4].map(|()| Placement::new(&mut self.rng, size));
        let (source, mut target) = (bytes(&mut self.rng, Placement::ROOM), vec![0u8; Placement::ROOM]);
        let [at_a, at_b, at_c, at_d, region] =
            [&a.origin, &b.origin, &c.origin, &d.origin, &size].map(|sizes| sizes.as_ptr());
        let (one, two, from, to) = (
            first.buffer.raw(),
            second.buffer.raw(),
            source.as_ptr().cast(),
            target.as_mut_ptr().cast(),
        );
        self.send(|on| {
            on.enqueue(|q, n, waits, event| {
                cl!(clEnqueueWriteBufferRect(
                    q, one, 0, at_b, at_a, region, b.row, b.slice, a.row, a.slice, from, n, waits, event
                ))
            })
        });
        self.send(|on| {
            on.enqueue(|q, n, waits, event| {
                cl!(clEnqueueCopyBufferRect(
                    q, one, two, at_b, at_c, region, b.row, b.slice, c.row, c.slice, n, waits, event
                ))
            })
        });
        let read = self.send(|on| {
            on.enqueue(|q, n, waits, event| {
                cl!(clEnqueueReadBufferRect(
                    q, two, 0, at_c, at_d, region, c.row, c.slice, d.row, d.slice, to, n, waits, event
                ))
            })
        });
        read.wait().unwrap();

        let mut expected = vec![0u8; Placement::ROOM];
        for (memory, place) in [(&mut first.model, b), (&mut second.model, c), (&mut expected, d)] {
            place
                .offsets(size)
                .zip(a.offsets(size))
                .for_each(|(to, from)| memory[to] = source[from]);
        }
        assert_same(&target, &expected);
    }
}

/// The body of the test, which other tests run under other settings.
pub fn check_transfers() {
    check_on(&[Gpu::open()], &[4096, 5003, 300_032], 150);
}

/// Takes so many steps with buffers of each size, and now and then turns to another of the GPUs of one context.
fn check_on(gpus: &[Gpu], sizes: &[usize], steps: usize) {
    let add = gpus[0].common_kernel("add");
    let kinds = [
        Kind::Plain,
        Kind::Allocated,
        Kind::Borrowed(0),
        Kind::Borrowed(4),
        Kind::Borrowed(64),
        Kind::SubBuffer,
    ];
    for (seed, &size) in (0..).zip(sizes) {
        let mut trial = Trial {
            gpu: &gpus[0],
            add: &add,
            rng: Rng::with_seed(seed),
        };
        let mut subjects = kinds.map(|kind| Subject::new(trial.gpu, kind, size, &mut trial.rng));
        for _ in 0..steps {
            if gpus.len() > 1 && trial.rng.u8(..12) == 0 {
                trial.gpu.queue.finish();
                trial.gpu = trial.rng.choice(gpus).unwrap();
            }
            trial.rng.shuffle(&mut subjects);
            let [first, second, ..] = &mut subjects;
            match trial.rng.u8(..7) {
                0 => trial.write(first),
                1 => trial.read(first),
                2 => trial.fill(first),
                3 => trial.copy(first, second),
                4 => trial.launch(first),
                5 => trial.map(first),
                _ => trial.rectangles(first, second),
            }
        }
        subjects
            .iter()
            .for_each(|subject| assert_same(&trial.gpu.read(&subject.buffer), &subject.model));
    }
}

#[test]
fn random_transfers_agree_with_the_model() {
    run_both_ways(check_transfers);
}

#[test]
fn they_agree_when_batches_run_late() {
    Run::new().sim("LATE", 1).test(check_transfers);
}

#[test]
fn they_agree_on_a_card_with_a_small_bar() {
    for late in [false, true] {
        let run = Run::new().gpu("dg2").sim("BAR_MIB", 8);
        if late {
            run.sim("LATE", 1)
        } else {
            run.flag("EnableAsyncEventsHandler", false)
        }
        .test(check_transfers);
    }
}

#[test]
fn large_ones_agree_on_a_card() {
    let card = Run::new().gpu("dg2");
    for run in [
        card.clone().sim("LATE", 1),
        card.clone().flag("EnableAsyncEventsHandler", false),
        card.sim("HIDE", "userptr"),
    ] {
        run.test(|| check_on(&[Gpu::open()], &[(9 << 20) + 3], 70));
    }
}

#[test]
fn they_agree_when_a_card_and_an_integrated_gpu_take_turns() {
    Run::new()
        .gpus(&["dg2", "tgl"])
        .sim("LATE", 1)
        .test(|| check_on(&both(), &[5003, 3 << 20], 200));
}

#[test]
fn they_agree_under_intels_driver_too() {
    Run::new().driver(Driver::Intel).test(check_transfers);
}
