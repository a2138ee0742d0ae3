//! The library's entry point, which the dynamic loader jumps to when it runs `libniobe.so` as a program.
//!
//! That is how the compiler's helper process starts without a second file. `build.rs` names the symbol.

// A process starts with no return address on its stack, so the stack is aligned here as a call expects it.
std::arch::global_asm!(
    ".globl niobe_compiler_helper",
    ".hidden niobe_compiler_helper",
    "niobe_compiler_helper:",
    "xor ebp, ebp",
    "and rsp, -16",
    "call {serve}@PLT",
    serve = sym niobe_compiler::helper::serve,
);
