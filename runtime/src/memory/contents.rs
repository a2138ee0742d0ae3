//! The first contents of a new memory object.

use std::sync::Arc;

use niobe_hw::{Direction, Memory};

use super::{Operand, Part, STAGED, shared};
use crate::context::Placement;
use crate::{Context, Result, Span};

/// Gives new `memory` the bytes of `contents`, which the CPU can read.
pub fn write(context: &Context, memory: &Arc<Memory>, contents: &Operand) -> Result<()> {
    if !memory.is_device_local() {
        memory.span().copy_from(contents.span());
        return Ok(());
    }
    let engine = &context.resources()?.copy_engine;
    Ok(match *contents {
        Operand::Gpu(ref part) => engine.copy((&part.memory, part.offset), (memory, 0), part.size),
        Operand::Host(host)
            if host.len() > STAGED
                && let Some(copy) = engine.start(Direction::ToDevice, host, (memory, 0)) =>
        {
            copy.wait()
        }
        Operand::Host(host) => engine.upload(host, memory, 0),
    }?)
}

/// Gives new `memory` what `fill` puts into system memory of its size.
pub fn write_with(context: &Context, memory: &Arc<Memory>, fill: impl FnOnce(&Arc<Memory>)) -> Result<()> {
    if !memory.is_device_local() {
        fill(memory);
        return Ok(());
    }
    let staging = context.allocate(Placement::Host, memory.size())?;
    fill(&staging);
    write(context, memory, &Operand::Gpu(Part::whole(staging)))
}

/// The bytes at the application's pointer where the CPU can read them: a copy, if it points to SVM in VRAM.
pub fn readable(context: &Context, host: Span<'static>) -> Result<Operand> {
    let Some(maps) = shared::maps_at(context, host.address()) else {
        return Ok(Operand::Host(host));
    };
    let source = shared::operand(context, host)?;
    let copy = context.allocate(Placement::Host, host.len())?;
    let Part { memory, offset, size } = source.part();
    let engine = &context.resources()?.copy_engine;
    engine.copy((memory, *offset), (&copy, 0), *size)?;
    for range in maps.mapped_within(host, true) {
        copy.span()
            .slice(range.start, range.len())
            .copy_from(host.slice(range.start, range.len()));
    }
    Ok(Operand::Gpu(Part::whole(copy)))
}
