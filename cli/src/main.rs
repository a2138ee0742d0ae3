//! The niobe command.

fn main() {}
