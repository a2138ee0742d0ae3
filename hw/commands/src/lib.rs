//! What Intel's GPUs from Gen9 to Xe-HPG read: commands, state structures, surface formats and tiling, as data.
//!
//! The driver packs these and the software GPU unpacks them. Nothing here does I/O. A field that no compute driver
//! sets is left undeclared, and so counts as reserved.
//!
//! ```
//! use niobe_commands::{Layout, PipeControl};
//!
//! let fence = PipeControl::new().with_cs_stall(true).with_dc_flush(true).with_write(0x1000, 7);
//! assert_eq!(fence.dwords(), [0x7a00_0004, 0x0010_4020, 0x1000, 0, 7, 0]);
//! ```

mod blitter;
mod compute;
mod decode;
mod device;
pub mod format;
mod gpgpu;
pub mod header;
mod layout;
mod mi;
pub mod mipmap;
mod pipeline;
pub mod register;
mod surface;
pub mod tiling;

pub use blitter::{BlitAddress, BlitLayout, BlitShape, BlitTiling, BlockCopy, ColorDepth, ColorFill};
pub use compute::{
    BindingTablePool, CfeState, ComputeDescriptor, ComputeWalker, DispatchSize, InlineData, SlmPartition, WalkOrder,
    WalkerPostSync,
};
pub use decode::{Command, Listing};
pub use device::{DeviceInfo, Generation, Product, ProductInfo, Topology};
pub use gpgpu::{
    GpgpuWalker, InterfaceDescriptor, MediaInterfaceDescriptorLoad, MediaStateFlush, MediaVfeState, RoundingMode,
    SimdSize,
};
pub use layout::{Address, Field, Kind, Layout, MAX_DWORDS, Offset, Schema};
pub use mi::{
    AluOperation, ArbCheck, BatchBufferEnd, BatchBufferStart, Comparison, FlushDw, LoadRegisterImm, LoadRegisterReg,
    Math, Noop, SemaphoreWait, StoreDataImm, StoreRegisterMem,
};
pub use pipeline::{
    CsrBaseAddress, ForceNonCoherent, L1Policy, PipeControl, Pipeline, PipelineSelect, PostSync, StateBaseAddress,
    StateComputeMode, StateSip,
};
pub use surface::{
    AddressMode, BindingTableEntry, ChannelSelect, MapFilter, MipFilter, RenderSurfaceState, RowAlignment,
    SamplerState, SurfaceAlignment, SurfaceType, TileMode,
};

/// The bits of a GPU address that count. The rest are zero, or copies of bit 47.
pub const ADDRESS_MASK: u64 = (1 << 48) - 1;

/// `address` with bit 47 copied upward, the form in which i915 takes it.
pub const fn canonical(address: u64) -> u64 {
    ((address << 16) as i64 >> 16) as u64
}
