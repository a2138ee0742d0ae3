//! A random program: several kernels and the options that they are built with.

use fastrand::Rng;

use crate::generate::{self, Dialect};
use crate::interpret::{self, Contents, Floats};
use crate::kernel::{GROUPS, Kernel, Storage, Variable};
use crate::trial::array_bytes;
use crate::{Argument, Code, Expected, Launch, Trial, Undefined, source};

const ROUNDED_DIVISION: &str = "-cl-fp32-correctly-rounded-divide-sqrt";

/// The sets of options, which programs take in turn. Under relaxed floats, contraction is left on.
const OPTIONS: [(&str, Floats); 16] = [
    ("", Floats::Exact),
    ("-cl-fast-relaxed-math", Floats::Relaxed),
    ("-cl-opt-disable", Floats::Exact),
    ("-cl-std=CL3.0", Floats::Exact),
    ("", Floats::Relaxed),
    (ROUNDED_DIVISION, Floats::Exact),
    ("", Floats::Exact),
    (
        "-cl-mad-enable -cl-no-signed-zeros -cl-denorms-are-zero",
        Floats::Relaxed,
    ),
    ("-cl-std=CL2.0 -cl-uniform-work-group-size", Floats::Exact),
    ("", Floats::Exact),
    ("-cl-intel-greater-than-4GB-buffer-required", Floats::Exact),
    ("-g", Floats::Exact),
    ("", Floats::Exact),
    ("-cl-unsafe-math-optimizations -cl-finite-math-only", Floats::Relaxed),
    ("-cl-std=CL1.2 -cl-kernel-arg-info", Floats::Exact),
    ("", Floats::Exact),
];

/// A program of random kernels.
#[derive(Clone, Debug)]
pub struct Program {
    options: &'static str,
    floats: Floats,
    pub(crate) kernels: Vec<Interpreted>,
}

/// A kernel whose guards are marked, with its results.
#[derive(Clone, Debug)]
pub(crate) struct Interpreted {
    pub name: String,
    pub kernel: Kernel,
    results: Vec<Contents>,
}

impl Program {
    /// How many kernels a generated program has.
    pub const KERNELS: usize = 10;

    /// The program with this `seed`, which is the same on every machine.
    pub fn generate(seed: u64) -> Self {
        let (options, floats) = OPTIONS[seed as usize % OPTIONS.len()];
        let dialect = Dialect {
            floats,
            rounds_division: options == ROUNDED_DIVISION,
        };
        let mut program = Self {
            options,
            floats,
            kernels: Vec::new(),
        };
        for index in 0..Self::KERNELS {
            let number = seed * Self::KERNELS as u64 + index as u64;
            let mut rng = Rng::with_seed(number);
            let palette = generate::palette(&mut rng);
            while program
                .add(format!("k{number}"), generate::kernel(&mut rng, dialect, &palette))
                .is_err()
            {}
        }
        program
    }

    /// The program with none of its kernels but those at `indices`.
    #[must_use]
    pub fn only(&self, indices: &[usize]) -> Self {
        Self {
            kernels: indices.iter().map(|&index| self.kernels[index].clone()).collect(),
            ..*self
        }
    }

    /// Adds `kernel`, if its behaviour is defined.
    pub(crate) fn add(&mut self, name: String, kernel: Kernel) -> Result<(), Undefined> {
        let results = interpret::run(&kernel, self.floats)?;
        self.kernels.push(Interpreted { name, kernel, results });
        Ok(())
    }

    /// The program as OpenCL C.
    pub fn source(&self) -> String {
        let mut text = String::from("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n");
        if self.floats == Floats::Exact {
            text += "#pragma OPENCL FP_CONTRACT OFF\n";
        }
        text.extend(self.kernels.iter().map(|each| source::print(&each.kernel, &each.name)));
        text
    }

    /// The program, ready to run.
    pub fn trial(&self) -> Trial {
        let launches = self.kernels.iter().map(|kernel| self.launch(kernel)).collect();
        Trial {
            code: Code::Source(self.source()),
            options: format!("-w {}", self.options),
            launches,
        }
    }

    fn launch(&self, Interpreted { name, kernel, results }: &Interpreted) -> Launch {
        let (mut arguments, mut expected) = (Vec::new(), Vec::new());
        for index in kernel.arguments() {
            let variable = &kernel.variables[index];
            let (ty, initial) = (variable.members[0].ty, &variable.members[0].elements);
            arguments.push(match variable.storage {
                Storage::Argument => Argument::Value(value_bytes(variable)),
                Storage::Local { .. } => Argument::Local(ty.size() * initial.len()),
                storage => {
                    let is_unpacked = matches!(storage, Storage::Buffer { is_unpacked: true, .. });
                    let stride = if is_unpacked {
                        ty.lanes
                    } else {
                        ty.lanes.next_power_of_two()
                    };
                    expected.push(Expected {
                        name: format!("v{index}"),
                        ty,
                        stride,
                        elements: results[index][0].clone(),
                        ignores_sign_of_zero: self.floats == Floats::Relaxed,
                    });
                    Argument::Buffer(array_bytes(ty, stride, initial))
                }
            });
        }
        let group = kernel.group;
        Launch {
            kernel: name.clone(),
            items: [GROUPS * group[0], group[1]],
            group,
            arguments,
            expected,
        }
    }
}

/// The bytes of a number or a struct, in which each member is aligned to the size of its type.
fn value_bytes(variable: &Variable) -> Vec<u8> {
    let (mut bytes, mut alignment) = (Vec::new(), 1);
    for member in &variable.members {
        alignment = member.ty.size().max(alignment);
        bytes.resize(bytes.len().next_multiple_of(member.ty.size()), 0);
        bytes.extend(array_bytes(
            member.ty,
            member.ty.lanes.next_power_of_two(),
            &member.elements,
        ));
    }
    bytes.resize(bytes.len().next_multiple_of(alignment), 0);
    bytes
}
