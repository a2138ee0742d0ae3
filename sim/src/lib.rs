//! A software i915 and GPU, preloaded under an OpenCL driver.
