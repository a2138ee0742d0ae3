//! What a memory object over another driver's memory has beyond others: its source, and whether it is acquired.

use std::sync::atomic::{AtomicBool, Ordering};

use super::Mem;
use crate::{Ref, Result};

/// The errors of `cl_intel_va_api_media_sharing`.
#[allow(missing_docs, reason = "named as in the extension")]
pub mod va_errors {
    pub const CL_INVALID_VA_API_MEDIA_ADAPTER_INTEL: i32 = -1098;
    pub const CL_INVALID_VA_API_MEDIA_SURFACE_INTEL: i32 = -1099;
    pub const CL_VA_API_MEDIA_SURFACE_ALREADY_ACQUIRED_INTEL: i32 = -1100;
    pub const CL_VA_API_MEDIA_SURFACE_NOT_ACQUIRED_INTEL: i32 = -1101;
}
use va_errors::*;

/// The plane of a VA-API surface that an image stands for.
#[derive(Clone, Copy)]
pub struct VaSource {
    /// The surface's id.
    pub surface: u32,
    /// Where the application had the id.
    pub pointer: usize,
    /// 0 for luma, 1 for chroma.
    pub plane: u32,
}

/// What an object over foreign memory has beyond others.
pub struct Foreign {
    /// Its source, unless that is a dma-buf.
    pub va: Option<VaSource>,
    acquired: AtomicBool,
}

impl Foreign {
    /// Marks all `surfaces` as acquired or as released, or none of them.
    pub fn mark(surfaces: &[&Self], acquired: bool) -> Result<()> {
        let Some(failed) = surfaces
            .iter()
            .position(|surface| surface.acquired.swap(acquired, Ordering::Relaxed) == acquired)
        else {
            return Ok(());
        };
        surfaces[..failed]
            .iter()
            .for_each(|surface| surface.acquired.store(!acquired, Ordering::Relaxed));
        Err(if acquired {
            error!(
                CL_VA_API_MEDIA_SURFACE_ALREADY_ACQUIRED_INTEL,
                "object {failed} of the list is acquired already"
            )
        } else {
            error!(
                CL_VA_API_MEDIA_SURFACE_NOT_ACQUIRED_INTEL,
                "object {failed} of the list is not acquired"
            )
        })
    }
}

impl Mem {
    /// What it has as an object that was made from foreign memory.
    pub fn foreign(&self) -> Option<&Foreign> {
        self.foreign.as_deref()
    }

    /// The plane of a VA-API surface that it was made from.
    pub fn va_source(&self) -> Result<VaSource> {
        let source = self.foreign().and_then(|foreign| foreign.va);
        source.ok_or_else(|| {
            error!(
                CL_INVALID_VA_API_MEDIA_SURFACE_INTEL,
                "the object is not a VA-API surface"
            )
        })
    }

    /// Fails if it is a VA-API surface, or an image over one, that is not acquired.
    pub fn check_acquired(&self) -> Result<()> {
        let is_released = self
            .va_surface()
            .is_some_and(|surface| !surface.acquired.load(Ordering::Relaxed));
        ensure!(
            !is_released,
            CL_VA_API_MEDIA_SURFACE_NOT_ACQUIRED_INTEL,
            "a command uses a surface that is not acquired"
        );
        Ok(())
    }

    /// The VA-API surface whose memory it uses.
    pub(crate) fn va_surface(&self) -> Option<&Foreign> {
        let mut lineage = std::iter::successors(Some(self), |mem| mem.parent().map(|(parent, _)| &**parent));
        lineage.find_map(|mem| mem.foreign().filter(|foreign| foreign.va.is_some()))
    }

    pub(crate) fn into_foreign(mut self, va: Option<VaSource>) -> Ref<Self> {
        self.foreign = Some(Box::new(Foreign {
            va,
            acquired: AtomicBool::new(false),
        }));
        Ref::new(self)
    }
}
