//! Reading commands back: one at a time for the software GPU, or a whole batch as text.

use std::fmt;

use crate::layout::{Layout, Schema};
use crate::{blitter, compute, gpgpu, header, mi, pipeline};

macro_rules! commands {
    ($($module:ident::$name:ident,)+) => {
        /// Any declared command.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Command {
            $(#[doc = concat!("See [`", stringify!($name), "`](crate::", stringify!($name), ").")] $name($module::$name),)+
        }

        impl Command {
            /// The declarations of all commands.
            pub const SCHEMAS: &[&Schema] = &[$($module::$name::SCHEMA),+];

            /// Decodes the command at the start of `dwords`. `None` if it is not declared, has a length that the
            /// command cannot have, or is cut off.
            pub fn decode(dwords: &[u32]) -> Option<Self> {
                let first = *dwords.first()?;
                let dwords = dwords.get(..header::length(first))?;
                $(if header::opcode(first) == const { header::opcode($module::$name::new().0[0]) } {
                    let schema = $module::$name::SCHEMA;
                    let fits = dwords.len() == schema.min_dwords || dwords.len() == schema.max_dwords;
                    return fits.then(|| Self::$name(Layout::from_dwords(dwords)));
                })+
                None
            }

            /// Its declaration.
            pub fn schema(&self) -> &'static Schema {
                match self {
                    $(Self::$name(_) => $module::$name::SCHEMA,)+
                }
            }

            /// What the GPU reads.
            pub fn dwords(&self) -> &[u32] {
                match self {
                    $(Self::$name(command) => command.dwords(),)+
                }
            }
        }

        $(impl From<$module::$name> for Command {
            fn from(command: $module::$name) -> Self {
                Self::$name(command)
            }
        })+
    };
}

commands! {
    mi::Noop,
    pipeline::PipeControl,
    compute::ComputeWalker,
    gpgpu::MediaStateFlush,
    gpgpu::MediaInterfaceDescriptorLoad,
    gpgpu::GpgpuWalker,
    gpgpu::MediaVfeState,
    mi::ArbCheck,
    mi::BatchBufferEnd,
    mi::BatchBufferStart,
    mi::LoadRegisterImm,
    mi::LoadRegisterReg,
    mi::Math,
    mi::StoreRegisterMem,
    mi::StoreDataImm,
    mi::SemaphoreWait,
    pipeline::PipelineSelect,
    pipeline::StateComputeMode,
    pipeline::StateBaseAddress,
    pipeline::StateSip,
    pipeline::CsrBaseAddress,
    compute::CfeState,
    compute::BindingTablePool,
    mi::FlushDw,
    blitter::BlockCopy,
    blitter::ColorFill,
}

impl fmt::Debug for Command {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema().print(self.dwords(), out)
    }
}

/// Prints a batch, one command a line, each after its GPU address.
#[derive(Clone, Copy, Debug)]
pub struct Listing<'a> {
    /// The address of the first dword.
    pub address: u64,
    /// The commands.
    pub dwords: &'a [u32],
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut address, mut rest) = (self.address, self.dwords);
        while let Some(&first) = rest.first() {
            let dwords;
            (dwords, rest) = rest.split_at(header::length(first).min(rest.len()));
            match Command::decode(dwords) {
                Some(command) => writeln!(out, "{address:012x}  {command:?}")?,
                None => writeln!(out, "{address:012x}  unknown {dwords:08x?}")?,
            }
            address += size_of_val(dwords) as u64;
        }
        Ok(())
    }
}
