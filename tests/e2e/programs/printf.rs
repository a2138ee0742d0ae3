use super::*;

#[test]
fn every_kind_of_conversion_prints_as_in_c() {
    let outcome = run(|| {
        let gpu = Gpu::open();
        let source = r#"kernel void k(int minus, float third) {
            printf("%d|%5u|%-4x|%+ld|%hhd|%#o|%c|100%%\n", minus, 7, 255, minus * 0x100000000L, 200, 8, 'q');
            printf("%.3f|%10.2e|%g|%a\n", third, third, 1e10f, 0.5f);
            printf("%s|%6.2s|%s|a\\n\n", "text", "text", "");
            printf("%v4hld|%#v2hhx|%.1v3hlf|%v2hu|%v2ld\n", (int4)(1, 2, 3, minus), (uchar2)(10, 250),
                   (float3)(1, 2, third), (ushort2)(1, 65535), (long2)(minus, 1L << 40));
        }"#;
        gpu.queue
            .launch(gpu.kernel(source, "k").args(&[&-3_i32, &(1.0_f32 / 3.0)]), 1);
        gpu.queue.finish();
    });
    assert_eq!(
        outcome.stdout,
        "-3|    7|ff  |-12884901888|-56|010|q|100%\n\
         0.333|  3.33e-01|1e+10|0x1p-1\n\
         text|    te||a\\n\n\
         1,2,3,-3|0xa,0xfa|1.0,2.0,0.3|1,65535|-3,1099511627776\n"
    );
}

#[test]
fn each_launch_has_printed_once_by_the_time_it_is_complete() {
    let outcome = run(|| {
        let gpu = Gpu::open();
        let kernel = gpu.kernel(r#"kernel void k(int launch) { printf("%d ", launch); }"#, "k");
        for launch in 0..3 {
            gpu.queue.launch(kernel.args(&[&launch]), 2);
        }
        gpu.queue.finish();
        println!("finished");
    });
    assert_eq!(outcome.stdout, "0 0 1 1 2 2 finished\n");
}

#[test]
fn calls_that_find_the_buffer_full_fail_and_the_rest_print() {
    const ITEMS: usize = 40_000;
    let outcome = run(|| {
        let gpu = Gpu::open();
        let source =
            r#"kernel void k(global int *printed) { if (!printf("%v16ld\n", (long16)7)) atomic_inc(printed); }"#;
        let printed = gpu.zeros::<i32>(1);
        gpu.queue.launch(gpu.kernel(source, "k").args(&[&printed]), ITEMS);
        println!("{}", gpu.read::<i32>(&printed)[0]);
    });
    let mut lines: Vec<_> = outcome.stdout.lines().collect();
    assert_eq!(lines.pop().unwrap().parse(), Ok(lines.len()));
    assert!((1..ITEMS).contains(&lines.len()) && lines.iter().all(|&line| line == ["7"; 16].join(",")));
}

#[test]
fn a_function_that_is_really_called_prints() {
    let outcome = run(|| {
        let gpu = Gpu::open();
        let source = r#"__attribute__((noinline)) void say(int x) { printf("%d;", x); }
                        kernel void k(int x) { say(x); say(x + 1); }"#;
        gpu.queue.launch(gpu.kernel(source, "k").args(&[&4]), 1);
        gpu.queue.finish();
    });
    assert_eq!(outcome.stdout, "4;5;");
}
