//! From float coordinates to filtered colours: the addressing and filter modes.

use crate::access::Position;
use crate::lanes::{Color, LANES, Lanes, each, limit, round, vectorised};
use crate::sampler::{Addressing, Sampler};
use crate::surface::Surface;

/// A coordinate in texels, brought into `0..=size` if the mode repeats.
#[inline(always)]
fn in_texels(sampler: &Sampler, mode: Addressing, size: u32, bits: &Lanes<u32>) -> Lanes<f32> {
    let scale = if sampler.normalized { size as f32 } else { 1.0 };
    let at = |lane: usize| f32::from_bits(bits[lane]);
    match mode {
        Addressing::Wrap => each(|lane| (at(lane) - at(lane).floor()) * scale),
        Addressing::Mirror => each(|lane| (at(lane) - 2.0 * (0.5 * at(lane)).round_ties_even()).abs() * scale),
        Addressing::Edge | Addressing::Border => each(|lane| at(lane) * scale),
    }
}

/// The texels that whole coordinates select. With a border they may lie outside the surface.
#[inline(always)]
fn select(mode: Addressing, size: u32, whole: &Lanes<f32>) -> Lanes<u32> {
    let size = size as i32;
    let index = each(|lane| round(whole[lane]));
    match mode {
        Addressing::Edge | Addressing::Mirror => each(|lane| index[lane].min(size - 1).max(0) as u32),
        Addressing::Wrap => each(|lane| match index[lane] {
            ..0 => size - 1,
            index if index >= size => index - size,
            index => index,
        } as u32),
        Addressing::Border => each(|lane| index[lane] as u32),
    }
}

/// The position of the layer that the coordinate after the last axis names, or the origin if there are no layers.
#[inline(always)]
fn layer(surface: &Surface, coordinates: &Position) -> Position {
    let mut position = [[0; LANES]; 3];
    if surface.geometry.is_array {
        let (bits, last) = (
            &coordinates[surface.geometry.axes],
            (surface.geometry.size[surface.geometry.axes] - 1) as f32,
        );
        position[surface.geometry.axes] = each(|lane| round(limit(f32::from_bits(bits[lane]), 0.0, last)) as u32);
    }
    position
}

/// The colours at the coordinates, which are the bits of floats.
#[inline(always)]
pub fn sample(sampler: &Sampler, surface: &Surface, coordinates: &Position) -> Color {
    if sampler.linear {
        linear(sampler, surface, coordinates)
    } else {
        nearest(sampler, surface, coordinates)
    }
}

vectorised! {
    /// The colours of the texels that hold the coordinates, which are the bits of floats.
    fn nearest(sampler: &Sampler, surface: &Surface, coordinates: &Position) -> Color {
        let mut position = layer(surface, coordinates);
        for axis in 0..surface.geometry.axes {
            let (mode, size) = (sampler.addressing[axis], surface.geometry.size[axis]);
            let texels = in_texels(sampler, mode, size, &coordinates[axis]);
            position[axis] = select(mode, size, &each(|lane| texels[lane].floor()));
        }
        let mut components = [[0; LANES]; 4];
        surface.fetch(&position, &sampler.border, |component, values| components[component] = values);
        surface.channels(&components)
    }
}

vectorised! {
    /// The weighted means of the two, four or eight texels around the coordinates, which are the bits of floats.
    fn linear(sampler: &Sampler, surface: &Surface, coordinates: &Position) -> Color {
        // For each axis, the lower and the upper neighbour.
        let mut neighbours = [[[0; LANES]; 2]; 3];
        let mut weights = [[[0.0; LANES]; 2]; 3];
        for axis in 0..surface.geometry.axes {
            let (mode, size) = (sampler.addressing[axis], surface.geometry.size[axis]);
            let texels = in_texels(sampler, mode, size, &coordinates[axis]);
            let lower = each(|lane| (texels[lane] - 0.5).floor());
            let fraction = each(|lane| limit(texels[lane] - 0.5 - lower[lane], 0.0, 1.0));
            neighbours[axis] = [select(mode, size, &lower), select(mode, size, &each(|lane| lower[lane] + 1.0))];
            weights[axis] = [each(|lane| 1.0 - fraction[lane]), fraction];
        }

        let mut position = layer(surface, coordinates);
        let mut sums = [[0.0f32; LANES]; 4];
        for corner in 0..1 << surface.geometry.axes {
            let mut weight = [1.0; LANES];
            for axis in 0..surface.geometry.axes {
                let side = corner >> axis & 1;
                position[axis] = neighbours[axis][side];
                weight = each(|lane| weight[lane] * weights[axis][side][lane]);
            }
            surface.fetch(&position, &sampler.border, |component, values| {
                // An infinite neighbour must not spoil a sample at the very centre of a texel.
                let values = each(|lane| if weight[lane] == 0.0 { 0.0 } else { f32::from_bits(values[lane]) });
                sums[component] = each(|lane| sums[component][lane] + weight[lane] * values[lane]);
            });
        }
        let mut components = [[0; LANES]; 4];
        for (bits, sum) in components.iter_mut().zip(&sums) {
            *bits = each(|lane| sum[lane].to_bits());
        }
        surface.channels(&components)
    }
}
