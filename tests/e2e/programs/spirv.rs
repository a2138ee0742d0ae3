use niobe_tests::programs::{assembled, compile, from_il, link, specialize};

use super::*;

#[test]
fn specialization_constants_apply_to_each_later_build_and_link() {
    run(|| {
        let gpu = Gpu::open();
        let program = from_il(&gpu, &assembled()).unwrap();
        assert_eq!(program.info_list::<u8>(CL_PROGRAM_IL), assembled());
        let rebuilt = || program.build("").map(|()| answer_of(&gpu, &program));
        assert_eq!(rebuilt(), Ok(5));
        ok(specialize(&program, 8, &[0]));
        assert_eq!(rebuilt(), Ok(0));
        ok(specialize(&program, 8, &[1]));
        ok(specialize(&program, 7, &1234_u32.to_le_bytes()));
        let object = compile(program, &[]).unwrap();
        assert_eq!(answer_of(&gpu, &link(&gpu, &[&object], "").1.unwrap()), 1234);
    });
}

#[test]
fn wrong_modules_and_constants_are_refused() {
    run(|| {
        let (gpu, module) = (Gpu::open(), assembled());
        for size in [4, 21, module.len() - 4] {
            assert_eq!(from_il(&gpu, &module[..size]), Err(CL_INVALID_VALUE), "{size} bytes");
        }
        let program = from_il(&gpu, &module).unwrap();
        assert_eq!(specialize(&program, 9, &[0; 4]), CL_INVALID_SPEC_ID);
        assert_eq!(specialize(&program, 7, &[0; 8]), CL_INVALID_VALUE);
        assert_eq!(
            specialize(&gpu.context.program(ANSWER).unwrap(), 7, &[0; 4]),
            CL_INVALID_PROGRAM
        );
    });
}
