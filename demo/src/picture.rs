//! The picture, a Julia set, and the CPU's rendering of it.

pub const WIDTH: u32 = 768;
pub const HEIGHT: u32 = 512;
pub const BYTES: usize = 3 * (WIDTH * HEIGHT) as usize;

/// The point of the complex plane at the first pixel.
pub const CORNER: [f32; 2] = [-1.5, -1.0];
/// The distance between pixels.
pub const STEP: f32 = 1.0 / 256.0;
/// The constant of the iteration z → z² + c.
pub const C: [f32; 2] = [-0.8, 0.156];
/// A point that has not escaped after so many steps is black.
pub const LIMIT: u32 = 180;

/// The red, green and blue bytes of all pixels, row by row.
pub fn render() -> Vec<u8> {
    (0..HEIGHT)
        .flat_map(|y| (0..WIDTH).flat_map(move |x| pixel(x, y)))
        .collect()
}

fn pixel(x: u32, y: u32) -> [u8; 3] {
    let start = (CORNER[0] + x as f32 * STEP, CORNER[1] + y as f32 * STEP);
    let orbit = std::iter::successors(Some(start), |(x, y)| Some((x * x - y * y + C[0], 2.0 * x * y + C[1])));
    match (0..LIMIT).zip(orbit).find(|(_, (x, y))| x * x + y * y >= 4.0) {
        Some((n, _)) => [n * n / 24, 3 * n + 8, 40 + 6 * n - n * n / 32].map(|value| value.min(255) as u8),
        None => [0; 3],
    }
}
