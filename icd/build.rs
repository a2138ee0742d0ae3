//! Link arguments of `libniobe.so`.

fn main() {
    // The library doubles as the compiler's helper program: see `src/compiler_helper.rs`.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-e,niobe_compiler_helper");
    // ICD loaders call dlclose, but the driver's threads and the application's handles outlive that.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
