//! The debug manager: typed flags read from the environment.
