//! Threads and work-groups all run, wait for each other, and can be stopped.

use std::sync::atomic::AtomicBool;

use niobe_eu::{Cause, Counters};

use crate::machine::Machine;

/// Adds one to the buffer's doubleword at the offset in `r6`, for each active lane.
const INCREMENT: &str = "send.dc1 (16|M0) null r6 null 0x0 0x04008500";

#[test]
fn every_work_group_runs_once_with_its_id_and_its_live_lanes() {
    let mut machine = Machine::new(&format!(
        "mad (16|M0) r6.0<1>:d r0.6<0;0>:d r0.7<0;0>:d 10:w
         mad (16|M0) r6.0<1>:d r0.1<0;0>:d r6.0<8;1>:d 10:w
         shl (16|M0) r6.0<1>:d r6.0<8;8,1>:d 2:w
         {INCREMENT}
         END"
    ))
    .threads(3);
    machine.launch.walker.groups = [1..10, 0..7, 2..9];
    (machine.launch.walker.right_mask, machine.launch.thread_ids) = (0b111, 64);
    let report = machine.run().unwrap();

    for (index, &count) in machine.data.iter().enumerate() {
        let launched = index % 10 >= 1 && index / 10 % 10 < 7 && (2..9).contains(&(index / 100));
        assert_eq!(count, if launched { 16 + 16 + 3 } else { 0 }, "work-group {index}");
    }
    let threads = 9 * 7 * 7 * 3;
    assert_eq!(
        report.counters,
        Counters {
            threads,
            instructions: 10 * threads,
            messages: 2 * threads
        }
    );
}

#[test]
fn atomics_from_all_cores_add_up_and_thread_ids_stay_within_the_limit() {
    let mut machine = Machine::new(&format!("shl (16|M0) r6.0<1>:ud r0.5<0;1,0>:ud 2:w\n{INCREMENT}\nEND")).threads(2);
    (machine.launch.walker.groups[0], machine.launch.thread_ids) = (0..20_000, 7);
    machine.run().unwrap();
    assert_eq!(machine.data[..7].iter().sum::<u32>(), 20_000 * 2 * 16);
}

#[test]
fn a_thread_that_spins_lets_the_one_it_waits_for_run() {
    let mut machine = Machine::new(
        "IS_FIRST_THREAD
         (W&~f0.0) jmpi later
         spin:
         LOAD
         cmp (16|M0) (eq)f0.0 null<1>:d r10.0<8;8,1>:d 0:w
         (f0.0) while (16|M0) spin
         add (16|M0) r10.0<1>:d r10.0<8;8,1>:d 1:w
         STORE
         END
         later:
         mov (16|M0) r10.0<1>:d 41:w
         STORE
         END",
    );
    machine = machine.threads(2);
    machine.run().unwrap();
    assert_eq!(machine.data[0], 42);
}

#[test]
fn a_barrier_holds_a_thread_until_the_others_arrive() {
    let mut machine = Machine::new(
        "IS_FIRST_THREAD
         (W&~f0.0) jmpi later
         BARRIER
         LOAD
         add (16|M0) r10.0<1>:d r10.0<8;8,1>:d 1:w
         STORE
         END
         later:
         mov (16|M0) r10.0<1>:d 41:w
         STORE
         BARRIER
         END",
    );
    machine = machine.threads(2);
    machine.run().unwrap();
    assert_eq!(machine.data[0], 42);
}

#[test]
fn an_endless_launch_can_be_cancelled() {
    let mut machine = Machine::new("forever:\n(W) jmpi forever");
    (machine.launch.walker.groups[0], machine.launch.thread_ids) = (0..1000, 64);
    assert_eq!(
        machine.run_until(&AtomicBool::new(true)).unwrap_err().cause,
        Cause::Cancelled
    );
}

#[test]
fn new_code_at_an_old_address_is_decoded_again() {
    let program = |value| format!("mov (16|M0) r10.0<1>:d {value}:w\nSTORE\nEND");
    let mut machine = Machine::new(&program(1));
    machine.run().unwrap();
    machine.replace(&program(2));
    machine.run().unwrap();
    assert_eq!(machine.data[0], 2);
}
