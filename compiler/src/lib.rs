//! Intel's compiler in a helper process, its output format and the compile cache.
