//! A decoder for Intel GPU machine code.

/// An instruction set, named after the first GPU generation that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// Skylake to Comet Lake, Apollo Lake and Gemini Lake.
    Gen9,
    /// Ice Lake, Elkhart Lake and Jasper Lake.
    Gen11,
    /// Tiger Lake, Rocket Lake, Alder Lake and Raptor Lake.
    Gen12Lp,
}
