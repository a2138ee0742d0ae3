//! Link arguments of `libniobe.so`.

fn main() {
    // The library doubles as the compiler's helper program: see `src/compiler_helper.rs`.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-e,niobe_compiler_helper");
    // ICD loaders call dlclose, but the driver's threads and the application's handles outlive that.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    // An unwinder of its own saves loading libgcc_s at start-up. No panic leaves the library, so the two never meet.
    println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
    println!("cargo::rerun-if-changed=build.rs");
}
