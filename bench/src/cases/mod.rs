//! The cases that call the C interface, by family.

mod buffers;
mod commands;
mod images;
mod objects;
mod programs;
mod shared;

use niobe_tests::Gpu;

/// Starts the names of the cases in which no driver takes part.
pub const REFERENCE: &str = "For comparison";

/// One row of the table.
pub struct Case {
    pub name: String,
    /// Gives seconds per operation.
    pub time: Box<dyn Fn(&Gpu) -> f64>,
}

fn case(name: impl Into<String>, time: impl Fn(&Gpu) -> f64 + 'static) -> Case {
    Case {
        name: name.into(),
        time: Box::new(time),
    }
}

pub fn all() -> Vec<Case> {
    let families = [
        objects::cases,
        programs::cases,
        commands::cases,
        buffers::cases,
        images::cases,
        shared::cases,
    ];
    families.into_iter().flat_map(|family| family()).collect()
}
