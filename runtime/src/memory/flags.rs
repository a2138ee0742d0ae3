//! The flags of a memory object.

use opencl_sys::*;

use crate::Result;
use crate::context::Placement;

const NO_KERNEL_ACCESS: cl_mem_flags = CL_MEM_NO_ACCESS_INTEL as _;
/// Objects made from this one may allow more than it does.
const UNRESTRICTED_PARTS: cl_mem_flags = CL_MEM_ACCESS_FLAGS_UNRESTRICTED_INTEL as _;
const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY | NO_KERNEL_ACCESS;
const HOST_ACCESS: cl_mem_flags = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_MEMORY: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
/// Intel's `CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL`, with which programs ask for what every buffer may have here.
const UNRESTRICTED_SIZE: cl_mem_flags = 1 << 23;
const HINTS: cl_mem_flags = CL_MEM_FORCE_HOST_MEMORY_INTEL | UNRESTRICTED_SIZE;

/// Flags that are known and do not contradict each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemFlags(cl_mem_flags);

impl MemFlags {
    /// Checks `bits`.
    pub fn new(bits: cl_mem_flags) -> Result<Self> {
        let is_known = bits & !(KERNEL_ACCESS | HOST_ACCESS | HOST_MEMORY | HINTS | UNRESTRICTED_PARTS) == 0;
        ensure!(
            is_known,
            CL_INVALID_VALUE,
            "the memory flags {bits:#x} have unknown bits"
        );
        let agree = (bits & KERNEL_ACCESS).count_ones() <= 1
            && (bits & HOST_ACCESS).count_ones() <= 1
            && (bits & CL_MEM_USE_HOST_PTR == 0 || bits & HOST_MEMORY == CL_MEM_USE_HOST_PTR);
        ensure!(
            agree,
            CL_INVALID_VALUE,
            "the memory flags {bits:#x} contradict each other"
        );
        Ok(Self(if bits == 0 { CL_MEM_READ_WRITE } else { bits }))
    }

    /// The flags of an object that is made from one with these, and asks for `bits`.
    pub fn for_part(self, bits: cl_mem_flags) -> Result<Self> {
        Self::new(bits)?;
        ensure!(
            bits & HOST_MEMORY == 0,
            CL_INVALID_VALUE,
            "a part of an object cannot have host memory of its own"
        );
        let inherit = |group| if bits & group == 0 { self.0 & group } else { 0 };
        let part = Self(bits | inherit(KERNEL_ACCESS) | inherit(HOST_ACCESS) | inherit(HOST_MEMORY));
        let rights = |flags: Self| {
            [
                flags.kernels_read(),
                flags.kernels_write(),
                flags.host_reads(),
                flags.host_writes(),
            ]
        };
        let is_narrower = rights(part)
            .into_iter()
            .zip(rights(self))
            .all(|(asked, allowed)| allowed || !asked);
        let is_allowed = is_narrower || self.0 & UNRESTRICTED_PARTS != 0;
        ensure!(
            is_allowed,
            CL_INVALID_VALUE,
            "the flags {bits:#x} allow more than the parent's {:#x}",
            self.0
        );
        Ok(part)
    }

    /// The bits.
    pub fn bits(self) -> cl_mem_flags {
        self.0
    }

    /// Whether the object lives in the application's memory.
    pub fn uses_host_memory(self) -> bool {
        self.0 & CL_MEM_USE_HOST_PTR != 0
    }

    /// Where the object's memory should be.
    pub fn placement(self) -> Placement {
        if self.0 & CL_MEM_FORCE_HOST_MEMORY_INTEL == 0 {
            Placement::Device
        } else {
            Placement::Host
        }
    }

    /// Whether the object needs a host pointer.
    pub fn needs_host_pointer(self) -> bool {
        self.0 & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0
    }

    /// Fails unless there is a host pointer exactly if the object needs one.
    pub fn check_host_pointer(self, address: usize) -> Result<()> {
        ensure!(
            (address != 0) == self.needs_host_pointer(),
            CL_INVALID_HOST_PTR,
            "the host pointer and the flags disagree"
        );
        Ok(())
    }

    /// Whether kernels may read the object.
    pub fn kernels_read(self) -> bool {
        self.0 & (CL_MEM_WRITE_ONLY | NO_KERNEL_ACCESS) == 0
    }

    /// Whether kernels may write the object.
    pub fn kernels_write(self) -> bool {
        self.0 & (CL_MEM_READ_ONLY | NO_KERNEL_ACCESS) == 0
    }

    fn host_reads(self) -> bool {
        self.0 & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS) == 0
    }

    fn host_writes(self) -> bool {
        self.0 & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS) == 0
    }

    /// Fails unless the host may read the object.
    pub fn check_host_read(self) -> Result<()> {
        ensure!(
            self.host_reads(),
            CL_INVALID_OPERATION,
            "the object's flags forbid the host to read it"
        );
        Ok(())
    }

    /// Fails unless the host may write the object.
    pub fn check_host_write(self) -> Result<()> {
        ensure!(
            self.host_writes(),
            CL_INVALID_OPERATION,
            "the object's flags forbid the host to write it"
        );
        Ok(())
    }
}
