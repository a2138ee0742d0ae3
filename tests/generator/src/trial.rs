//! A program with its launches and their results, in a form that needs nothing but an OpenCL driver.

use serde::{Deserialize, Serialize};

use crate::types::{Lane, Type, Value};

/// A program, and a launch of each of its kernels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// The program.
    pub code: Code,
    /// Its build options.
    pub options: String,
    /// The launches.
    pub launches: Vec<Launch>,
}

/// The text of a program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Code {
    /// OpenCL C.
    Source(String),
    /// SPIR-V, for `spirv-as`.
    Assembly(String),
}

/// A launch of one kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// The global size.
    pub items: [usize; 2],
    /// The local size.
    pub group: [usize; 2],
    /// The kernel's arguments.
    pub arguments: Vec<Argument>,
    /// What each argument that is a buffer holds afterwards. The process that runs the launch is not told.
    #[serde(skip)]
    pub expected: Vec<Expected>,
}

/// An argument of a kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Argument {
    /// A buffer with these contents.
    Buffer(Vec<u8>),
    /// These bytes, by value.
    Value(Vec<u8>),
    /// So many bytes of local memory.
    Local(usize),
}

/// The right contents of a buffer.
#[derive(Clone, Debug)]
pub struct Expected {
    pub(crate) name: String,
    pub(crate) ty: Type,
    /// How many lanes lie between the starts of two elements.
    pub(crate) stride: usize,
    pub(crate) elements: Vec<Value>,
    pub(crate) ignores_sign_of_zero: bool,
}

impl Launch {
    /// Describes the first wrong value in the `buffers` that the launch has left.
    pub fn difference(&self, buffers: &[Vec<u8>]) -> Option<String> {
        assert_eq!(buffers.len(), self.expected.len(), "the number of buffers");
        self.expected
            .iter()
            .zip(buffers)
            .find_map(|(expected, bytes)| expected.difference(bytes))
    }
}

impl Expected {
    fn difference(&self, bytes: &[u8]) -> Option<String> {
        let is_same = |(&x, &y): (&Lane, &Lane)| {
            self.ty.encode(x) == self.ty.encode(y)
                || (x.is_nan() && y.is_nan())
                || (self.ignores_sign_of_zero && x == y)
        };
        let lanes = self.ty.lanes_in(bytes);
        let mut pairs = lanes.chunks(self.stride).zip(&self.elements).enumerate();
        let (index, (found, right)) = pairs.find(|(_, (found, right))| !found.iter().zip(*right).all(is_same))?;
        Some(format!(
            "{}[{index}] is {:?}, not {right:?}",
            self.name,
            &found[..right.len()]
        ))
    }
}

/// The bytes of an array whose elements start every `stride` lanes.
pub(crate) fn array_bytes(ty: Type, stride: usize, elements: &[Value]) -> Vec<u8> {
    let padded = |value: &Value| {
        let mut bytes = ty.bytes_of(value);
        bytes.resize(stride * ty.bits as usize / 8, 0);
        bytes
    };
    elements.iter().flat_map(padded).collect()
}
