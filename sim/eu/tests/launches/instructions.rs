//! Instructions give the results that their descriptions state.

use crate::machine::{Machine, results};

#[test]
fn mach_gives_the_high_half_only_with_the_accumulator_write() {
    let product = |ty: &str, options: &str| {
        results::<2>(&format!(
            "mov (1|M0) r6.0<1>:d -3:w
             mul (1|M0) acc0.0<1>:{ty} r6.0<0;1,0>:{ty} 0x0005:uw
             mach (1|M0) r10.0<1>:{ty} r6.0<0;1,0>:{ty} 0x40000005:{ty} {options}
             mov (1|M0) r10.1<1>:ud acc0.0<0;1,0>:ud"
        ))
    };
    let halves = |product: i64| [(product >> 32) as u32, product as u32];
    assert_eq!(product("d", "{AccWrEn}"), halves(-3 * 0x4000_0005));
    assert_eq!(product("ud", "{AccWrEn}"), halves(0xffff_fffd * 0x4000_0005));
    assert_eq!(product("d", "")[0], halves(-3 * 0x4000_0005)[1]);
}

#[test]
fn mach_adds_to_whatever_product_the_accumulator_holds() {
    let halves = results(
        "mov (1|M0) r6.0<1>:d -3:w
         mul (1|M0) acc0.0<1>:ud r6.0<0;1,0>:ud 0x9000:uw
         mach (1|M0) r10.0<1>:ud r6.0<0;1,0>:ud 0x20000:ud {AccWrEn}
         mov (1|M0) r10.1<1>:ud acc0.0<0;1,0>:ud",
    );
    let product: u64 = 0xffff_fffd * 0x2_9000;
    assert_eq!(halves, [(product >> 32) as u32, product as u32]);
}

#[test]
fn conversions_to_integers_follow_the_rounding_mode_on_request() {
    let converted = results(
        "(W) or (1|M0) cr0.0<1>:ud cr0.0<0;1,0>:ud 0x1000:uw
         mov (1|M0) r10.0<1>:d -2.9:f
         mov (1|M0) r10.1<1>:d 2.5:f",
    );
    assert_eq!(converted, [-3i32 as u32, 2]);
}

#[test]
fn conversions_to_integers_truncate_and_saturate() {
    let converted = results(
        "mov (1|M0) r10.0<1>:d -2.9:f
         mov (1|M0) r10.1<1>:d 3e10:f
         mov (1|M0) r10.2<1>:ud -1.0:f
         mov (1|M0) r10.3<1>:d qnan(0x1):f
         mov (1|M0) (sat)r10.16<1>:ub 300:w
         mov (1|M0) r10.20<1>:ub 300:w",
    );
    assert_eq!(converted, [-2i32 as u32, i32::MAX as u32, 0, 0, 255, 44]);
}

#[test]
fn sums_of_64_bit_integers_saturate() {
    let sums = results(
        "mov (1|M0) r6.0<1>:uq 0x7fffffffffffffff:uq
         add (1|M0) (sat)r10.0<1>:q r6.0<0;1,0>:q 5:w
         add (1|M0) (sat)r10.1<1>:uq -r6.0<0;1,0>:uq 5:w
         add (1|M0) (sat)r10.2<1>:uq r6.0<0;1,0>:uq 5:w",
    );
    assert_eq!(sums, [u32::MAX, 0x7fff_ffff, 0, 0, 4, 0x8000_0000]);
}

#[test]
fn a_sum_overflows_when_it_does_not_fit_in_the_destination() {
    let flags = |ty: &str| {
        results::<3>(&format!(
            "mov (1|M0) r6.0<1>:ud 0xffffffff:ud
             mov (1|M0) r6.1<1>:ud 0x7fffffff:ud
             mov (1|M0) r6.2<1>:ud 5:uw
             add (4|M0) (ov)f0.1 r6.0<1>:{ty} r6.0<1;1,0>:{ty} 1:w
             (f0.1) sel (4|M0) r10.0<1>:ud r6.0<1;1,0>:ud 9:uw"
        ))
    };
    assert_eq!([flags("ud"), flags("d")], [[0, 9, 9], [9, 0x8000_0000, 9]]);
}

#[test]
fn vertical_predicates_combine_both_flag_registers() {
    let enabled = |predicate: &str| {
        results::<4>(&format!(
            "(W) mov (1|M0) f0.1<1>:uw 0x3:uw
             (W) mov (1|M0) f1.1<1>:uw 0x5:uw
             mov (4|M0) r10.0<1>:ud 0:uw
             ({predicate}) mov (4|M0) r10.0<1>:ud 1:uw"
        ))
    };
    assert_eq!(
        ["f0.1.anyv", "f0.1.allv", "~f0.1.allv"].map(enabled),
        [[1, 1, 1, 0], [1, 0, 0, 0], [0, 1, 1, 1]]
    );
}

#[test]
fn each_thread_rounds_as_its_control_register_says() {
    let mut machine = Machine::new(
        "(W) shl (1|M0) r6.0<1>:ud r0.5<0;1,0>:ud 4:w
         (W) or (1|M0) cr0.0<1>:ud cr0.0<0;1,0>:ud r6.0<0;1,0>:ud
         mov (16|M0) r8.0<1>:f -1.0:f
         add (16|M0) r10.0<1>:f r8.0<8;8,1>:f -1e-7:f
         shl (16|M0) r4.0<1>:ud r0.5<0;1,0>:ud 2:w
         STORE
         END",
    )
    .threads(4);
    machine.run().unwrap();
    let (one, beyond) = ((-1f32).to_bits(), (-1f32).next_down().to_bits());
    assert_eq!(
        machine.data[..4],
        [beyond, one, beyond, one],
        "to nearest, up, down and to zero"
    );
}

#[test]
fn denormals_are_flushed_by_arithmetic_but_not_by_a_raw_move() {
    let flushed = results(
        "(W) mov (1|M0) cr0.0<1>:ud 0:w
         mov (1|M0) r6.0<1>:ud 0x80000007:ud
         mov (1|M0) r10.0<1>:f r6.0<0;1,0>:f
         mul (1|M0) r10.1<1>:f r6.0<0;1,0>:f 1.0:f",
    );
    assert_eq!(flushed, [0x8000_0007, 0x8000_0000]);
}

#[test]
fn minimum_and_maximum_prefer_a_number_to_a_nan() {
    let chosen = results(
        "mov (1|M0) r6.0<1>:ud 0x7fc00000:ud
         sel (1|M0) (lt)f0.0 r10.0<1>:f r6.0<0;1,0>:f 2.0:f
         sel (1|M0) (ge)f0.0 r10.1<1>:f r6.0<0;1,0>:f -2.0:f",
    );
    assert_eq!(chosen, [2f32.to_bits(), (-2f32).to_bits()]);
}

#[test]
fn bit_field_instructions_extract_and_insert() {
    let fields = results(
        "mov (1|M0) r6.0<1>:ud 8:w
         mov (1|M0) r6.1<1>:ud 4:w
         mov (1|M0) r6.2<1>:ud 0x12345f67:ud
         bfe (1|M0) r10.0<1>:d r6.0<0;0>:d r6.1<0;0>:d r6.2<0>:d
         bfi1 (1|M0) r10.1<1>:ud r6.0<0;1,0>:ud r6.1<0;1,0>:ud
         bfi2 (1|M0) r10.2<1>:ud r10.1<0;0>:ud r6.0<0;0>:ud r6.2<0>:ud
         fbh (1|M0) r10.3<1>:ud r10.0<0;1,0>:d
         dp4a (1|M0) r10.4<1>:d r6.0<0;0>:d r10.0<0;0>:d r6.2<0>:ud",
    );
    let dot = 8 - 10 * 0x67 - 0x5f - 0x34 - 0x12i32;
    assert_eq!(fields, [-10i32 as u32, 0xff0, 0x1234_5087, 28, dot as u32]);
}

#[test]
fn a_packed_immediate_lines_up_with_the_destination() {
    assert_eq!(results("mov (4|M0) r10.0<1>:ud 0x0C080400:uv"), [0, 4, 8, 12]);
}

#[test]
fn lanes_leave_a_loop_one_by_one_and_skip_iterations() {
    // Each lane sums the odd numbers up to its own.
    let sums = results::<16>(
        "mov (16|M0) r10.0<1>:d 0:w
         mov (16|M0) r6.0<1>:d 0:w
         top:
         add (16|M0) r6.0<1>:d r6.0<8;8,1>:d 1:w
         cmp (16|M0) (gt)f0.0 null<1>:d r6.0<8;8,1>:d r2.0<8;8,1>:d
         (f0.0) break (16|M0) bottom bottom
         and (16|M0) (eq)f0.0 null<1>:d r6.0<8;8,1>:d 1:w
         (f0.0) cont (16|M0) bottom bottom
         add (16|M0) r10.0<1>:d r10.0<8;8,1>:d r6.0<8;8,1>:d
         bottom:
         while (16|M0) top",
    );
    assert_eq!(sums, std::array::from_fn(|lane| (lane as u32).div_ceil(2).pow(2)));
}

#[test]
fn only_the_lanes_that_call_run_the_callee_and_each_returns_once() {
    let mut machine = Machine::new(
        "mov (16|M0) r10.0<1>:d 0:w
         cmp (16|M0) (ge)f0.0 null<1>:d r2.0<8;8,1>:d 1:w
         (f0.0) call (16|M0) r20.0 callee
         add (16|M0) r10.0<1>:d r10.0<8;8,1>:d 100:w
         STORE
         END
         callee:
         add (16|M0) r10.0<1>:d r10.0<8;8,1>:d 1:w
         cmp (16|M0) (eq)f0.0 null<1>:d r2.0<8;8,1>:d 1:w
         (f0.0) ret (16|M0) r20.0
         add (16|M0) r10.0<1>:d r10.0<8;8,1>:d 10:w
         ret (16|M0) r20.0",
    );
    machine.run().unwrap();
    assert_eq!(machine.data[..4], [100, 101, 111, 111]);
}

#[test]
fn a_descriptor_can_come_from_the_address_register() {
    let mut machine = Machine::new(
        "(W) mov (1|M0) a0.0<1>:ud 0x04025E00:ud
         send.dc1 (16|M0) null r4 r2 0x80 a0.0
         END",
    );
    machine.run().unwrap();
    assert_eq!(
        machine.data[..17],
        [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0]
    );
}
