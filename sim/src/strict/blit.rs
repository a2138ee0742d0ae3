//! What one copy or fill may do.

use niobe_commands::BlockCopy;

use super::caches::Footprint;
use super::ranges::{Ranges, common_address, union};
use super::{Site, demand, policy};
use crate::engine::{Blit, Rectangle};

/// Checks a blit, and gives the bytes that it touches.
pub fn check(site: Site<'_>, blit: &Blit) -> Footprint {
    let [width, height] = blit.destination.size;
    demand!(
        site,
        BlitShape,
        width.max(height) <= BlockCopy::MAX_EXTENT,
        "it has {width} by {height} pixels"
    );
    let writes = check_rectangle(site, "destination", &blit.destination);
    let reads = blit
        .source
        .map(|source| check_rectangle(site, "source", &source))
        .unwrap_or_default();
    if let Some(address) = common_address(&reads, &writes) {
        site.report(
            niobe_probe::Rule::BlitShape,
            format_args!("it both reads and writes {address:#x}"),
        );
    }
    // What the workaround's fills write is never read.
    if is_dummy(blit) {
        Footprint::default()
    } else {
        Footprint {
            reads,
            writes,
            ..Footprint::default()
        }
    }
}

fn check_rectangle(site: Site<'_>, what: &str, rectangle: &Rectangle) -> Ranges {
    policy::check_entry(site, what, rectangle.layout.mocs());
    let (address, pixel) = (rectangle.address, rectangle.pixel_bytes);
    let is_aligned = address.is_multiple_of(pixel as u64) && rectangle.pitch().is_multiple_of(pixel);
    demand!(
        site,
        Alignment,
        is_aligned,
        "its {what} at {address:#x} has pixels of {pixel} bytes"
    );
    union(
        (0..rectangle.size[1]).flat_map(|row| rectangle.pieces(row)).collect(),
        &[],
    )
}

/// Whether it is the fill of Wa_16018063123, which gives each of the engine's four sub-blitters a row.
pub fn is_dummy(blit: &Blit) -> bool {
    blit.source.is_none() && blit.destination.size == [1, 4]
}
