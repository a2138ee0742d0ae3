//! The part of the payload that tells each hardware thread the local ids of its work-items.

use niobe_commands::{SimdSize, WalkOrder};

use super::KernelShape;

const REGISTER_LANES: usize = 16;
/// How many shapes of work-group are remembered.
const KEPT: usize = 8;

/// Everything that the ids depend on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GroupShape {
    size: [u32; 3],
    simd: u32,
    channels: u32,
    order: [u8; 3],
}

impl GroupShape {
    pub fn new(kernel: &KernelShape, size: [u32; 3]) -> Self {
        Self {
            size,
            simd: kernel.simd,
            channels: kernel.local_id_channels,
            order: kernel.walk_order,
        }
    }

    pub fn items(&self) -> u32 {
        self.size.iter().product()
    }

    pub fn threads(&self) -> u32 {
        (self.items() + self.simd - 1) >> self.simd.trailing_zeros()
    }

    pub fn simd_size(&self) -> SimdSize {
        match self.simd {
            8 => SimdSize::Simd8,
            16 => SimdSize::Simd16,
            _ => SimdSize::Simd32,
        }
    }

    /// The mask of the lanes that run in the last thread.
    pub fn last_lanes(&self) -> u32 {
        u32::MAX >> (u32::BITS - 1 - ((self.items() - 1) & (self.simd - 1)))
    }

    /// An order in which the dispatcher would make the same ids. It counts the two faster dimensions in powers of two,
    /// and a dimension of size 1 can stand anywhere.
    pub fn generated_order(&self) -> Option<WalkOrder> {
        use WalkOrder::*;
        let advancing = |order: [usize; 3]| order.into_iter().filter(|&dimension| self.size[dimension] > 1);
        [Xyz, Xzy, Yxz, Zxy, Yzx, Zyx].into_iter().find(|order| {
            let order = order.dimensions();
            order[..2]
                .iter()
                .all(|&dimension| self.size[dimension].is_power_of_two())
                && (advancing(order).eq(advancing(self.order.map(usize::from))) || self.channels == 0)
        })
    }

    /// The ids of all three dimensions, as a function that is not inlined looks them up.
    pub fn table(self) -> Vec<u16> {
        let mut ids = Vec::new();
        Self { channels: 3, ..self }.generate(&mut ids);
        ids
    }

    /// The 16-bit lanes of one channel, padded to whole registers.
    fn channel_lanes(&self) -> usize {
        (self.simd as usize).max(REGISTER_LANES)
    }

    /// The registers that each thread gets. The hardware needs at least one.
    pub fn registers(&self) -> u32 {
        (self.channels * (self.channel_lanes() / REGISTER_LANES) as u32).max(1)
    }

    fn generate(&self, ids: &mut Vec<u16>) {
        let per_thread = self.registers() as usize * REGISTER_LANES;
        ids.clear();
        ids.resize(self.threads() as usize * per_thread, 0);
        let mut id = [0; 3];
        for thread in ids.chunks_exact_mut(per_thread) {
            for lane in 0..self.simd as usize {
                for (channel, &value) in id.iter().enumerate().take(self.channels as usize) {
                    thread[channel * self.channel_lanes() + lane] = value as u16;
                }
                for dimension in self.order.map(usize::from) {
                    id[dimension] += 1;
                    if id[dimension] < self.size[dimension] {
                        break;
                    }
                    id[dimension] = 0;
                }
            }
        }
    }
}

/// The ids of the latest shapes.
#[derive(Debug, Default)]
pub struct LocalIds {
    kept: Vec<(GroupShape, Vec<u16>)>,
    generated: usize,
}

impl LocalIds {
    pub fn get(&mut self, shape: GroupShape) -> &[u8] {
        let index = self
            .kept
            .iter()
            .position(|(kept, _)| *kept == shape)
            .unwrap_or_else(|| self.add(shape));
        bytemuck::cast_slice(&self.kept[index].1)
    }

    fn add(&mut self, shape: GroupShape) -> usize {
        let index = self.generated % KEPT;
        self.generated += 1;
        if index == self.kept.len() {
            self.kept.push((shape, Vec::new()));
        }
        self.kept[index].0 = shape;
        shape.generate(&mut self.kept[index].1);
        index
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dispatcher_makes_ids_only_if_no_odd_dimension_lies_below_another() {
        let order = |size, order| {
            GroupShape {
                size,
                simd: 16,
                channels: 3,
                order,
            }
            .generated_order()
        };
        assert_eq!(order([8, 4, 3], [0, 1, 2]), Some(WalkOrder::Xyz));
        assert_eq!(order([100, 1, 1], [0, 1, 2]), Some(WalkOrder::Yzx));
        assert_eq!(order([5, 4, 1], [1, 0, 2]), Some(WalkOrder::Yzx));
        assert_eq!(order([5, 4, 1], [0, 1, 2]), None);
    }

    #[test]
    fn ids_advance_in_the_walk_order_and_each_channel_fills_a_register() {
        let mut ids = Vec::new();
        GroupShape {
            size: [3, 4, 1],
            simd: 8,
            channels: 2,
            order: [1, 0, 2],
        }
        .generate(&mut ids);
        let registers: Vec<_> = ids.chunks(REGISTER_LANES).collect();
        assert_eq!(registers.len(), 4);
        assert_eq!(registers[0][..8], [0, 0, 0, 0, 1, 1, 1, 1]);
        assert_eq!(registers[1][..8], [0, 1, 2, 3, 0, 1, 2, 3]);
        assert_eq!(
            (&registers[2][..4], &registers[3][..4]),
            (&[2; 4][..], &[0, 1, 2, 3][..])
        );
    }
}
