//! Launches.

use niobe_runtime::commands::launch;
use niobe_runtime::program::NdRange;
use niobe_runtime::{Kernel, Queue, Ref, Result};
use opencl_sys::*;

use crate::abi::{Enqueue, In, Out};

/// A null global size is an empty range.
pub fn range(dimensions: cl_uint, offset: In<usize>, global: In<usize>, local: In<usize>) -> Result<NdRange> {
    ensure!(
        (1..=3).contains(&dimensions),
        CL_INVALID_WORK_DIMENSION,
        "a range has 1 to 3 dimensions, not {dimensions}"
    );
    let read = |sizes: In<usize>, unused: usize| {
        sizes
            .slice(dimensions as usize)
            .map(|sizes| std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(unused)))
    };
    Ok(NdRange {
        dimensions,
        offset: read(offset, 0).unwrap_or_default(),
        global: read(global, 1).unwrap_or_default(),
        local: read(local, 1),
    })
}

pub fn nd_range(
    queue: Ref<Queue>,
    kernel: Ref<Kernel>,
    dimensions: cl_uint,
    offset: In<usize>,
    global: In<usize>,
    local: In<usize>,
    enqueue: Enqueue,
) -> Result<()> {
    let range = range(dimensions, offset, global, local)?;
    let options = enqueue.options(CL_COMMAND_NDRANGE_KERNEL, false);
    launch::enqueue(&queue, options, &kernel, &range).map(|event| enqueue.deliver(event))
}

pub fn task(queue: Ref<Queue>, kernel: Ref<Kernel>, enqueue: Enqueue) -> Result<()> {
    let range = NdRange {
        dimensions: 1,
        offset: [0; 3],
        global: [1; 3],
        local: Some([1; 3]),
    };
    launch::enqueue(&queue, enqueue.options(CL_COMMAND_TASK, false), &kernel, &range)
        .map(|event| enqueue.deliver(event))
}

pub fn suggest_local_size(
    queue: Ref<Queue>,
    kernel: Ref<Kernel>,
    dimensions: cl_uint,
    offset: In<usize>,
    global: In<usize>,
    suggested: Out<usize>,
) -> Result<()> {
    let range = NdRange {
        local: None,
        ..range(dimensions, offset, global, global)?
    };
    ensure!(
        !suggested.is_null(),
        CL_INVALID_VALUE,
        "the place for the local size is null"
    );
    let local = launch::local_size(&queue, &kernel, &range)?;
    (0..dimensions as usize).for_each(|axis| suggested.set_at(axis, local[axis] as usize));
    Ok(())
}
