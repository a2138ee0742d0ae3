//! The software GPU's sampler and typed surface access.
