//! Gathers what `.ze_info` says about each explicit argument, which is spread over three lists.

use super::kernel::field;
use super::ze_info::{ArgInfo, BindingTableIndex, PayloadArgument};
use crate::InvalidBinary;
use crate::error::{invalid, require};
use crate::kernel::{
    Access, AddressSpace, Argument, ArgumentInfo, ArgumentKind, BufferArgument, Field, ImageArgument, ImageProperty,
    ImageType, SamplerProperty,
};

/// What Intel's driver assumes for a local argument whose alignment is not given.
const DEFAULT_LOCAL_ALIGNMENT: u32 = 16;
/// No more than a thread's registers hold.
const MAX_VALUE_SIZE: u32 = 4096;

pub(super) struct Arguments(Vec<Argument>);

impl Arguments {
    /// The arguments, without places. The payload knows a pointer's kind best, as a typedef hides it in a declaration.
    pub fn new(declared: Option<&[ArgInfo]>, payload: &[PayloadArgument]) -> Result<Self, InvalidBinary> {
        let mut arguments = declared.map_or_else(|| Self::inferred(payload), Self::declared)?;
        for entry in payload.iter().filter(|entry| entry.arg_type == "arg_bypointer") {
            let argument = arguments.at(entry.arg_index)?;
            argument.kind = match entry.addrspace.as_str() {
                "global" | "constant" => ArgumentKind::Buffer(BufferArgument::default()),
                "local" => ArgumentKind::Local {
                    offset: None,
                    alignment: DEFAULT_LOCAL_ALIGNMENT,
                },
                "sampler" => ArgumentKind::Sampler {
                    index: None,
                    properties: Vec::new(),
                },
                "image" => image(image_type(&entry.image_type).or_else(|| image_type(&argument.info.type_name)))?,
                other => return Err(invalid!("the address space {other:?} is not supported")),
            };
        }
        Ok(arguments)
    }

    fn declared(list: &[ArgInfo]) -> Result<Self, InvalidBinary> {
        require!(
            list.iter().enumerate().all(|(index, info)| index == info.index.into()),
            "an argument is missing"
        );
        Ok(Self(list.iter().map(from_declaration).collect()))
    }

    /// What the payload tells of a kernel that declares nothing, as those of oneDNN's generator: there are as many
    /// arguments as it mentions, and a value is as long as the part that is read.
    fn inferred(payload: &[PayloadArgument]) -> Result<Self, InvalidBinary> {
        let count = payload
            .iter()
            .filter_map(|entry| entry.arg_index)
            .max()
            .map_or(0, |last| usize::from(last) + 1);
        require!(count <= MAX_VALUE_SIZE as usize, "it has {count} arguments");
        let unused = Argument {
            kind: ArgumentKind::Value {
                size: 0,
                parts: Vec::new(),
            },
            info: ArgumentInfo::default(),
        };
        let mut arguments = Self(vec![unused; count]);
        for entry in payload.iter().filter(|entry| entry.arg_type == "arg_byvalue") {
            if let ArgumentKind::Value { size, .. } = &mut arguments.at(entry.arg_index)?.kind {
                *size = entry.source_offset.saturating_add(entry.size.into()).max(*size);
                require!(*size <= MAX_VALUE_SIZE, "an argument has {size} bytes");
            }
        }
        Ok(arguments)
    }

    /// Records one entry of the payload.
    pub fn place(&mut self, entry: &PayloadArgument) -> Result<(), InvalidBinary> {
        let kind = entry.arg_type.as_str();
        let unsupported = || invalid!("an argument of type {kind} is not supported");
        let place = field(entry);
        match (kind, &mut self.at(Some(entry.arg_index.ok_or_else(unsupported)?))?.kind) {
            ("arg_byvalue", ArgumentKind::Value { size, parts }) => {
                // Places are padded to four bytes, so the last one can reach past the end of the value.
                let available = size.saturating_sub(entry.source_offset).min(entry.size.into()) as u16;
                parts.extend((available != 0).then_some((
                    entry.source_offset,
                    Field {
                        offset: entry.offset,
                        size: available,
                    },
                )));
            }
            ("arg_bypointer", ArgumentKind::Buffer(buffer)) => buffer.address = place.or(buffer.address),
            ("buffer_address", ArgumentKind::Buffer(buffer)) => buffer.address = place,
            ("buffer_offset", ArgumentKind::Buffer(buffer)) => buffer.offset = place,
            ("arg_bypointer", ArgumentKind::Local { offset, alignment }) => {
                *offset = place;
                *alignment = entry.slm_alignment.filter(|&given| given != 0).unwrap_or(*alignment);
            }
            ("arg_bypointer", ArgumentKind::Sampler { index, .. }) => *index = entry.sampler_index,
            ("arg_bypointer", ArgumentKind::Image(_)) => {}
            (_, ArgumentKind::Sampler { properties, .. }) => {
                properties.push(sampler_property(kind).zip(place).ok_or_else(unsupported)?);
            }
            (_, ArgumentKind::Image(image)) => {
                image
                    .properties
                    .push(image_property(kind).zip(place).ok_or_else(unsupported)?);
            }
            _ => return Err(unsupported()),
        }
        Ok(())
    }

    /// Records one entry of the binding table. IGC lists buffers there even if the code is `stateless`.
    pub fn bind(&mut self, entry: &BindingTableIndex, stateless: bool) -> Result<(), InvalidBinary> {
        match &mut self.at(Some(entry.arg_index))?.kind {
            ArgumentKind::Buffer(buffer) => buffer.binding = Some(entry.bti_value).filter(|_| !stateless),
            ArgumentKind::Image(image) => image.binding = Some(entry.bti_value),
            _ => return Err(invalid!("argument {} cannot have a binding", entry.arg_index)),
        }
        Ok(())
    }

    pub fn finish(self) -> Vec<Argument> {
        self.0
    }

    fn at(&mut self, index: Option<u16>) -> Result<&mut Argument, InvalidBinary> {
        index
            .and_then(|index| self.0.get_mut(usize::from(index)))
            .ok_or_else(|| invalid!("an argument is not declared"))
    }
}

fn from_declaration(declared: &ArgInfo) -> Argument {
    let (type_name, size) = declared.type_name.rsplit_once(';').unwrap_or((&declared.type_name, ""));
    let qualified = |qualifier| declared.type_qualifiers.split(' ').any(|given| given == qualifier);
    let info = ArgumentInfo {
        name: declared.name.clone(),
        type_name: type_name.into(),
        address_space: match declared.address_qualifier.as_str() {
            "__global" => AddressSpace::Global,
            "__local" => AddressSpace::Local,
            "__constant" => AddressSpace::Constant,
            _ => AddressSpace::Private,
        },
        access: match declared.access_qualifier.as_str() {
            "__read_only" => Some(Access::ReadOnly),
            "__write_only" => Some(Access::WriteOnly),
            "__read_write" => Some(Access::ReadWrite),
            _ => None,
        },
        is_const: qualified("const"),
        is_restrict: qualified("restrict"),
        is_volatile: qualified("volatile"),
    };
    let kind = match (image(image_type(type_name)), info.address_space) {
        (Ok(image), _) => image,
        _ if type_name == "sampler_t" => ArgumentKind::Sampler {
            index: None,
            properties: Vec::new(),
        },
        (_, AddressSpace::Global | AddressSpace::Constant) => ArgumentKind::Buffer(BufferArgument::default()),
        (_, AddressSpace::Local) => ArgumentKind::Local {
            offset: None,
            alignment: DEFAULT_LOCAL_ALIGNMENT,
        },
        (_, AddressSpace::Private) => ArgumentKind::Value {
            size: size.parse().unwrap_or(0),
            parts: Vec::new(),
        },
    };
    Argument { kind, info }
}

fn image(image_type: Option<ImageType>) -> Result<ArgumentKind, InvalidBinary> {
    let image_type = image_type.ok_or_else(|| invalid!("an image's type is not supported"))?;
    Ok(ArgumentKind::Image(ImageArgument {
        image_type,
        binding: None,
        properties: Vec::new(),
    }))
}

/// Reads zebin's name for an image type, or OpenCL C's.
fn image_type(name: &str) -> Option<ImageType> {
    Some(match name {
        "image_1d" | "image1d_t" => ImageType::Image1d,
        "image_1d_array" | "image1d_array_t" => ImageType::Image1dArray,
        "image_buffer" | "image1d_buffer_t" => ImageType::Image1dBuffer,
        "image_2d" | "image2d_t" => ImageType::Image2d,
        "image_2d_media_block" => ImageType::Image2dInBlocks,
        "image_2d_array" | "image2d_array_t" => ImageType::Image2dArray,
        "image_2d_depth" | "image2d_depth_t" => ImageType::Image2dDepth,
        "image_2d_array_depth" | "image2d_array_depth_t" => ImageType::Image2dArrayDepth,
        "image_3d" | "image3d_t" => ImageType::Image3d,
        _ => return None,
    })
}

fn image_property(kind: &str) -> Option<ImageProperty> {
    Some(match kind {
        "image_width" => ImageProperty::Width,
        "image_height" => ImageProperty::Height,
        "image_depth" => ImageProperty::Depth,
        "image_array_size" => ImageProperty::ArraySize,
        "image_channel_data_type" => ImageProperty::ChannelDataType,
        "image_channel_order" => ImageProperty::ChannelOrder,
        "image_num_mip_levels" => ImageProperty::MipLevels,
        "image_num_samples" => ImageProperty::Samples,
        _ => return None,
    })
}

fn sampler_property(kind: &str) -> Option<SamplerProperty> {
    Some(match kind {
        "sampler_address" => SamplerProperty::Addressing,
        "sampler_normalized" => SamplerProperty::Normalized,
        "sampler_snap_wa" => SamplerProperty::SnapWorkaround,
        _ => return None,
    })
}
