use std::fs;
use std::process::Command;

use super::linking::{compile, link};
use super::*;

/// `answer` writes the specialization constant 7, which starts as 5, or 0 if the boolean constant 8 is false.
const ASSEMBLY: &str = r#"
    OpCapability Addresses
    OpCapability Kernel
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %main "answer"
    OpDecorate %number SpecId 7
    OpDecorate %wanted SpecId 8
    %void = OpTypeVoid
    %bool = OpTypeBool
    %int = OpTypeInt 32 0
    %pointer = OpTypePointer CrossWorkgroup %int
    %signature = OpTypeFunction %void %pointer
    %zero = OpConstant %int 0
    %number = OpSpecConstant %int 5
    %wanted = OpSpecConstantTrue %bool
    %main = OpFunction %void None %signature
    %out = OpFunctionParameter %pointer
    %entry = OpLabel
    %value = OpSelect %int %wanted %number %zero
    OpStore %out %value
    OpReturn
    OpFunctionEnd
"#;

fn assembled() -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, ASSEMBLY).unwrap();
    let output = Command::new("spirv-as")
        .env_remove("LD_LIBRARY_PATH")
        .args(["--target-env", "spv1.0", "-o", "-"])
        .arg(file.path())
        .output();
    output.expect("spirv-as is installed").stdout
}

fn from_il(gpu: &Gpu, bytes: &[u8]) -> Result<Program, cl_int> {
    create!(clCreateProgramWithIL(gpu.context.raw(), bytes.as_ptr().cast(), bytes.len())).map(Program::from_raw)
}

fn specialize(program: &Program, id: u32, value: &[u8]) -> cl_int {
    cl!(clSetProgramSpecializationConstant(program.raw(), id, value.len(), value.as_ptr().cast()))
}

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
        assert_eq!(specialize(&gpu.context.program(ANSWER).unwrap(), 7, &[0; 4]), CL_INVALID_PROGRAM);
    });
}
