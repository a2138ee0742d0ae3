//! Faults, findings and the record of accesses.

use niobe_eu::{Binding, Cause, Mistake, Path, Scratch};

use crate::machine::{CODE, DATA, DATA_WORDS, Machine};

fn mistakes(machine: &mut Machine) -> Vec<Mistake> {
    machine.checks.kernel_mistakes = true;
    machine
        .run()
        .unwrap()
        .findings
        .iter()
        .map(|finding| finding.mistake)
        .collect()
}

#[test]
fn an_unlisted_address_stops_the_launch_and_names_the_instruction() {
    let end = DATA + 4 * DATA_WORDS as u64;
    let mut machine = Machine::new(&format!(
        "mov (8|M0) r6.1<2>:ud 0:w
         add (8|M0) r6.0<2>:ud r4.0<8;8,1>:ud {:#x}:ud
         send.dc1 (8|M0) r10 r6 null 0x0 0x041401FF
         END",
        end - 8
    ));
    machine.launch.walker.groups[1] = 5..6;
    let fault = machine.run().unwrap_err();
    assert_eq!(fault.cause, Cause::Unmapped { address: end });
    assert_eq!(
        (fault.site.kernel, fault.site.offset, fault.site.group),
        (CODE, 7 * 16, [0, 5, 0])
    );
    assert!(
        fault.site.instruction.ends_with("(8|M0) r10 r6 null 0x0 0x41401FF"),
        "{fault}"
    );
}

#[test]
fn a_write_to_a_read_only_object_stops_the_launch() {
    let mut machine = Machine::new("LOAD\nSTORE\nEND");
    machine.data_is_writable = false;
    assert_eq!(machine.run().unwrap_err().cause, Cause::ReadOnly { address: DATA });
}

#[test]
fn what_is_not_modelled_stops_the_launch_only_when_it_is_reached() {
    let program = |skip| format!("{skip}\nsend.urb (8|M0) null r2 null 0x0 0x02080007\nend:\nEND");
    assert!(Machine::new(&program("(W) jmpi end")).run().is_ok());
    assert!(matches!(
        Machine::new(&program("")).run().unwrap_err().cause,
        Cause::NotModelled(_)
    ));
}

#[test]
fn running_off_the_end_of_the_code_stops_the_launch() {
    assert!(matches!(
        Machine::new("").run().unwrap_err().cause,
        Cause::Unmapped { .. }
    ));
}

#[test]
fn a_barrier_or_a_spill_needs_the_state_that_provides_for_it() {
    let mut machine = Machine::new("BARRIER\nEND");
    machine.launch.descriptor.barrier = false;
    assert!(machine.run().unwrap_err().to_string().contains("no barrier"));

    let mut machine = Machine::new("(W) send.dc0 (8|M0) null r0 r2 0x40 0x020E0020\nEND");
    machine.launch.scratch = Some(Scratch {
        offset: DATA,
        per_thread: 1024,
    });
    assert!(machine.run().unwrap_err().to_string().contains("scratch"));
    machine.launch.scratch = Some(Scratch {
        offset: DATA,
        per_thread: 2048,
    });
    machine.run().unwrap();
    assert_eq!(machine.data[256..260], [0, 1, 2, 3]);
}

#[test]
fn past_the_end_of_a_buffer_reads_give_zero_and_writes_are_dropped() {
    let mut machine = Machine::new("LOAD\nadd (16|M0) r10.0<1>:d r10.0<8;8,1>:d r11.7<0;1,0>:d\nSTORE\nEND");
    machine.buffer_size = 8;
    machine.data.fill(7);
    let out_of_bounds = Mistake::BufferOutOfBounds {
        binding: Binding::Table(0),
        offset: 8,
        size: 8,
    };
    assert_eq!(mistakes(&mut machine), [out_of_bounds; 2]);
    assert_eq!(machine.data[..3], [7, 7, 7]);
}

#[test]
fn an_access_past_the_end_of_local_memory_is_a_finding() {
    let mut machine =
        Machine::new("mul (16|M0) r4.0<1>:d r2.0<8;8,1>:d 80:w\nsend.dc1 (16|M0) r10 r4 null 0x0 0x04205EFE\nEND");
    assert_eq!(
        mistakes(&mut machine),
        [Mistake::LocalOutOfBounds {
            offset: 1040,
            size: 1024
        }]
    );
}

#[test]
fn a_barrier_that_a_thread_skips_is_a_finding() {
    let mut machine = Machine::new("IS_FIRST_THREAD\n(W&f0.0) jmpi end\nBARRIER\nend:\nEND").threads(3);
    assert_eq!(
        mistakes(&mut machine),
        [Mistake::DivergentBarrier { arrived: 2, threads: 3 }]
    );
    assert_eq!(mistakes(&mut Machine::new("BARRIER\nEND").threads(3)), []);
}

#[test]
fn the_record_holds_exactly_the_bytes_that_were_touched() {
    let mut machine = Machine::new(
        "LOAD
         shl (16|M0) r4.0<1>:d r2.0<8;8,1>:d 7:w
         send.dc0 (2|M0) null r4 r10 0x40 0x02030400
         END",
    );
    machine.checks.record_accesses = true;
    let accesses = machine.run().unwrap().accesses;
    let ranges = |path| {
        Vec::from_iter(
            accesses
                .iter()
                .filter(|access| access.path == path)
                .map(|access| (access.range.start, access.range.end)),
        )
    };
    assert_eq!(ranges(Path::DataRead), [(DATA, DATA + 64)]);
    assert_eq!(ranges(Path::DataWrite), [(DATA, DATA + 2), (DATA + 128, DATA + 130)]);
    assert_eq!(ranges(Path::Instruction), [(CODE, CODE + 9 * 16)]);
}

#[test]
fn fresh_registers_and_local_memory_hold_garbage_that_follows_the_seed() {
    for program in ["STORE\nEND", "send.dc1 (16|M0) r10 r4 null 0x0 0x04205EFE\nSTORE\nEND"] {
        let [first, again, other] = [1, 1, 2].map(|seed| {
            let mut machine = Machine::new(program);
            machine.checks.garbage_seed = Some(seed);
            machine.run().unwrap();
            machine.data
        });
        assert!(first == again && first != other);
    }
}
