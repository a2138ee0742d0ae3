//! Messages that name a mip level. Each lane may name another, so a message runs once for each level that is named.

use crate::access::Position;
use crate::filter;
use crate::lanes::{Color, LANES, Lanes, each, enabled, limit};
use crate::sampler::{LevelFilter, Sampler};
use crate::surface::Surface;

/// Calls `run` with each level that a lane in `mask` names, and the mask of those lanes. Levels that `surface` lacks
/// are left out.
pub fn for_each(surface: &Surface, levels: &Lanes<u32>, mut mask: u16, mut run: impl FnMut(&Surface, u16)) {
    while let Some(first) = enabled(mask).next() {
        let alike = enabled(mask)
            .filter(|&lane| levels[lane] == levels[first])
            .fold(0, |bits, lane| bits | 1 << lane);
        if let Some(level) = surface.level(levels[first]) {
            run(&level, alike);
        }
        mask &= !alike;
    }
}

/// What `read` gives for each lane's own level, or `outside` if there is no such level.
pub fn gather(
    surface: &Surface,
    levels: &Lanes<u32>,
    mask: u16,
    outside: Color,
    read: impl Fn(&Surface) -> Color,
) -> Color {
    let mut color = outside;
    for_each(surface, levels, mask, |level, lanes| {
        for (channel, values) in color.iter_mut().zip(read(level)) {
            enabled(lanes).for_each(|lane| channel[lane] = values[lane]);
        }
    });
    color
}

/// Filters at the level, or between the two levels, that each lane's level of detail chooses.
pub fn sample(sampler: &Sampler, surface: &Surface, coordinates: &Position, detail: &Lanes<f32>, mask: u16) -> Color {
    let ([lowest, highest], last) = (sampler.detail, (surface.level_count() - 1) as f32);
    let detail = each(|lane| limit(detail[lane], lowest, highest).min(last));
    let at = |choose: fn(f32) -> f32| {
        let levels = each(|lane| choose(detail[lane]) as u32);
        gather(surface, &levels, mask, [[0; LANES]; 4], |level| {
            filter::sample(sampler, level, coordinates)
        })
    };
    match sampler.level_filter {
        LevelFilter::First => at(|_| 0.0),
        LevelFilter::Nearest => at(f32::round),
        LevelFilter::Linear => {
            let (fine, coarse) = (at(f32::floor), at(f32::ceil));
            std::array::from_fn(|channel| {
                each(|lane| blend(fine[channel][lane], coarse[channel][lane], detail[lane].fract()))
            })
        }
    }
}

/// Blends the bits of two floats. A whole level keeps its bits, which may be those of an integer or an infinity.
fn blend(fine: u32, coarse: u32, weight: f32) -> u32 {
    if weight == 0.0 {
        fine
    } else {
        (f32::from_bits(fine) * (1.0 - weight) + f32::from_bits(coarse) * weight).to_bits()
    }
}

/// The level of detail at which the longer of two steps is one texel. `slope(axis, step)` gives a step's part along
/// an axis, as the bits of floats.
pub fn detail_of_slopes(
    sampler: &Sampler,
    surface: &Surface,
    slope: impl Fn(usize, usize) -> Lanes<u32>,
) -> Lanes<f32> {
    let mut squares = [[0.0f32; LANES]; 2];
    for (step, sum) in squares.iter_mut().enumerate() {
        for axis in 0..surface.geometry.axes {
            let scale = if sampler.normalized {
                surface.geometry.size[axis] as f32
            } else {
                1.0
            };
            let bits = slope(axis, step);
            *sum = each(|lane| sum[lane] + (f32::from_bits(bits[lane]) * scale).powi(2));
        }
    }
    each(|lane| squares[0][lane].max(squares[1][lane]).sqrt().log2())
}
