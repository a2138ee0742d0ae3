use std::io::Write;
use std::process::Command;

use super::*;

/// Something for each repair.
const ASSEMBLY: &str = r#"
    OpCapability Addresses
    OpCapability Kernel
    OpCapability Linkage
    OpCapability Int8
    OpCapability Int64
    OpCapability Float16
    OpCapability Float64
    %library = OpExtInstImport "OpenCL.std"
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %kernel "k"
    OpName %pair "pair"
    OpName %doubled "doubled"
    OpDecorate %shared FuncParamAttr NoAlias
    OpDecorate %offsets BuiltIn GlobalOffset
    OpDecorate %given FuncParamAttr ByVal
    OpDecorate %Packed CPacked
    OpDecorate %wide FPRoundingMode RTE
    OpDecorate %saturated SaturatedConversion
    %saturated = OpDecorationGroup
    OpGroupDecorate %saturated %wide %narrow
    %void = OpTypeVoid
    %char = OpTypeInt 8 0
    %int = OpTypeInt 32 0
    %long = OpTypeInt 64 0
    %half = OpTypeFloat 16
    %double = OpTypeFloat 64
    %int3 = OpTypeVector %int 3
    %long3 = OpTypeVector %long 3
    %half3 = OpTypeVector %half 3
    %double3 = OpTypeVector %double 3
    %five = OpConstant %long 5
    %Packed = OpTypeStruct %char %int
    %Array = OpTypeArray %Packed %five
    %Outer = OpTypeStruct %char %int3 %Array
    %to_outer = OpTypePointer Function %Outer
    %to_half3 = OpTypePointer Function %half3
    %to_long3 = OpTypePointer Input %long3
    %takes_struct = OpTypeFunction %void %to_outer %to_half3
    %takes_numbers = OpTypeFunction %void %int %int3 %long3 %half3 %double3
    %bool = OpTypeBool
    %half4 = OpTypeVector %half 4
    %Longs = OpTypeStruct %long %long
    %Rows = OpTypeArray %half3 %five
    %to_rows = OpTypePointer Function %Rows
    %to_long = OpTypePointer Workgroup %long
    %to_wide = OpTypePointer Function %long3
    %takes_arguments = OpTypeFunction %void %Longs %to_long %half3
    %group = OpConstant %int 2
    %zero = OpConstant %half 0
    %row = OpConstantComposite %half3 %zero %zero %zero
    %first_rows = OpConstantComposite %Rows %row %row %row %row %row
    %offsets = OpVariable %to_long3 Input

    %callee = OpFunction %void None %takes_struct
    %given = OpFunctionParameter %to_outer
    %beside = OpFunctionParameter %to_half3
    %callee_start = OpLabel
    OpReturn
    OpFunctionEnd

    %caller = OpFunction %void None %takes_numbers
    %dimension = OpFunctionParameter %int
    %ints = OpFunctionParameter %int3
    %longs = OpFunctionParameter %long3
    %halves = OpFunctionParameter %half3
    %doubles = OpFunctionParameter %double3
    %start = OpLabel
    %outer = OpVariable %to_outer Function
    %whole = OpVariable %to_half3 Function
    OpBranch %rest
    %rest = OpLabel
    %sum = OpExtInst %long3 %library s_add_sat %longs %longs
    %difference = OpExtInst %long3 %library s_sub_sat %longs %longs
    %quotient = OpUDiv %int3 %ints %ints
    %remainder = OpSRem %int3 %ints %ints
    %fraction = OpExtInst %half3 %library fract %halves %whole
    %narrow = OpConvertFToU %long3 %halves
    %wide = OpConvertFToS %long3 %doubles
    %even = OpExtInst %double3 %library rint %doubles
    %call = OpFunctionCall %void %callee %outer %whole
    %loaded = OpLoad %long3 %offsets
    %offset = OpVectorExtractDynamic %long %loaded %dimension
    OpReturn
    OpFunctionEnd

    %kernel = OpFunction %void None %takes_arguments
    %pair = OpFunctionParameter %Longs
    %shared = OpFunctionParameter %to_long
    %factors = OpFunctionParameter %half3
    %entry = OpLabel
    %rows = OpVariable %to_rows Function %first_rows
    %wide_data = OpVariable %to_wide Function
    %x = OpCompositeExtract %long %pair 1
    %place = OpInBoundsAccessChain %to_half3 %rows %x
    %doubled = OpFAdd %half3 %factors %factors
    %negated = OpFSub %half3 %row %doubled
    %modulus = OpFMod %half3 %negated %factors
    OpStore %place %modulus
    %three = OpLoad %long3 %wide_data
    %both = OpIAddCarry %Longs %x %x
    %less = OpISub %long %x %five
    %masked = OpBitwiseAnd %long %x %less
    %is_five = OpIEqual %bool %masked %five
    %is_other = OpLogicalNot %bool %is_five
    %bits = OpBitCount %long %masked
    %magnitude = OpExtInst %long %library s_abs %bits
    %limited = OpExtInst %long %library s_mad_sat %x %x %magnitude
    OpControlBarrier %group %group %group
    OpStore %shared %limited
    OpReturn
    OpFunctionEnd
"#;

/// Runs one of the SPIR-V tools on `input`.
fn tool(name: &str, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input).unwrap();
    let output = Command::new(name)
        .args(arguments)
        .arg(file.path())
        .output()
        .expect("spirv-tools is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn assembled(text: &str) -> Spirv {
    Spirv::new(tool(
        "spirv-as",
        &["--target-env", "spv1.0", "-o", "-"],
        text.as_bytes(),
    ))
    .unwrap()
}

fn sample() -> Spirv {
    assembled(ASSEMBLY)
}

/// Between them, these have every repair.
fn repaired(module: &Spirv) -> [Spirv; 3] {
    let hazards =
        [Hazard::Narrow, Hazard::Negation, Hazard::Conversion, Hazard::Rotation].map(|kind| (String::new(), kind));
    [
        ([1, 0], ""),
        ([2, 0], "-cl-fast-relaxed-math"),
        ([2, 0], "-cl-opt-disable"),
    ]
    .map(|(release, options)| {
        let repairs = Repairs::new(release, Product::Dg2, options, std::slice::from_ref(module));
        Repairs::avoid(&repairs.apply(module), &hazards)
    })
}

#[test]
fn repaired_modules_are_valid() {
    for module in repaired(&sample()) {
        assert_ne!(module, sample());
        tool("spirv-val", &[], module.bytes());
    }
}

#[test]
fn a_module_with_nothing_to_repair_needs_no_rebuild() {
    const PLAIN: &str = "
        OpCapability Addresses
        OpCapability Kernel
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %kernel \"twice\"
        %void = OpTypeVoid
        %int = OpTypeInt 32 0
        %to_int = OpTypePointer CrossWorkgroup %int
        %signature = OpTypeFunction %void %to_int
        %kernel = OpFunction %void None %signature
        %data = OpFunctionParameter %to_int
        %entry = OpLabel
        %x = OpLoad %int %data
        %sum = OpIAdd %int %x %x
        OpStore %data %sum
        OpReturn
        OpFunctionEnd";
    let applies = |module| Repairs::any_applies(Product::TigerLake, "", &[module]);
    assert_eq!([applies(assembled(PLAIN)), applies(sample())], [false, true]);
}

#[test]
fn a_struct_is_copied_with_its_padding() {
    let listing = String::from_utf8(tool("spirv-dis", &[], repaired(&sample())[0].bytes())).unwrap();
    let copy = listing.lines().find(|line| line.contains("OpCopyMemorySized")).unwrap();
    // The vector lies from 16 to 32, and the array's 25 bytes are padded to its alignment.
    assert!(copy.ends_with("%ulong_64 Aligned 16"), "{copy}");
}

#[test]
fn damaged_modules_cause_no_panic() {
    let (sample, mut rng) = (sample(), fastrand::Rng::with_seed(1));
    for _ in 0..1500 {
        let mut words = sample.bytes().as_chunks::<4>().0.to_vec();
        for _ in 0..rng.usize(1..8) {
            let (place, other) = (rng.usize(..words.len()), words[rng.usize(..words.len())]);
            words[place] = [rng.u32(..70).to_le_bytes(), [0xff; 4], other][rng.usize(..3)];
        }
        words.truncate(rng.usize(..words.len() * 8));
        repaired(&Spirv::trusted(words.concat().into()));
    }
}
