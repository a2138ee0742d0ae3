//! The mip tail of a surface in tiles of 64 KiB: from some level on, all share the tile where that one would lie.
//!
//! The places are those of Intel's gmmlib. A level enters the tail at half a tile's size, so few of them are ever used.

/// The place of each level in a flat tile, in sixteenths of its width and height.
const FLAT: [[usize; 3]; 9] = [
    [8, 0, 0],
    [0, 8, 0],
    [4, 0, 0],
    [0, 4, 0],
    [2, 0, 0],
    [1, 2, 0],
    [0, 3, 0],
    [0, 2, 0],
    [1, 1, 0],
];
/// The same in a solid tile, for all but the last level.
const SOLID: [[usize; 3]; 5] = [[8, 0, 0], [0, 8, 0], [0, 0, 8], [4, 0, 0], [0, 4, 0]];

/// The byte, row and slice at which the tail's level number `slot` starts, in a tile of this `shape`.
pub fn place(shape: [usize; 3], slot: usize) -> Option<[usize; 3]> {
    let sixteenths = match shape[2] {
        1 => *FLAT.get(slot)?,
        16 if slot == SOLID.len() => [2, 0, 4],
        32 if slot == SOLID.len() => [0, 2, 4],
        _ => *SOLID.get(slot)?,
    };
    Some(std::array::from_fn(|axis| shape[axis] * sixteenths[axis] / 16))
}

#[cfg(test)]
mod tests {
    use niobe_commands::mipmap::side;
    use niobe_commands::tiling::Tile64;

    use super::*;

    #[test]
    fn the_levels_of_the_largest_tail_lie_apart_and_within_their_tile() {
        for (texel, is_3d) in [1, 2, 4, 8, 16]
            .into_iter()
            .flat_map(|texel| [(texel, false), (texel, true)])
        {
            let shape @ [bytes, rows, slices] = Tile64::new(texel, is_3d).shape();
            let first = [bytes / texel / 2, rows, slices];
            let boxes = Vec::from_iter((0..=first.iter().max().unwrap().ilog2() as usize).map(|slot| {
                let (start, [width, height, depth]) = (place(shape, slot).unwrap(), first.map(|all| side(all, slot)));
                [
                    start[0]..start[0] + width * texel,
                    start[1]..start[1] + height,
                    start[2]..start[2] + depth,
                ]
            }));
            for (index, one) in boxes.iter().enumerate() {
                assert!((0..3).all(|axis| one[axis].end <= shape[axis]), "{one:?} in {shape:?}");
                for other in &boxes[..index] {
                    let is_apart =
                        |axis: usize| one[axis].end <= other[axis].start || other[axis].end <= one[axis].start;
                    assert!((0..3).any(is_apart), "{one:?} and {other:?} in {shape:?}");
                }
            }
        }
    }
}
