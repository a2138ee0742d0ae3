//! Programs that are not built from one source: linked ones, and those of SPIR-V.

use std::ffi::{CStr, CString};
use std::fs;
use std::process::Command;

use crate::prelude::*;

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

/// A SPIR-V module with the kernel `answer` and two specialization constants.
pub fn assembled() -> Vec<u8> {
    assemble(ASSEMBLY)
}

/// The SPIR-V 1.0 module that `text` spells.
pub fn assemble(text: &str) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let output = Command::new("spirv-as")
        .env_remove("LD_LIBRARY_PATH")
        .args(["--target-env", "spv1.0", "-o", "-"])
        .arg(file.path())
        .output()
        .expect("spirv-as is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// A program of a SPIR-V module.
pub fn from_il(gpu: &Gpu, bytes: &[u8]) -> Result<Program, cl_int> {
    create!(clCreateProgramWithIL(
        gpu.context.raw(),
        bytes.as_ptr().cast(),
        bytes.len()
    ))
    .map(Program::from_raw)
}

/// Sets a specialization constant.
pub fn specialize(program: &Program, id: u32, value: &[u8]) -> cl_int {
    cl!(clSetProgramSpecializationConstant(
        program.raw(),
        id,
        value.len(),
        value.as_ptr().cast()
    ))
}

/// A program with the kernels `k0`, `k1` and so on, of which each takes IGC about as long as a small program does.
/// Kernel `n` writes `n + salt + squares[x & 7]` for the `x` that it is given, if that is not negative.
pub fn library(kernels: usize, salt: u32) -> String {
    let kernel = |index| {
        format!(
            "kernel void k{index}(global int *x) {{
                if (*x < 0) *x = pow(sin((float)x[1]), {index}.5f) + pow(cos((float)x[2]), tan((float)x[3]));
                else *x = {index} + {salt}u + squares[*x & 7];
            }}\n"
        )
    };
    let table = "constant int squares[8] = { 0, 1, 4, 9, 16, 25, 36, 49 };\n".to_owned();
    std::iter::once(table).chain((0..kernels).map(kernel)).collect()
}

/// Compiles `program` with these headers.
pub fn compile(program: Program, headers: &[(&CStr, &Program)]) -> Result<Program, cl_int> {
    let (names, programs): (Vec<_>, Vec<_>) = headers.iter().map(|(name, text)| (name.as_ptr(), text.raw())).unzip();
    let (count, programs, names) = (headers.len() as u32, list(&programs), list(&names));
    check(cl!(clCompileProgram(
        program.raw(),
        0,
        null(),
        null(),
        count,
        programs,
        names,
        None,
        null_mut()
    )))?;
    Ok(program)
}

/// Links `inputs`. Gives the status, and the program, which a failed link may give too.
pub fn link(gpu: &Gpu, inputs: &[&Program], options: &str) -> (cl_int, Option<Program>) {
    let (inputs, options) = (
        inputs.iter().map(|input| input.raw()).collect::<Vec<_>>(),
        CString::new(options).unwrap(),
    );
    let (context, count, mut status) = (gpu.context.raw(), inputs.len() as u32, i32::MAX);
    let program = cl!(clLinkProgram(
        context,
        0,
        null(),
        options.as_ptr(),
        count,
        inputs.as_ptr(),
        None,
        null_mut(),
        &mut status
    ));
    (status, (!program.is_null()).then(|| Program::from_raw(program)))
}
