//! Memory objects.
//!
//! A command holds the GPU memory that it uses and not the object, so the application can release an object at once.

mod contents;
mod destructors;
mod flags;
mod foreign;
pub mod image;
mod maps;
mod operand;
mod rect;
pub mod shared;

use std::sync::Arc;

pub use flags::MemFlags;
pub use foreign::{Foreign, VaSource, va_errors};
use image::Image;
pub(crate) use maps::{Map, View};
pub use maps::{MapAccess, Maps};
use niobe_debug_flags as debug;
use niobe_handles::object;
use niobe_hw::{CACHE_LINE, Memory};
use opencl_sys::*;
pub(crate) use operand::STAGED;
pub use operand::{Operand, Part};
pub use rect::Rect;
pub use shared::AllocationKind;

use crate::context::{Destructors, HintLevel, Placement};
use crate::{Context, Ref, Result, Span};

/// The application's memory behind an object that was created with `CL_MEM_USE_HOST_PTR`.
#[derive(Clone, Copy)]
pub struct HostMemory {
    /// Where it is.
    pub span: Span<'static>,
    /// Whether the GPU works on a copy, which maps and unmaps keep in step.
    pub is_copied: bool,
}

/// A buffer or an image.
pub struct Mem {
    flags: MemFlags,
    properties: Vec<cl_mem_properties>,
    memory: Arc<Memory>,
    host: Option<HostMemory>,
    image: Option<Box<Image>>,
    foreign: Option<Box<Foreign>>,
    /// Its maps.
    pub maps: Maps,
    /// Its destructor callbacks.
    pub destructors: Destructors,
    /// The object whose memory it shares, and its offset there.
    parent: Option<(Ref<Mem>, usize)>,
    context: Ref<Context>,
}

object!(Mem, b"MEMO");

impl Mem {
    /// The alignment of every buffer and sub-buffer in bytes.
    pub const ALIGNMENT: usize = 128;

    /// A buffer of `size` bytes. `host` is there if `flags` use or copy the application's memory.
    pub fn buffer(
        context: Ref<Context>,
        flags: MemFlags,
        properties: &[cl_mem_properties],
        size: usize,
        host: Option<Span<'static>>,
    ) -> Result<Ref<Self>> {
        let limit = context.max_allocation();
        ensure!(
            size > 0 && size as u64 <= limit,
            CL_INVALID_BUFFER_SIZE,
            "a buffer has 1 to {limit} bytes, not {size}"
        );
        let used = host.filter(|_| flags.uses_host_memory());
        let in_place = used
            .map(|span| use_in_place(&context, flags, span))
            .transpose()?
            .flatten();
        let host_memory = used.map(|span| HostMemory {
            span,
            is_copied: in_place.as_ref().is_none_or(|memory| memory.is_device_local()),
        });
        let memory = in_place.map_or_else(|| allocate_with(&context, flags, size, host), Ok)?;
        Ok(Ref::new(Self::new(context, flags, properties, memory, host_memory)))
    }

    pub(crate) fn new(
        context: Ref<Context>,
        flags: MemFlags,
        properties: &[cl_mem_properties],
        memory: Arc<Memory>,
        host: Option<HostMemory>,
    ) -> Self {
        let (maps, destructors) = Default::default();
        Self {
            flags,
            properties: properties.to_vec(),
            memory,
            host,
            image: None,
            foreign: None,
            maps,
            destructors,
            parent: None,
            context,
        }
    }

    pub(crate) fn with_parent(mut self, parent: &Ref<Self>, offset: usize) -> Self {
        self.parent = Some((parent.clone(), offset));
        self
    }

    pub(crate) fn with_image(mut self, image: Image) -> Self {
        self.image = Some(Box::new(image));
        self
    }

    /// Fails if it is an image.
    pub fn check_buffer(&self) -> Result<()> {
        ensure!(
            self.image.is_none(),
            CL_INVALID_MEM_OBJECT,
            "the object is an image, not a buffer"
        );
        Ok(())
    }

    /// The `size` bytes of `parent` from `offset` on.
    pub fn sub_buffer(parent: &Ref<Self>, flags: cl_mem_flags, offset: usize, size: usize) -> Result<Ref<Self>> {
        parent.check_buffer()?;
        ensure!(
            parent.parent.is_none(),
            CL_INVALID_MEM_OBJECT,
            "a sub-buffer cannot have sub-buffers"
        );
        let flags = parent.flags.for_part(flags)?;
        ensure!(size > 0, CL_INVALID_BUFFER_SIZE, "the sub-buffer is empty");
        parent.check_range(offset, size)?;
        let alignment = Self::ALIGNMENT;
        ensure!(
            offset.is_multiple_of(alignment),
            CL_MISALIGNED_SUB_BUFFER_OFFSET,
            "{offset} is not a multiple of {alignment}"
        );
        let host = parent.host.map(|host| HostMemory {
            span: host.span.slice(offset, size),
            ..host
        });
        let memory = parent.memory.slice(offset, size);
        let part = Self::new(parent.context.clone(), flags, &[], memory, host);
        Ok(Ref::new(part.with_parent(parent, offset)))
    }

    /// Its context.
    pub fn context(&self) -> &Ref<Context> {
        &self.context
    }

    /// Its flags.
    pub fn flags(&self) -> MemFlags {
        self.flags
    }

    /// Its properties as they were given.
    pub fn properties(&self) -> &[cl_mem_properties] {
        &self.properties
    }

    /// What the GPU works on.
    pub fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.memory.size()
    }

    /// The application's memory behind it.
    pub fn host(&self) -> Option<HostMemory> {
        self.host
    }

    /// What makes it an image, unless it is a buffer.
    pub fn image(&self) -> Option<&Image> {
        self.image.as_deref()
    }

    /// The object whose memory it shares, and its offset there.
    pub fn parent(&self) -> Option<&(Ref<Self>, usize)> {
        self.parent.as_ref()
    }

    /// Whether it was created on shared virtual memory.
    pub fn uses_shared_pointer(&self) -> bool {
        self.host
            .is_some_and(|host| shared::find(&self.context, host.span.address()).is_some())
    }

    /// The `size` bytes from `offset` on.
    pub fn part(&self, offset: usize, size: usize) -> Result<Part> {
        self.check_range(offset, size)?;
        Ok(Part::new(self.memory.clone(), offset, size))
    }

    pub(crate) fn check_range(&self, offset: usize, size: usize) -> Result<()> {
        let whole = self.size();
        ensure!(
            size <= whole && offset <= whole - size,
            CL_INVALID_VALUE,
            "{size} bytes at offset {offset} leave a buffer of {whole}"
        );
        Ok(())
    }
}

fn allocate_with(context: &Context, flags: MemFlags, size: usize, host: Option<Span<'static>>) -> Result<Arc<Memory>> {
    let memory = context.allocate(flags.placement(), size)?;
    if let Some(host) = host {
        contents::write(context, &memory, &contents::readable(context, host)?)?;
    }
    Ok(memory)
}

/// The application's `host` memory as GPU memory, unless it must be copied.
fn use_in_place(context: &Context, flags: MemFlags, host: Span<'static>) -> Result<Option<Arc<Memory>>> {
    let too_long = |_| error!(CL_INVALID_BUFFER_SIZE, "the buffer leaves its shared allocation");
    if let Operand::Gpu(Part { memory, offset, size }) = shared::operand(context, host).map_err(too_long)? {
        return Ok(Some(memory.slice(offset, size)));
    }
    let imported = if debug::DisableZeroCopyForBuffers.get() {
        Err("DisableZeroCopyForBuffers is set".to_owned())
    } else if flags.placement() == Placement::Device && context.space()?.vram_gpu().is_some() {
        Err("kernels are faster in the GPU's own memory, and CL_MEM_FORCE_HOST_MEMORY_INTEL is not set".to_owned())
    } else if !(host.address() | host.len()).is_multiple_of(CACHE_LINE) {
        Err(format!("its address and size are not both multiples of {CACHE_LINE}"))
    } else {
        context
            .space()?
            .import(host)
            .map_err(|error| format!("i915 cannot give it to the GPU ({error})"))
    };
    let (pointer, size, diagnostics) = (host.as_ptr(), host.len(), &context.diagnostics);
    match &imported {
        Ok(_) => diagnostics.hint(
            HintLevel::Good,
            format_args!("the host pointer {pointer:p} ({size} bytes) is used in place"),
        ),
        Err(why) => diagnostics.hint(
            HintLevel::Bad,
            format_args!("the host pointer {pointer:p} ({size} bytes) forces a copy: {why}"),
        ),
    }
    Ok(imported.ok())
}
