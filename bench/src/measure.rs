//! Times work in rounds and takes the median, which sheds warming up and interruptions.

use std::time::{Duration, Instant};

const BUDGET: Duration = Duration::from_millis(250);
const LEAST_ROUNDS: usize = 3;

/// Seconds per call of `work`, in rounds of `count` calls. `between` runs after each round and is not timed.
pub fn rounds(count: usize, mut work: impl FnMut(usize), mut between: impl FnMut()) -> f64 {
    let (began, mut times) = (Instant::now(), Vec::new());
    while times.len() < LEAST_ROUNDS || began.elapsed() < BUDGET {
        let started = Instant::now();
        (0..count).for_each(&mut work);
        times.push(started.elapsed());
        between();
    }
    times.sort_unstable();
    times[times.len() / 2].as_secs_f64() / count as f64
}

/// Seconds per call of `work`, counting the drop of what it gives.
pub fn each<T>(count: usize, mut work: impl FnMut() -> T) -> f64 {
    rounds(count, |_| drop(std::hint::black_box(work())), || ())
}

/// Seconds per enqueue in bursts of a hundred. The wait for the software GPU after each burst is not timed.
pub fn enqueued<T>(queue: &niobe_tests::Queue, mut enqueue: impl FnMut(usize) -> T) -> f64 {
    rounds(100, |index| drop(enqueue(index)), || queue.finish())
}

/// The CPU time of all of this process's threads so far.
pub fn processor_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only writes `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
