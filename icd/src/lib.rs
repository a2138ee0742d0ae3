//! The OpenCL C interface: dispatch table, handles and argument checks.
