//! The cases that call the C interface, by family.

mod buffers;
mod commands;
mod images;
mod objects;
mod process;
mod programs;
mod shared;

use niobe_tests::Gpu;

/// Starts the names of the cases in which no driver takes part.
const REFERENCE: &str = "For comparison";
/// Niobe answers these wholly or mostly from its cache, while Intel's driver compiles again.
const CACHED_BY_ONE: [&str; 3] = [
    "Compile and link again",
    "Build a library after an edit of one kernel",
    "Build from the cache, with a header",
];

/// Whether both drivers do the same work in the case `name`, so that a ratio means something.
pub fn is_comparable(name: &str) -> bool {
    !name.starts_with(REFERENCE) && !CACHED_BY_ONE.contains(&name)
}

/// One row of the table.
pub struct Case {
    pub name: String,
    /// How long each kernel keeps the GPU busy.
    pub kernel_us: u32,
    /// Returns seconds per operation.
    pub time: Box<dyn Fn() -> f64>,
}

fn case(name: impl Into<String>, time: impl Fn(&Gpu) -> f64 + 'static) -> Case {
    Case {
        name: name.into(),
        kernel_us: 0,
        time: Box::new(move || time(&Gpu::open())),
    }
}

pub fn all() -> Vec<Case> {
    let families = [
        process::cases,
        objects::cases,
        programs::cases,
        commands::cases,
        buffers::cases,
        images::cases,
        shared::cases,
    ];
    families.into_iter().flat_map(|family| family()).collect()
}
