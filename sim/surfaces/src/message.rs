//! Message descriptors, and the layout of payloads and responses.

use niobe_commands::Generation;

use crate::access::{self, Position};
use crate::lanes::{self, Color, LANES, Lanes, Parameters, REGISTER, vectorised};
use crate::sampler::Sampler;
use crate::surface::{Surface, Usage};
use crate::{Environment, Error, filter, levels, media};

/// The shared function that a message is sent to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// The sampler.
    Sampler,
    /// The second data cache port, for its typed and media block messages.
    DataPort1,
    /// The typed port of Xe-HPG's load/store cache.
    Typed,
}

/// The message types of the sampler.
mod sampler_type {
    pub const SAMPLE_L: u32 = 0x02;
    pub const SAMPLE_D: u32 = 0x04;
    pub const LD: u32 = 0x07;
    pub const RESINFO: u32 = 0x0A;
    pub const SAMPLE_LZ: u32 = 0x18;
    pub const LD_LZ: u32 = 0x1A;
    pub const CACHE_FLUSH: u32 = 0x1F;
}

/// The message types of the data port.
mod port_type {
    pub const MEDIA_BLOCK_READ: u32 = 0x04;
    pub const TYPED_READ: u32 = 0x05;
    pub const MEDIA_BLOCK_WRITE: u32 = 0x0A;
    pub const TYPED_WRITE: u32 = 0x0D;
}

/// The opcodes of the load/store cache.
mod opcode {
    pub const LOAD_CHANNELS: u32 = 0x02;
    pub const STORE_CHANNELS: u32 = 0x06;
    pub const STORE_CHANNELS_UNCOMPRESSED: u32 = 0x20;
}

/// The fields of a message descriptor.
#[derive(Clone, Copy)]
struct Descriptor(u32);

impl Descriptor {
    const fn field(self, low: u32, bits: u32) -> u32 {
        self.0 >> low & ((1 << bits) - 1)
    }
    const fn header_size(self) -> usize {
        self.field(19, 1) as usize * REGISTER
    }
    const fn sampler(self) -> u32 {
        self.field(8, 4)
    }
    const fn sampler_type(self) -> u32 {
        self.field(12, 5)
    }
    const fn sampler_simd_mode(self) -> u32 {
        self.field(17, 2) | self.field(29, 1) << 2
    }
    const fn returns_halves(self) -> bool {
        self.field(30, 1) != 0
    }
    const fn port_type(self) -> u32 {
        self.field(14, 5)
    }
    const fn disabled_channels(self) -> u32 {
        self.field(8, 4)
    }
    const fn slot_group(self) -> u32 {
        self.field(12, 2)
    }
    const fn line_stride_override(self) -> bool {
        self.field(10, 1) != 0
    }
    const fn opcode(self) -> u32 {
        self.field(0, 6)
    }
    const fn has_doublewords(self) -> bool {
        self.field(9, 3) == 2
    }
    const fn enabled_channels(self) -> u32 {
        self.field(12, 4)
    }
}

/// How a message's lanes and channels lie in its registers.
#[derive(Clone, Copy)]
struct Shape {
    header_size: usize,
    lanes: usize,
    /// A bit for each of red, green, blue and alpha that is left out.
    disabled_channels: u32,
    halves: bool,
}

impl Shape {
    #[inline(always)]
    fn parameters(self, payload: &[u8]) -> Parameters<'_> {
        Parameters {
            bytes: payload.get(self.header_size..).unwrap_or_default(),
            lanes: self.lanes,
        }
    }

    #[inline(always)]
    fn channels(self) -> impl Iterator<Item = usize> {
        (0..4).filter(move |channel| self.disabled_channels >> channel & 1 == 0)
    }

    /// Stores the enabled channels one after another, as far as the response goes.
    #[inline(always)]
    fn respond(self, color: &Color, mask: u16, response: &mut [u8]) {
        let stride = if self.halves { REGISTER } else { self.lanes * 4 };
        for (channel, registers) in self.channels().zip(response.chunks_exact_mut(stride)) {
            if self.halves {
                lanes::store::<2>(&lanes::to_half(&color[channel]), mask, registers);
            } else {
                lanes::store::<4>(&color[channel], mask, registers);
            }
        }
    }
}

/// Which of a message's parameters hold its coordinates and its mip level.
#[derive(Clone, Copy)]
struct Order {
    coordinates: [usize; 3],
    level: Option<usize>,
}

impl Order {
    const LEVEL_ZERO: Self = Self {
        coordinates: [0, 1, 2],
        level: None,
    };
    const SAMPLE_L: Self = Self {
        coordinates: [1, 2, 3],
        level: Some(0),
    };
    /// Each coordinate is followed by its two slopes.
    const SAMPLE_D: Self = Self {
        coordinates: [0, 3, 6],
        level: None,
    };
    const RESINFO: Self = Self {
        level: Some(0),
        ..Self::LEVEL_ZERO
    };
    const LD: Self = Self {
        coordinates: [0, 1, 3],
        level: Some(2),
    };
    const TYPED: Self = Self {
        coordinates: [0, 1, 2],
        level: Some(3),
    };

    /// Each lane's level, as an integer or as the bits of a float.
    #[inline(always)]
    fn levels(self, parameters: Parameters) -> Lanes<u32> {
        self.level.map_or([0; LANES], |index| parameters.get(index))
    }
}

/// What a message does to its surface.
enum Action {
    /// Filters at float coordinates.
    Sample(Sampler, Order),
    /// Filters at float coordinates, at the level of detail that their slopes give.
    SampleBySlopes(Sampler),
    /// Reads at integer coordinates.
    Load(Order),
    /// Writes at the coordinates that precede the colour.
    Store,
    /// Returns the surface's size.
    Size,
    ReadBlock,
    WriteBlock,
}

/// A message whose states have been read and whose surface is mapped.
pub struct Message<'e> {
    /// Nothing for a cache flush: the model has no cache.
    work: Option<(Action, Shape, Surface<'e>)>,
}

impl<'e> Message<'e> {
    /// Prepares the message that `descriptor` describes.
    ///
    /// `payload` is that of any of the threads that will run it. Only a sampler message's header is read from it, whose
    /// fields the compiler sets from constants.
    pub fn prepare<E: Environment>(
        unit: Unit,
        descriptor: u32,
        payload: &[u8],
        environment: &'e E,
    ) -> Result<Self, E::Error> {
        let descriptor = Descriptor(descriptor);
        let has_header = unit == Unit::Typed || payload.len() >= descriptor.header_size();
        Error::require(has_header, "a message is shorter than its header")?;
        let work = match unit {
            Unit::Sampler if descriptor.sampler_type() == sampler_type::CACHE_FLUSH => None,
            Unit::Sampler => Some(prepare_sampler(descriptor, payload, environment)?),
            Unit::DataPort1 => Some(prepare_port(descriptor, environment)?),
            Unit::Typed => Some(prepare_typed(descriptor, environment)?),
        };
        Ok(Self { work })
    }

    /// Runs the message for one hardware thread. Bit 0 of `mask` is the instruction's first lane; the parts of
    /// `response` that belong to other lanes keep their contents.
    pub fn run(&self, payload: &[u8], mask: u32, response: &mut [u8]) -> Result<(), Error> {
        match &self.work {
            Some((action, shape, surface)) => {
                let mask = mask as u16 & u16::MAX >> (LANES - shape.lanes);
                run(action, *shape, surface, payload, mask, response)
            }
            None => Ok(()),
        }
    }
}

fn prepare_sampler<'e, E: Environment>(
    descriptor: Descriptor,
    payload: &[u8],
    environment: &'e E,
) -> Result<(Action, Shape, Surface<'e>), E::Error> {
    let lanes = match descriptor.sampler_simd_mode() {
        1 => 8,
        2 => 16,
        mode => Err(Error::NotModelled(format!("SIMD mode {mode} of the sampler")))?,
    };
    let (header_size, halves) = (descriptor.header_size(), descriptor.returns_halves());
    let (mut table, mut disabled_channels) = (environment.sampler_table(), 0);
    if header_size != 0 {
        let [_, _, control, pointer, ..] = Parameters {
            bytes: payload,
            lanes: 8,
        }
        .get(0);
        Error::refuse(control & 0xFFF != 0, "a texel offset in a sampler message's header")?;
        Error::refuse(
            environment.generation() == Generation::XeHpg && pointer & 1 != 0,
            "the bindless sampler heap",
        )?;
        (table, disabled_channels) = (pointer & !0x1F, control >> 12 & 0xF);
    }

    let surface = Surface::open(environment, Usage::Read)?;
    Error::refuse(
        halves && surface.texel.numeric.is_integer(),
        "a 16-bit return from an integer format",
    )?;
    let sampler = || Sampler::open(environment, table, descriptor.sampler(), &surface);
    let action = match descriptor.sampler_type() {
        sampler_type::SAMPLE_LZ => Action::Sample(sampler()?, Order::LEVEL_ZERO),
        sampler_type::SAMPLE_L => Action::Sample(sampler()?, Order::SAMPLE_L),
        sampler_type::SAMPLE_D => Action::SampleBySlopes(sampler()?),
        sampler_type::LD_LZ => Action::Load(Order::LEVEL_ZERO),
        sampler_type::LD => Action::Load(Order::LD),
        sampler_type::RESINFO => Action::Size,
        other => Err(Error::NotModelled(format!("sampler message {other:#x}")))?,
    };
    Ok((
        action,
        Shape {
            header_size,
            lanes,
            disabled_channels,
            halves,
        },
        surface,
    ))
}

fn prepare_port<E: Environment>(
    descriptor: Descriptor,
    environment: &E,
) -> Result<(Action, Shape, Surface<'_>), E::Error> {
    let (action, usage) = match descriptor.port_type() {
        port_type::TYPED_READ => (Action::Load(Order::TYPED), Usage::Read),
        port_type::TYPED_WRITE => (Action::Store, Usage::Write),
        port_type::MEDIA_BLOCK_READ => (Action::ReadBlock, Usage::ReadBlock),
        port_type::MEDIA_BLOCK_WRITE => (Action::WriteBlock, Usage::WriteBlock),
        other => Err(Error::NotModelled(format!(
            "data port message {other:#x} on a typed surface"
        )))?,
    };
    let (header_size, disabled_channels) = (descriptor.header_size(), descriptor.disabled_channels());
    if usage.is_block() {
        Error::require(header_size != 0, "a media block message has no header")?;
        Error::refuse(
            descriptor.line_stride_override(),
            "a media block of one interlaced field",
        )?;
    } else {
        Error::refuse(header_size != 0, "a header on a typed message")?;
        Error::refuse(descriptor.slot_group() == 0, "a typed message of sixteen lanes")?;
    }

    prepare_access(
        action,
        usage,
        Shape {
            header_size,
            lanes: 8,
            disabled_channels,
            halves: false,
        },
        environment,
    )
}

fn prepare_typed<E: Environment>(
    descriptor: Descriptor,
    environment: &E,
) -> Result<(Action, Shape, Surface<'_>), E::Error> {
    let (action, usage) = match descriptor.opcode() {
        opcode::LOAD_CHANNELS => (Action::Load(Order::TYPED), Usage::Read),
        opcode::STORE_CHANNELS | opcode::STORE_CHANNELS_UNCOMPRESSED => (Action::Store, Usage::Write),
        other => Err(Error::NotModelled(format!("operation {other:#x} on a typed surface")))?,
    };
    Error::refuse(
        !descriptor.has_doublewords(),
        "a typed message whose channels are not doublewords",
    )?;
    let shape = Shape {
        header_size: 0,
        lanes: 8,
        disabled_channels: !descriptor.enabled_channels(),
        halves: false,
    };
    prepare_access(action, usage, shape, environment)
}

fn prepare_access<E: Environment>(
    action: Action,
    usage: Usage,
    shape: Shape,
    environment: &E,
) -> Result<(Action, Shape, Surface<'_>), E::Error> {
    let surface = Surface::open(environment, usage)?;
    let partial = surface.channel_of[..surface.components]
        .iter()
        .any(|channel| shape.disabled_channels >> channel & 1 != 0);
    Error::refuse(usage == Usage::Write && partial, "a typed write to part of a texel")?;
    Ok((action, shape, surface))
}

/// The position that a message's parameters give. Coordinates that the surface has no axis for are ignored.
#[inline(always)]
fn position(surface: &Surface, parameters: Parameters, order: Order) -> Position {
    let mut position = [[0; LANES]; 3];
    let axes = surface.geometry.axes + usize::from(surface.geometry.is_array);
    for (coordinate, index) in position.iter_mut().zip(order.coordinates).take(axes) {
        *coordinate = parameters.get(index);
    }
    position
}

vectorised! {
    fn run(
        action: &Action,
        shape: Shape,
        surface: &Surface,
        payload: &[u8],
        mask: u16,
        response: &mut [u8],
    ) -> Result<(), Error> {
        let parameters = shape.parameters(payload);
        let color = match action {
            Action::Sample(sampler, order) => sample(sampler, surface, parameters, *order, mask),
            Action::SampleBySlopes(sampler) => {
                let slope = |axis: usize, step: usize| parameters.get(Order::SAMPLE_D.coordinates[axis] + 1 + step);
                let detail = levels::detail_of_slopes(sampler, surface, slope);
                levels::sample(sampler, surface, &position(surface, parameters, Order::SAMPLE_D), &detail, mask)
            }
            Action::Load(order) => load(surface, parameters, *order, mask),
            Action::Size => {
                let size = |level: &Surface| level.geometry.dimensions(surface.level_count()).map(|value| [value; LANES]);
                levels::gather(surface, &Order::RESINFO.levels(parameters), mask, [[0; LANES]; 4], size)
            }
            Action::Store => return store(shape, surface, payload, mask),
            Action::ReadBlock => return media::read(surface, payload, response),
            Action::WriteBlock => return media::write(surface, payload, parameters.bytes),
        };
        shape.respond(&color, mask, response);
        Ok(())
    }
}

#[inline(always)]
fn sample(sampler: &Sampler, surface: &Surface, parameters: Parameters, order: Order, mask: u16) -> Color {
    let coordinates = position(surface, parameters, order);
    if surface.level_count() == 1 {
        return filter::sample(sampler, surface, &coordinates);
    }
    levels::sample(
        sampler,
        surface,
        &coordinates,
        &order.levels(parameters).map(f32::from_bits),
        mask,
    )
}

/// A level that the surface lacks reads like a position outside it.
#[inline(always)]
fn load(surface: &Surface, parameters: Parameters, order: Order, mask: u16) -> Color {
    let (position, named) = (position(surface, parameters, order), order.levels(parameters));
    if named == [0; LANES] {
        return access::load(surface, &position);
    }
    levels::gather(surface, &named, mask, surface.channels(&[[0; LANES]; 4]), |level| {
        access::load(level, &position)
    })
}

/// Runs a typed write, whose payload holds as many coordinates as leave room for the colour.
#[inline(always)]
fn store(shape: Shape, surface: &Surface, payload: &[u8], mask: u16) -> Result<(), Error> {
    let color_size = shape.channels().count() * REGISTER;
    Error::require(payload.len() > color_size, "a typed write has no room for a coordinate")?;
    let (coordinates, data) = payload.split_at(payload.len() - color_size);
    let mut color = [[0; LANES]; 4];
    for (index, channel) in shape.channels().enumerate() {
        color[channel] = shape.parameters(data).get(index);
    }
    let coordinates = shape.parameters(coordinates);
    let (position, named) = (
        position(surface, coordinates, Order::TYPED),
        Order::TYPED.levels(coordinates),
    );
    if named == [0; LANES] {
        access::store(surface, &position, &color, mask);
    } else {
        levels::for_each(surface, &named, mask, |level, lanes| {
            access::store(level, &position, &color, lanes)
        });
    }
    Ok(())
}
