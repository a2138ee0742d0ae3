//! The checks of the hardware and the kernel: the GPU, its kernel driver, and its render node.
//!
//! Nodes are probed as the driver probes them. Sysfs, which the driver does without, serves to explain a missing node.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use niobe_commands::{DeviceInfo, Generation, Product};
use niobe_compiler::Family;
use niobe_hw::{Adapter, Error, ProbeError};

use super::{Finding, Status};
use crate::files;

const INTEL: u32 = 0x8086;
const DISPLAY_CLASS: u32 = 0x03;
/// The first release in which i915 lets hardware contexts share an address space.
const OLDEST_KERNEL: [u32; 2] = [5, 3];
const SOFTWARE_GPU: &str = "niobe run -- PROGRAM runs it on the software GPU";

/// The findings, and the families of the GPUs that work.
pub fn check(root: &Path) -> (Vec<Finding>, BTreeSet<Family>) {
    let (mut findings, mut families) = (Vec::new(), BTreeSet::new());
    let nodes = render_nodes(root);
    for node in &nodes {
        match Adapter::probe(node) {
            Ok(adapter) => {
                families.insert(family(adapter.info.product));
                findings.push(describe(&adapter));
                findings.extend(
                    adapter
                        .device_memory()
                        .map(|(size, visible)| device_memory(size, visible)),
                );
            }
            Err(error) => findings.extend(explain_node(root, node, error)),
        }
    }
    findings.extend(intel_gpus(root).filter_map(|gpu| explain_gpu(root, &gpu, &nodes)));

    if !families.is_empty() {
        // One GPU that works is enough for programs.
        findings
            .iter_mut()
            .for_each(|finding| finding.status = finding.status.min(Status::Warning));
    } else if findings.is_empty() {
        findings.push(Finding::error("gpu", "this machine shows no Intel GPU", SOFTWARE_GPU));
    }
    findings.extend(kernel(root));
    (findings, families)
}

fn render_nodes(root: &Path) -> Vec<PathBuf> {
    let is_render_node = |path: &PathBuf| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"renderD"))
    };
    files::list(&files::under(root, "/dev/dri"))
        .into_iter()
        .filter(is_render_node)
        .collect()
}

fn family(product: Product) -> Family {
    match product.generation() {
        Generation::Gen9 => Family::Gen9,
        Generation::Gen11 => Family::Gen11,
        Generation::Gen12Lp => Family::Gen12Lp,
        Generation::XeHpg if product.info().is_xe_lpg => Family::XeLpg,
        Generation::XeHpg => Family::XeHpg,
    }
}

fn describe(
    Adapter {
        path,
        info,
        revision,
        units,
        ..
    }: &Adapter,
) -> Finding {
    let (name, id, eus) = (info.name, info.pci_id, units.eus);
    Finding::ok(
        "gpu",
        format!(
            "{}: {name}, PCI id {id:#06x}, revision {revision}, {eus} EUs",
            path.display()
        ),
    )
}

/// Niobe works through a small BAR, but has the GPU copy what the CPU could otherwise reach itself.
fn device_memory(size: u64, visible: u64) -> Finding {
    let [size, visible] = [size, visible].map(|bytes| bytes >> 20);
    if visible < size {
        let message =
            format!("the CPU sees only {visible} of the card's {size} MiB, so small transfers and maps are slow");
        Finding::warning(
            "memory",
            message,
            "switch on Resizable BAR and Above 4G Decoding in the firmware's setup",
        )
    } else {
        Finding::ok("memory", format!("the card has {size} MiB, all visible to the CPU"))
    }
}

/// Another vendor's node is no fault, and an Intel GPU under another kernel driver is explained from sysfs.
fn explain_node(root: &Path, node: &Path, error: ProbeError) -> Option<Finding> {
    let name = node.display();
    Some(match error {
        ProbeError::OtherDriver(_) => return None,
        ProbeError::Unsupported(id) => unsupported(id),
        ProbeError::System(Error::System {
            errno: libc::EACCES, ..
        }) => {
            let group = node.metadata().map_or(0, |node| node.gid());
            let fix = match group_name(root, group) {
                Some(group) => format!("sudo usermod -aG {group} $USER, then log in again"),
                None => format!("docker run --group-add {group} ..."),
            };
            Finding::error("access", format!("you may not open {name}"), fix)
        }
        ProbeError::System(error) => Finding::error(
            "gpu",
            format!("{name} does not answer: {error}"),
            "look for i915 in sudo dmesg",
        ),
    })
}

fn unsupported(id: u16) -> Finding {
    let message = format!("the Intel GPU with PCI id {id:#06x} is of a generation that Niobe does not support");
    Finding::error("gpu", message, "use Intel's driver: sudo apt install intel-opencl-icd")
}

fn group_name(root: &Path, id: u32) -> Option<String> {
    fs::read_to_string(files::under(root, "/etc/group"))
        .ok()?
        .lines()
        .find_map(|line| {
            let mut fields = line.split(':');
            let name = fields.next()?;
            (fields.nth(1)?.parse() == Ok(id)).then(|| name.into())
        })
}

/// An Intel GPU as sysfs shows it.
struct PciGpu {
    id: u16,
    driver: Option<String>,
}

fn intel_gpus(root: &Path) -> impl Iterator<Item = PciGpu> {
    files::list(&files::under(root, "/sys/bus/pci/devices"))
        .into_iter()
        .filter_map(|device| {
            let number = |name| {
                let text = fs::read_to_string(device.join(name)).ok()?;
                u32::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok()
            };
            let driver = fs::read_link(device.join("driver")).ok();
            let driver = driver.and_then(|driver| Some(driver.file_name()?.to_string_lossy().into()));
            let is_gpu = number("vendor")? == INTEL && number("class")? >> 16 == DISPLAY_CLASS;
            is_gpu.then_some(PciGpu {
                id: number("device")? as u16,
                driver,
            })
        })
}

/// Says why `gpu` has no i915 node, unless it has one.
fn explain_gpu(root: &Path, gpu: &PciGpu, nodes: &[PathBuf]) -> Option<Finding> {
    let id = gpu.id;
    let booted_with = |option| {
        let options = fs::read_to_string(files::under(root, "/proc/cmdline")).unwrap_or_default();
        options.split_whitespace().any(|given| given == option)
    };
    let Some(info) = DeviceInfo::from_pci_id(id) else {
        return (gpu.driver.as_deref() != Some("i915") || nodes.is_empty()).then(|| unsupported(id));
    };
    let oldest @ [major, minor] = oldest_kernel(info.product, id);
    let (message, fix) = match gpu.driver.as_deref() {
        Some("i915") if !nodes.is_empty() => return None,
        Some("i915") => (
            "has no node in /dev/dri, as in a container".into(),
            "docker run --device /dev/dri ...".into(),
        ),
        Some("xe") => (
            "is bound to the xe kernel driver, and Niobe needs i915".into(),
            format!("boot with xe.force_probe=!{id:04x} i915.force_probe={id:04x}"),
        ),
        Some(other) => (
            format!("is bound to {other}, not i915"),
            format!("unbind it from {other}; sudo modprobe i915"),
        ),
        None if let Some(option) = ["nomodeset", "i915.modeset=0"]
            .into_iter()
            .find(|&option| booted_with(option)) =>
        {
            ("has no kernel driver".into(), format!("boot without {option}"))
        }
        None if kernel_version(root).is_some_and(|version| version[..] < oldest[..]) => (
            "is newer than this kernel's i915".into(),
            format!("install Linux {major}.{minor} or newer"),
        ),
        None => (
            "has no kernel driver".into(),
            "sudo modprobe i915, or install a kernel newer than the GPU".into(),
        ),
    };
    Some(Finding::error(
        "driver",
        format!("the GPU with PCI id {id:#06x} {message}"),
        fix,
    ))
}

/// For the newest GPUs, the first release whose i915 knows their `id` and drives them without `force_probe`.
fn oldest_kernel(product: Product, id: u16) -> [u32; 2] {
    match (product, id) {
        // The embedded Arc cards.
        (_, 0x56ba..=0x56bd) => [6, 7],
        (_, 0x56be | 0x56bf) => [6, 10],
        (Product::Dg2G10 | Product::Dg2G11 | Product::Dg2G12, _) => [6, 2],
        // Desktop Arrow Lake was listed as a Meteor Lake before that was released from `force_probe`.
        (Product::MeteorLakeU | Product::MeteorLakeH, _) | (_, 0x7d67) => [6, 7],
        (_, 0xb640) => [6, 13],
        (Product::ArrowLakeS | Product::ArrowLakeH, _) => [6, 9],
        _ => OLDEST_KERNEL,
    }
}

fn kernel_version(root: &Path) -> Option<Vec<u32>> {
    let release = fs::read_to_string(files::under(root, "/proc/sys/kernel/osrelease")).ok()?;
    Some(
        release
            .trim()
            .split(['.', '-', '+'])
            .map_while(|part| part.parse().ok())
            .take(3)
            .collect(),
    )
}

fn kernel(root: &Path) -> Option<Finding> {
    let version = kernel_version(root)?;
    let name = format!(
        "Linux {}",
        version.iter().map(u32::to_string).collect::<Vec<_>>().join(".")
    );
    let [major, minor] = OLDEST_KERNEL;
    Some(if version[..] < OLDEST_KERNEL[..] {
        Finding::error(
            "kernel",
            format!("{name} is too old"),
            format!("install Linux {major}.{minor} or newer"),
        )
    } else {
        Finding::ok("kernel", name)
    })
}
