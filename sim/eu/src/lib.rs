//! The software GPU's execution units.
