use niobe_tests::programs::{assemble, assembled, compile, from_il, link, specialize};

use super::repairs::on_each_compiler;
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

#[test]
fn a_kernel_takes_a_struct_that_is_a_value() {
    const ASSEMBLY: &str = r#"
        OpCapability Addresses
        OpCapability Kernel
        OpCapability Int8
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %main "pick"
        %void = OpTypeVoid
        %char = OpTypeInt 8 0
        %int = OpTypeInt 32 0
        %three = OpConstant %int 3
        %Array = OpTypeArray %int %three
        %Struct = OpTypeStruct %char %Array
        %to_int = OpTypePointer CrossWorkgroup %int
        %signature = OpTypeFunction %void %Struct %to_int
        %main = OpFunction %void None %signature
        %given = OpFunctionParameter %Struct
        %out = OpFunctionParameter %to_int
        %entry = OpLabel
        %last = OpCompositeExtract %int %given 1 2
        OpStore %out %last
        OpReturn
        OpFunctionEnd
    "#;
    on_each_compiler(|| {
        let gpu = Gpu::open();
        let (program, out) = (from_il(&gpu, &assemble(ASSEMBLY)).unwrap(), gpu.zeros::<i32>(1));
        program.build("").unwrap();
        gpu.queue
            .launch(program.kernel("pick").args(&[&Value([1, 2, 3, 77]), &out]), 1);
        assert_eq!(gpu.read::<i32>(&out), [77]);
    });
}
