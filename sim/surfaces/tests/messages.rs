//! Messages that no OpenCL C kernel of the end-to-end tests produces, and states that must be refused.

use std::cell::UnsafeCell;

use niobe_commands::format::SurfaceFormat;
use niobe_commands::{ChannelSelect, Generation, RenderSurfaceState, SamplerState, SurfaceType, TileMode};
use niobe_surfaces::{Environment, Error, Message, Unit};

const SIMD8: u32 = 1 << 17;
const HEADER: u32 = 1 << 19;
const LD: u32 = 0x07 << 12 | SIMD8;
const LD_LZ: u32 = 0x1A << 12 | SIMD8;
const RESINFO: u32 = 0x0A << 12 | SIMD8;
const SAMPLE_L: u32 = 0x02 << 12 | SIMD8;
const TYPED_READ: u32 = 0x05 << 14 | 1 << 12;
const TYPED_WRITE: u32 = 0x0D << 14 | 1 << 12;
const BLOCK_READ: u32 = 0x04 << 14 | HEADER;

/// What the response holds before a message runs.
const UNTOUCHED: u32 = 0xAAAA_AAAA;

/// One surface over 8 KiB whose bytes count up, and a nearest sampler that repeats.
struct Rig {
    state: RenderSurfaceState,
    memory: Box<UnsafeCell<[u8; 8192]>>,
}

// SAFETY: `map` hands out only `memory`, which lives as long as the rig and is never borrowed.
unsafe impl Environment for Rig {
    type Error = Error;

    fn generation(&self) -> Generation {
        Generation::Gen12Lp
    }

    fn surface_state(&self) -> Result<[u32; 16], Error> {
        Ok(self.state.0)
    }

    fn dynamic_state(&self, _: u32) -> Result<[u32; 4], Error> {
        Ok(SamplerState::new().0)
    }

    fn sampler_table(&self) -> u32 {
        0
    }

    fn map(&self, address: u64, len: u64, _: bool) -> Result<*mut u8, Error> {
        assert!(address == 0 && len <= 8192);
        Ok(self.memory.get().cast())
    }
}

impl Rig {
    /// A linear surface of 4 by 4 texels, with 16 bytes to a row.
    fn new(format: SurfaceFormat, change: impl FnOnce(RenderSurfaceState) -> RenderSurfaceState) -> Self {
        let state = RenderSurfaceState::new()
            .with_surface_type(SurfaceType::Image2D)
            .with_format(format.code())
            .with_width_minus_one(3)
            .with_height_minus_one(3)
            .with_pitch_minus_one(15)
            .with_select_red(ChannelSelect::Red)
            .with_select_green(ChannelSelect::Green)
            .with_select_blue(ChannelSelect::Blue)
            .with_select_alpha(ChannelSelect::Alpha);
        Self {
            state: change(state),
            memory: Box::new(UnsafeCell::new(std::array::from_fn(|index| index as u8))),
        }
    }

    fn rgba() -> Self {
        Self::new(SurfaceFormat::R8G8B8A8_UINT, |state| state)
    }

    /// Sends the registers with lane 0 enabled, and returns four registers.
    fn send(&self, unit: Unit, descriptor: u32, payload: &[[u32; 8]]) -> Result<[[u32; 8]; 4], Error> {
        let payload: Vec<u8> = payload
            .as_flattened()
            .iter()
            .flat_map(|dword| dword.to_le_bytes())
            .collect();
        let mut response = [[UNTOUCHED.to_le_bytes(); 8]; 4];
        let message = Message::prepare(unit, descriptor, &payload, self)?;
        message.run(&payload, 1, response.as_flattened_mut().as_flattened_mut())?;
        Ok(response.map(|register| register.map(u32::from_le_bytes)))
    }

    /// Lane 0's four channels.
    fn color(&self, unit: Unit, descriptor: u32, parameters: &[u32]) -> [u32; 4] {
        let payload: Vec<_> = parameters.iter().map(|&parameter| [parameter; 8]).collect();
        self.send(unit, descriptor, &payload)
            .unwrap()
            .map(|register| register[0])
    }
}

#[test]
fn ld_takes_the_level_third_and_finds_nothing_above_level_0() {
    assert_eq!(Rig::rgba().color(Unit::Sampler, LD, &[1, 2, 0]), [36, 37, 38, 39]);
    assert_eq!(Rig::rgba().color(Unit::Sampler, LD, &[1, 2, 1]), [0; 4]);
}

#[test]
fn sample_l_takes_the_level_first() {
    let parameters = [0.0, 1.3, 0.6].map(f32::to_bits);
    assert_eq!(
        Rig::rgba().color(Unit::Sampler, SAMPLE_L, &parameters),
        [36, 37, 38, 39]
    );
}

#[test]
fn resinfo_returns_the_size_and_one_level() {
    let array = |state: RenderSurfaceState| state.with_array(true).with_depth_minus_one(6).with_qpitch(1);
    assert_eq!(
        Rig::new(SurfaceFormat::R8_UINT, array).color(Unit::Sampler, RESINFO, &[0]),
        [4, 4, 7, 1]
    );
}

#[test]
fn disabled_lanes_and_channels_are_left_out_of_the_response() {
    let without_red_and_blue = [0, 0, 0b0101 << 12, 0, 0, 0, 0, 0];
    let response = Rig::rgba()
        .send(Unit::Sampler, LD_LZ | HEADER, &[without_red_and_blue, [1; 8]])
        .unwrap();
    let mut expected = [[UNTOUCHED; 8]; 4];
    (expected[0][0], expected[1][0]) = (5, 7);
    assert_eq!(response, expected);
}

#[test]
fn typed_read_returns_what_typed_write_saturated() {
    let rig = Rig::rgba();
    rig.color(Unit::DataPort1, TYPED_WRITE, &[3, 1, 9, 255, 256, u32::MAX]);
    assert_eq!(rig.color(Unit::DataPort1, TYPED_READ, &[3, 1]), [9, 255, 255, 255]);
}

#[test]
fn offsets_move_the_origin_inside_a_tile() {
    let rig = Rig::new(SurfaceFormat::R8_UINT, |state| {
        state
            .with_tile_mode(TileMode::YMajor)
            .with_pitch_minus_one(127)
            .with_x_offset(1)
            .with_y_offset(2)
    });
    assert_eq!(rig.color(Unit::Sampler, LD_LZ, &[1, 1]), [9 * 16 + 5, 0, 0, 1]);
}

#[test]
fn media_block_read_repeats_the_edge_texel() {
    let rig = Rig::new(SurfaceFormat::R16_UINT, |state| state);
    let eight_by_two_at_the_corner = [12, 3, 1 << 16 | 7, 0, 0, 0, 0, 0];
    let response = rig
        .send(Unit::DataPort1, BLOCK_READ, &[eight_by_two_at_the_corner])
        .unwrap();
    assert_eq!(
        response[0][..5],
        [0x3F3E_3D3C, 0x3F3E_3F3E, 0x3F3E_3D3C, 0x3F3E_3F3E, UNTOUCHED]
    );
}

#[test]
fn states_that_silicon_forbids_or_the_model_lacks_are_refused() {
    type Change = fn(RenderSurfaceState) -> RenderSurfaceState;
    let cases: [(Change, &str); 6] = [
        (
            |state| state.with_mip_count(1),
            "a mipmapped surface has a reserved alignment",
        ),
        (
            |state| state.with_auxiliary_mode(5),
            "a compressed surface is not modelled",
        ),
        (
            |state| state.with_tile_mode(TileMode::YMajor),
            "a surface's pitch is not a whole number of tiles",
        ),
        (|state| state.with_pitch_minus_one(7), "a surface's rows overlap"),
        (
            |state| state.with_array(true).with_depth_minus_one(1),
            "a surface's slices overlap",
        ),
        (
            |state| state.with_format(SurfaceFormat::L8_UNORM.code()),
            "a surface of format L8_UNORM cannot be written",
        ),
    ];
    for (change, complaint) in cases {
        let outcome = Rig::new(SurfaceFormat::R32_UINT, change).send(Unit::DataPort1, TYPED_WRITE, &[[0; 8]; 5]);
        assert_eq!(outcome.unwrap_err().to_string(), complaint);
    }
}
