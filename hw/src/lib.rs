//! The i915 device, GPU memory, batches and fences.
