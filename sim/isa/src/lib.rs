//! A decoder for Intel GPU machine code.
