//! The extensions that a device has: those of its kernels' language, and those of the API alone.

use niobe_compiler::Version;
use niobe_runtime::{Device, Result};
use opencl_sys::{cl_version, make_version};

use crate::abi::{Reply, name_version};

/// A name and its version.
pub type Versioned = (&'static str, Version);

const FIRST: Version = (1, 0, 0);

const ON_EVERY_DEVICE: &[Versioned] = &[
    ("cl_khr_command_buffer", (0, 9, 8)),
    ("cl_khr_create_command_queue", FIRST),
    ("cl_khr_device_uuid", FIRST),
    ("cl_khr_external_memory", (1, 0, 1)),
    ("cl_khr_external_memory_dma_buf", FIRST),
    ("cl_khr_icd", FIRST),
    ("cl_khr_pci_bus_info", FIRST),
    ("cl_khr_priority_hints", FIRST),
    ("cl_khr_suggested_local_work_size", FIRST),
    ("cl_khr_throttle_hints", FIRST),
    ("cl_intel_command_queue_families", FIRST),
    ("cl_intel_device_attribute_query", FIRST),
    ("cl_intel_driver_diagnostics", FIRST),
    ("cl_intel_mem_force_host_memory", FIRST),
    ("cl_intel_va_api_media_sharing", FIRST),
];

const WITH_SVM: Versioned = ("cl_intel_unified_shared_memory", FIRST);

pub fn of(device: &Device) -> impl Iterator<Item = Versioned> {
    let language = device
        .language()
        .extensions()
        .map(|extension| (extension.name, extension.version));
    language
        .chain(ON_EVERY_DEVICE.iter().copied())
        .chain(device.has_svm().then_some(WITH_SVM))
}

pub const fn pack((major, minor, patch): Version) -> cl_version {
    make_version(major, minor, patch)
}

/// The names, each followed by a space, since programs search for `"name "`.
pub fn names(list: impl Iterator<Item = Versioned>) -> String {
    list.flat_map(|(name, _)| [name, " "]).collect()
}

pub fn reply_versions(reply: &Reply, list: impl Iterator<Item = Versioned>) -> Result<()> {
    reply.list(&Vec::from_iter(
        list.map(|(name, version)| name_version(name, pack(version))),
    ))
}
