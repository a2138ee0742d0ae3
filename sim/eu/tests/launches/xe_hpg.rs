//! What Xe-HPG adds: its thread payload, scratch surfaces, instructions and messages.

use niobe_eu::{Cause, LocalIds, Path};

use crate::machine::{DATA, Machine, SCRATCH_SIZE};

/// Moves the offsets in `r4` on by 64 bytes for each earlier thread of the work-group.
const BY_THREAD: &str = "mad (16|M0) r4.0<1>:ud r4.0<1;0>:ud r0.8<0;0>:ub 64:uw";

fn machine(program: &str) -> Machine {
    Machine::arc(&format!("{program}\nEND"), LocalIds::default(), None)
}

fn results<const N: usize>(program: &str) -> [u32; N] {
    let mut machine = machine(&format!("{program}\nSTORE"));
    machine.run().unwrap();
    *machine.data.first_chunk().unwrap()
}

fn complaint(machine: &mut Machine) -> String {
    match machine.run().unwrap_err().cause {
        Cause::Invalid(complaint) => complaint,
        other => panic!("{other}"),
    }
}

#[test]
fn local_ids_follow_the_walk_order_and_precede_the_inline_data() {
    let program = format!(
        "mad (16|M0) r10.0<1>:ud r20.0<1;0>:uw r21.0<1;0>:uw 10:uw
         add (16|M0) r10.0<1>:ud r10.0<1;1,0>:ud r22.7<0;1,0>:ud
         {BY_THREAD}\nSTORE\nEND"
    );
    let ids = LocalIds {
        emit: 0b011,
        generate: true,
        size: [8, 4, 1],
        walk_order: [1, 0, 2],
    };
    let mut machine = Machine::arc(&program, ids, Some([0, 0, 0, 0, 0, 0, 0, 500])).threads(2);
    machine.run().unwrap();
    let expected = (0..8).flat_map(|x| (0..4).map(move |y| 500 + 10 * y + x));
    assert_eq!(machine.data[..32], Vec::from_iter(expected));
}

#[test]
fn the_walker_cannot_generate_ids_for_a_fast_axis_of_odd_length() {
    let ids = LocalIds {
        emit: 0b111,
        generate: true,
        size: [3, 4, 1],
        walk_order: [0, 1, 2],
    };
    assert!(complaint(&mut Machine::arc("END", ids, None)).contains("power of two"));
}

#[test]
fn the_state_register_holds_the_thread_id_around_its_reserved_bits() {
    let mut machine = machine("mov (16|M0) r10.0<1>:ud sr0.0<0;1,0>:ud\nSTORE");
    machine.launch.thread_ids = 4096;
    machine.run().unwrap();
    assert_eq!(machine.data[0], 0b11_1111_1011_0111);
}

/// Writes each thread's position in its work-group, plus one, to its scratch space from `offset` on.
fn spill(offset: u32) -> Machine {
    let program = format!(
        "(W) and (1|M0) r6.0<1>:ud r0.5<0;1,0>:ud 0xFFFFFC00:ud
         (W) shr (1|M0) a0.2<1>:ud r6.0<0;1,0>:ud 4:uw
         (W) mov (1|M0) r7.0<1>:ud {offset}:uw
         (W) add (8|M0) r10.0<1>:ud r0.8<0;1,0>:ub 1:uw
         (W) send.ugm (1|M0) null r7 r10:1 a0.2 0x4200C504 {{ExBSO}}"
    );
    machine(&program).threads(3)
}

#[test]
fn each_thread_spills_to_its_own_part_of_the_scratch_surface() {
    let mut machine = spill(32);
    machine.run().unwrap();
    assert_eq!(
        machine.data[..48],
        [[0; 8], [1; 8], [0; 8], [2; 8], [0; 8], [3; 8]].concat()
    );
}

#[test]
fn a_spill_outside_the_scratch_surface_stops_the_launch() {
    assert!(complaint(&mut spill(SCRATCH_SIZE - 16)).contains("accesses offset 64 of a scratch surface"));
    let mut short = spill(0);
    short.buffer_size = 2 * u64::from(SCRATCH_SIZE);
    assert!(complaint(&mut short).contains("for each of 2 threads"));
}

#[test]
fn the_upper_registers_exist_only_in_the_large_register_file() {
    let mut machine = machine("mov (16|M0) r200.0<1>:ud 7:uw\nmov (16|M0) r10.0<1>:ud r200.0<1;1,0>:ud\nSTORE");
    assert_eq!(complaint(&mut machine), "a thread has only 128 registers");
    machine.launch.large_registers = true;
    machine.run().unwrap();
    assert_eq!(machine.data[0], 7);
}

#[test]
fn three_source_sums_and_bit_functions_take_all_their_sources() {
    let computed = results(
        "mov (1|M0) r6.0<1>:ud 0xFF00FF00:ud
         mov (1|M0) r6.1<1>:ud 0x12345678:ud
         mov (1|M0) r6.2<1>:ud 0x0F0F0F0F:ud
         add3 (1|M0) r10.0<1>:d r6.1<0;0>:d -r6.2<0;0>:d 5:w
         bfn.(s0&s1|~s0&s2) (1|M0) r10.1<1>:ud r6.0<0;0>:ud r6.1<0;0>:ud r6.2<0>:ud",
    );
    assert_eq!(computed, [0x1234_5678 - 0x0f0f_0f0f + 5, 0x120f_560f]);
}

#[test]
fn bfloat16_rounds_ties_to_even_and_widens_exactly() {
    let converted = results(
        "mov (1|M0) r6.0<1>:ud 0x3F808000:ud
         mov (1|M0) r6.1<1>:ud 0x3F818000:ud
         mov (2|M0) r10.0<1>:bf r6.0<1;1,0>:f
         mov (1|M0) r10.1<1>:f r10.1<0;1,0>:bf",
    );
    assert_eq!(converted, [0x3f82_3f80, 0x3f82_0000]);
}

#[test]
fn a_float_atomic_adds_each_lane_and_is_recorded_as_atomic() {
    let mut machine = machine(
        "mov (16|M0) r4.0<1>:ud 8:uw
         mov (16|M0) r10.0<1>:f r2.0<1;1,0>:ud
         send.ugm (16|M0) null r4 r10:2 0x0 0x64000513",
    );
    (machine.data[2], machine.checks.record_accesses) = (0.5f32.to_bits(), true);
    let accesses = machine.run().unwrap().accesses;
    assert_eq!(f32::from_bits(machine.data[2]), 120.5);
    let atomics = accesses.into_iter().filter(|access| access.path == Path::Atomic);
    assert_eq!(
        Vec::from_iter(atomics.map(|access| (access.range.start, access.range.end))),
        [(DATA + 8, DATA + 12)]
    );
}

#[test]
fn matrix_instructions_need_the_systolic_array_and_dpasw_a_partner() {
    let mut machine = machine("dpasw.8x2 (8|M0) r10:d null:d r30:b r40.0:b");
    assert_eq!(complaint(&mut machine), "only one thread of a pair executes dpasw");
    machine = machine.threads(2);
    machine.run().unwrap();
    machine.launch.systolic = false;
    assert!(complaint(&mut machine).contains("no systolic array"));
}
