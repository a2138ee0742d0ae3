use niobe_tests::programs::{compile, link};

use super::*;

const CALLER: &str = "#include \"lib/twice.h\"\nkernel void answer(global int *out) { *out = twice(HALF); }";
const CALLEE: &str = "int twice(int x) { return 2 * x; }";

fn objects(gpu: &Gpu) -> (Program, Program) {
    let source = |text| gpu.context.program(text).unwrap();
    let (header, shadowed) = (
        source("#define HALF 21\nint twice(int);"),
        source("#error the first header wins"),
    );
    let caller = compile(
        source(CALLER),
        &[(c"lib/twice.h", &header), (c"lib/twice.h", &shadowed)],
    );
    (caller.unwrap(), compile(source(CALLEE), &[]).unwrap())
}

#[test]
fn objects_and_libraries_link_even_after_being_saved() {
    run(|| {
        let gpu = Gpu::open();
        let (caller, callee) = objects(&gpu);
        let library = link(&gpu, &[&callee], "-create-library").1.unwrap();
        let [caller, library] = [caller, library].map(|program| from_binary(&gpu, &binary_of(&program)).unwrap());
        assert_eq!(binary_type(&gpu, &caller), CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT);
        assert_eq!(binary_type(&gpu, &library), CL_PROGRAM_BINARY_TYPE_LIBRARY);
        assert_eq!(answer_of(&gpu, &link(&gpu, &[&caller, &library], "").1.unwrap()), 42);
    });
}

#[test]
fn a_failed_link_gives_a_program_with_the_log() {
    run(|| {
        let gpu = Gpu::open();
        let (caller, callee) = objects(&gpu);
        for (inputs, cause) in [(&[&caller][..], "twice"), (&[&caller, &callee, &callee], "defined")] {
            let (status, program) = link(&gpu, inputs, "");
            let log = program.unwrap().log(gpu.device);
            assert_eq!((status, log.contains(cause)), (CL_LINK_PROGRAM_FAILURE, true), "{log}");
        }
    });
}

#[test]
fn misuse_of_compile_and_link_gives_the_specified_errors() {
    run(|| {
        let gpu = Gpu::open();
        let (built, object) = (
            gpu.build(ANSWER, ""),
            compile(gpu.context.program(CALLEE).unwrap(), &[]).unwrap(),
        );
        assert_eq!(
            compile(gpu.context.program(CALLER).unwrap(), &[]),
            Err(CL_COMPILE_PROGRAM_FAILURE)
        );
        assert_eq!(
            compile(from_binary(&gpu, &binary_of(&built)).unwrap(), &[]),
            Err(CL_INVALID_OPERATION)
        );
        assert_eq!(link(&gpu, &[&object, &built], ""), (CL_INVALID_OPERATION, None));
        assert_eq!(link(&gpu, &[&object], "-O9"), (CL_INVALID_LINKER_OPTIONS, None));
        assert_eq!(link(&gpu, &[], ""), (CL_INVALID_VALUE, None));
    });
}
