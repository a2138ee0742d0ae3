//! The types and numbers of the i915 ioctls.
