//! Makes a random kernel's syntax tree. The interpreter then decides whether its behaviour is defined.

mod expressions;
mod statements;

use fastrand::Rng;

use crate::interpret::Floats;
use crate::kernel::{Function, GROUPS, Kernel, Member, Storage, Variable};
use crate::source;
use crate::types::{Class, Lane, Type, Value};

/// The shapes of a work-group: less than a thread, whole threads, and threads with a remainder.
const GROUP_SHAPES: [[usize; 2]; 6] = [[8, 1], [16, 1], [32, 1], [20, 1], [4, 4], [12, 3]];

/// What the options of a program mean for its kernels.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    pub floats: Floats,
    /// Division and `sqrt` of floats are correctly rounded.
    pub rounds_division: bool,
}

/// The few types that most of one kernel's values have, so that its operations feed each other directly.
pub fn palette(rng: &mut Rng) -> Vec<Type> {
    let lanes = random_lanes(rng);
    (0..rng.usize(1..3))
        .map(|_| random_scalar(rng).with_lanes(lanes))
        .collect()
}

pub fn kernel(rng: &mut Rng, dialect: Dialect, palette: &[Type]) -> Kernel {
    let group = GROUP_SHAPES[rng.usize(..GROUP_SHAPES.len())];
    let attributes = match rng.u8(..10) {
        0 | 1 => format!("__attribute__((intel_reqd_sub_group_size({}))) ", 8 << rng.u8(..3)),
        2 => format!("__attribute__((reqd_work_group_size({}, {}, 1))) ", group[0], group[1]),
        _ => String::new(),
    };
    let kernel = Kernel {
        group,
        attributes,
        variables: Vec::new(),
        functions: Vec::new(),
    };
    let mut generator = Generator {
        rng,
        dialect,
        palette,
        kernel,
        visible: Vec::new(),
        counters: Vec::new(),
    };
    for _ in 0..generator.pick(&[0, 0, 0, 0, 1, 2]) {
        generator.add_function();
    }
    generator.add_kernel_function();
    // Where doubles are emulated, compilers refuse this width for them.
    let mut kernel = generator.kernel;
    if kernel.attributes.contains("size(32)") && source::print(&kernel, "k").contains("double") {
        kernel.attributes.clear();
    }
    kernel
}

fn random_lanes(rng: &mut Rng) -> usize {
    // Wide vectors are rare, since the time that a build takes grows with the lanes.
    match rng.u8(..64) {
        0 => 16,
        1 | 2 => 8,
        3..10 => 4,
        10..16 => 3,
        16..30 => 2,
        _ => 1,
    }
}

fn random_scalar(rng: &mut Rng) -> Type {
    match rng.u8(..4) {
        0 => Type::scalar(Class::Float, [16, 32, 32, 32, 64][rng.usize(..5)]),
        _ => Type::scalar(
            [Class::Signed, Class::Unsigned][rng.usize(..2)],
            [8, 16, 32, 32, 64][rng.usize(..5)],
        ),
    }
}

struct Generator<'a> {
    rng: &'a mut Rng,
    dialect: Dialect,
    palette: &'a [Type],
    kernel: Kernel,
    /// The variables that the present function can read.
    visible: Vec<usize>,
    /// Those that count its loops, which nothing else may change.
    counters: Vec<usize>,
}

impl Generator<'_> {
    fn add_function(&mut self) {
        self.visible.clear();
        let mut parameters = Vec::new();
        for index in 0..self.rng.usize(1..4) {
            let is_pointer = index == 1 && self.rng.bool();
            parameters.push(self.add_number_or_struct(Storage::Parameter { is_pointer }));
        }
        let result = self.add_number_or_struct(self.private());
        let mut body = self.function_body(1..3);
        body.push(self.assignment_to(result));
        let is_inlined = self.rng.bool();
        self.kernel.functions.push(Function {
            is_inlined,
            parameters,
            result: Some(result),
            body,
        });
    }

    fn add_kernel_function(&mut self) {
        self.visible.clear();
        for index in 0..self.rng.usize(2..4) {
            self.add_buffer(self.palette[index % self.palette.len()], false);
        }
        if self.one_in(4) {
            self.add_number_or_struct(Storage::Argument);
        }
        let mut body = self.function_body(1..5);
        // Each variable goes to a buffer, so that what was computed is not dead code.
        for variable in self.visible.clone() {
            if self.kernel.variables[variable].storage == self.private() && !self.counters.contains(&variable) {
                body.extend(self.outputs_of(variable));
            }
        }
        self.kernel.functions.push(Function {
            is_inlined: false,
            parameters: Vec::new(),
            result: None,
            body,
        });
    }

    /// The storage of the present function's variables.
    fn private(&self) -> Storage {
        Storage::Private(self.kernel.functions.len())
    }

    fn add_variable(&mut self, storage: Storage, members: Vec<Member>) -> usize {
        let index = self.kernel.variables.len();
        let struct_of = (members.len() > 1).then_some(index);
        self.kernel.variables.push(Variable {
            storage,
            struct_of,
            members,
            is_restrict: self.rng.bool(),
        });
        if !matches!(storage, Storage::Local { .. } | Storage::Exchanged | Storage::Atomic) {
            self.visible.push(index);
        }
        index
    }

    fn add_number(&mut self, storage: Storage, ty: Type) -> usize {
        let member = self.member(ty, None);
        self.add_variable(storage, vec![member])
    }

    fn add_array(&mut self, storage: Storage, ty: Type, length: usize) -> usize {
        let member = self.member(ty, Some(length));
        self.add_variable(storage, vec![member])
    }

    fn add_buffer(&mut self, ty: Type, is_written: bool) -> usize {
        let is_unpacked = ty.lanes > 1 && self.one_in(5);
        self.add_array(
            Storage::Buffer {
                is_written,
                is_unpacked,
            },
            ty,
            GROUPS * self.kernel.group_size(),
        )
    }

    fn add_number_or_struct(&mut self, storage: Storage) -> usize {
        let is_struct = self.one_in(3);
        let members = (0..if is_struct { self.rng.usize(2..4) } else { 1 }).map(|_| {
            let (ty, length) = (
                self.any_type(),
                (is_struct && self.one_in(3)).then(|| self.rng.usize(2..5)),
            );
            // The arguments of a kernel may not exceed 1 KiB.
            self.member(ty, length.filter(|_| ty.size() <= 32))
        });
        let members = members.collect();
        self.add_variable(storage, members)
    }

    /// A new private variable with the type of `variable`.
    fn add_like(&mut self, variable: usize) -> usize {
        let Variable { members, struct_of, .. } = self.kernel.variables[variable].clone();
        let index = self.add_variable(self.private(), members);
        self.kernel.variables[index].struct_of = struct_of;
        index
    }

    fn member(&mut self, ty: Type, length: Option<usize>) -> Member {
        let elements = (0..length.unwrap_or(1)).map(|_| self.value(ty)).collect();
        Member {
            ty,
            is_array: length.is_some(),
            elements,
        }
    }

    fn value(&mut self, ty: Type) -> Value {
        let is_small = ty.is_float() && self.dialect.floats == Floats::Relaxed;
        let lane = |_| {
            if is_small {
                Lane::Float(self.rng.i8(-3..4).into())
            } else {
                ty.random_lane(self.rng)
            }
        };
        (0..ty.lanes).map(lane).collect()
    }

    fn any_type(&mut self) -> Type {
        let usual = self.pick(self.palette);
        match self.rng.u8(..12) {
            0 => usual.with_lanes(1),
            1 => random_scalar(self.rng).with_lanes(usual.lanes),
            2 => random_scalar(self.rng),
            _ => usual,
        }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }
}
