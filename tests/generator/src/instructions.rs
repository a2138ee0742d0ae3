//! A kernel of SPIR-V for each arithmetic, logical and conversion instruction of the core set, at each width.
//!
//! Other producers than IGC's front end use instructions that OpenCL C never leads to.

mod table;

use std::collections::HashSet;
use std::fmt;

use fastrand::Rng;

use self::table::Row;
use crate::expression::{Expression, Operation};
use crate::float::Rounding;
use crate::trial::array_bytes;
use crate::types::{Class, LANE_COUNTS, Lane, Type, Value};
use crate::{Argument, Code, Expected, Launch, Trial, Undefined, operations, pattern};

const ITEMS: usize = 32;
const KERNELS_IN_A_MODULE: usize = 24;

/// One instruction at one width.
#[derive(Clone, Debug)]
pub struct Instruction {
    from: Type,
    to: Type,
    body: String,
    /// Those of the result.
    decorations: Vec<String>,
    reference: Reference,
}

#[derive(Clone, Debug)]
enum Reference {
    Pattern(&'static str),
    Conversion(Operation),
}

/// Each instruction at each width, in groups that suit a module. Six `round`s give each every number of lanes.
pub fn instructions(round: usize) -> Vec<Vec<Instruction>> {
    let widths = |class| [8, 16, 32, 64].into_iter().map(move |bits| Type::scalar(class, bits));
    let types = Vec::from_iter(
        widths(Class::Signed)
            .chain(widths(Class::Unsigned))
            .chain(widths(Class::Float).skip(1)),
    );
    let mut lanes = LANE_COUNTS.into_iter().cycle().skip(round);
    let mut all = Vec::new();
    for &ty in &types {
        let (rows, of_vectors) = match ty.class {
            Class::Signed => (table::SIGNED, &[][..]),
            Class::Unsigned => (table::UNSIGNED, table::OF_VECTORS),
            Class::Float => (table::FLOAT, table::OF_FLOAT_VECTORS),
        };
        all.extend(
            rows.iter()
                .zip(&mut lanes)
                .map(|(row, lanes)| Instruction::of_row(row, ty.with_lanes(lanes))),
        );
        all.extend(
            of_vectors
                .iter()
                .zip(&mut lanes)
                .map(|(row, lanes)| Instruction::of_row(row, ty.with_lanes(lanes.max(2)))),
        );
        let modes = [None]
            .into_iter()
            .chain(Rounding::ALL.map(Some))
            .flat_map(|mode| [(false, mode), (true, mode)]);
        for (to, (saturates, rounding)) in types.iter().flat_map(|&to| modes.clone().map(move |mode| (to, mode))) {
            if let Some(scalar) = Instruction::conversion(ty, to, saturates, rounding) {
                let lanes = lanes.next().unwrap_or(1);
                all.push(Instruction {
                    from: ty.with_lanes(lanes),
                    to: to.with_lanes(lanes),
                    ..scalar
                });
            }
        }
    }
    all.chunks(KERNELS_IN_A_MODULE).map(<[_]>::to_vec).collect()
}

impl Instruction {
    fn of_row(&(body, pattern): &Row, ty: Type) -> Self {
        let body = match body {
            _ if body.starts_with("Op") => format!("%r = {body} %T %x %y"),
            _ if body.starts_with("%b") => format!("{body}; %r = OpSelect %T %b %one %zero"),
            _ => body.into(),
        };
        Self {
            from: ty,
            to: ty,
            body,
            decorations: Vec::new(),
            reference: Reference::Pattern(pattern),
        }
    }

    /// The conversion, if SPIR-V has one with these decorations.
    fn conversion(from: Type, to: Type, saturates: bool, rounding: Option<Rounding>) -> Option<Self> {
        let letter = |ty: Type| ["S", "U", "F"][ty.class as usize];
        let opcode = match (from.is_float(), to.is_float()) {
            (_, true) if saturates => return None,
            (false, false) if rounding.is_some() => return None,
            _ if from == to => return None,
            _ if from.class == to.class => format!("Op{}Convert", letter(to)),
            (false, false) if saturates => format!("OpSatConvert{}To{}", letter(from), letter(to)),
            (false, false) => return None,
            _ => format!("OpConvert{}To{}", letter(from), letter(to)),
        };
        let saturation = (saturates && !opcode.starts_with("OpSat")).then(|| "SaturatedConversion".into());
        let mode = rounding.map(|mode| format!("FPRoundingMode {}", mode.name().to_uppercase()));
        Some(Self {
            from,
            to,
            body: format!("%r = {opcode} %U %x"),
            decorations: saturation.into_iter().chain(mode).collect(),
            reference: Reference::Conversion(Operation::Convert { saturates, rounding }),
        })
    }

    /// A module with a kernel for each of `instructions`.
    pub fn trial(instructions: &[Self]) -> Trial {
        let mut text = String::new();
        for capability in [
            "Addresses",
            "Kernel",
            "Int8",
            "Int16",
            "Int64",
            "Float16",
            "Float64",
            "Vector16",
        ] {
            text += &format!("OpCapability {capability}\n");
        }
        text += "OpMemoryModel Physical64 OpenCL\n";
        let numbered = || instructions.iter().enumerate();
        text.extend(numbered().map(|(n, _)| format!("OpEntryPoint Kernel %k{n} \"k{n}\" %ids\n")));
        text += "OpDecorate %ids BuiltIn GlobalInvocationId\n";
        for (n, instruction) in numbered() {
            text.extend(
                instruction
                    .decorations
                    .iter()
                    .map(|decoration| format!("OpDecorate %r_{n} {decoration}\n")),
            );
        }
        text += &type_declarations();
        let (declarations, functions): (String, String) = numbered().map(|(n, each)| each.assembly(n)).unzip();
        // Kernels with the same signature share its type.
        let mut seen = HashSet::new();
        let declarations = String::from_iter(declarations.split_inclusive('\n').filter(|&line| seen.insert(line)));
        let launches = numbered().map(|(n, each)| each.launch(n)).collect();
        Trial {
            code: Code::Assembly(text + &declarations + &functions),
            options: String::new(),
            launches,
        }
    }

    /// What kernel `n` declares, and its function.
    fn assembly(&self, n: usize) -> (String, String) {
        let Self { from, body, .. } = self;
        let mut declarations = String::from("%P = OpTypeStruct %T %T; %F = OpTypeFunction %void %TP %TP %TP %UP;");
        for (name, value) in [("zero", 0), ("one", 1), ("mask", from.bits - 1), ("width", from.bits)] {
            declarations += &match from.lanes {
                1 => format!("%{name} = OpConstant %T {value};"),
                lanes => format!(
                    "%{name}1 = OpConstant %E {value}; %{name} = OpConstantComposite %T{};",
                    format!(" %{name}1").repeat(lanes)
                ),
            };
        }
        declarations += &format!("%lanes = OpConstant %ulong {}", from.lanes);
        let parameters = "%xs = OpFunctionParameter %TP; %ys = OpFunctionParameter %TP; %zs = OpFunctionParameter %TP";
        let loads =
            ["x", "y", "z"].map(|v| format!("%{v}p = OpInBoundsPtrAccessChain %TP %{v}s %id; %{v} = OpLoad %T %{v}p;"));
        let comparisons = if from.is_float() {
            ""
        } else {
            "%p = OpULessThan %B %x %y; %q = OpULessThan %B %y %z"
        };
        let function = format!(
            "%k = OpFunction %void None %F; {parameters}; %rs = OpFunctionParameter %UP; %start = OpLabel;
             %all = OpLoad %ulong3 %ids; %id = OpCompositeExtract %ulong %all 0; %lane = OpUMod %ulong %id %lanes;
             {} {comparisons}; {body}; %rp = OpInBoundsPtrAccessChain %UP %rs %id; OpStore %rp %r; OpReturn; OpFunctionEnd",
            loads.concat()
        );
        (self.resolve(&declarations, n), self.resolve(&function, n))
    }

    /// Puts each instruction on a line, names the module's types, and makes other ids those of kernel `n`.
    fn resolve(&self, text: &str, n: usize) -> String {
        let word = |word: &str| match word {
            "%T" => name(self.from),
            "%U" => name(self.to),
            "%E" => name(self.from.with_lanes(1)),
            "%B" => format!("%bool{}", self.from.lanes),
            "%TP" => name(self.from) + "_pointer",
            "%UP" => name(self.to) + "_pointer",
            "%k" => format!("%k{n}"),
            "%F" => format!("%takes_{}_{}", &name(self.from)[1..], &name(self.to)[1..]),
            "%void" | "%ulong" | "%ulong3" | "%ids" => word.into(),
            _ if word.starts_with('%') => format!("{word}_{n}"),
            _ => word.into(),
        };
        let line = |line: &str| Vec::from_iter(line.split_whitespace().map(word)).join(" ") + "\n";
        text.split(';').map(line).collect()
    }

    fn launch(&self, n: usize) -> Launch {
        let (from, to) = (self.from, self.to);
        let mut rng = Rng::with_seed(from.size() as u64);
        let mut columns: [Vec<Value>; 4] = Default::default();
        for item in 0..ITEMS {
            let mut element: [Value; 4] = Default::default();
            while element[0].len() < from.lanes {
                let [x, y, z] = [(); 3].map(|()| from.random_lane(&mut rng));
                let y = if rng.u8(..8) == 0 { x } else { y };
                let [lane, chosen] = [element[0].len(), item % from.lanes].map(|index| Lane::Int(index as i128));
                if let Ok(result) = self.result([x, y, z, lane, chosen, *element[1].first().unwrap_or(&y)]) {
                    element
                        .iter_mut()
                        .zip([x, y, z, result])
                        .for_each(|(value, lane)| value.push(lane));
                }
            }
            columns
                .iter_mut()
                .zip(element)
                .for_each(|(column, value)| column.push(value));
        }
        let stride = from.lanes.next_power_of_two();
        let mut arguments = Vec::from_iter(
            columns[..3]
                .iter()
                .map(|column| Argument::Buffer(array_bytes(from, stride, column))),
        );
        arguments.push(Argument::Buffer(vec![0; ITEMS * to.size()]));
        let expected = ["x", "y", "z", "r"]
            .into_iter()
            .zip([from, from, from, to])
            .zip(columns)
            .map(|((name, ty), elements)| Expected {
                name: name.into(),
                ty,
                stride,
                elements,
                ignores_sign_of_zero: false,
            });
        Launch {
            kernel: format!("k{n}"),
            items: [ITEMS, 1],
            group: [ITEMS, 1],
            arguments,
            expected: expected.collect(),
        }
    }

    /// One lane of the result, given the placeholders `x`, `y`, `z`, `l`, `i` and `e`.
    fn result(&self, lanes: [Lane; 6]) -> Result<Lane, Undefined> {
        let (from, to) = (self.from.with_lanes(1), self.to.with_lanes(1));
        let operand = |name: &str| Expression::constant(from, vec![lanes["xyzlie".find(name).expect("a placeholder")]]);
        let value = |text| evaluate(&pattern::instantiate(text, from, |name, _| operand(name)).converted(to));
        match &self.reference {
            Reference::Pattern(text) => match text.split_once(" => ") {
                Some((domain, _)) if value(domain)?[0].int() == 0 => Err(Undefined),
                Some((_, text)) => Ok(value(text)?[0]),
                None => Ok(value(text)?[0]),
            },
            Reference::Conversion(operation) => {
                let conversion = Expression::new(to, operation.clone(), vec![operand("x")]);
                let result = evaluate(&conversion)?[0];
                let saturates = matches!(operation, Operation::Convert { saturates: true, .. });
                if conversion.needs_guard.get() && !saturates {
                    Err(Undefined)
                } else {
                    Ok(result)
                }
            }
        }
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            from,
            to,
            body,
            decorations,
            ..
        } = self;
        write!(formatter, "{body} {decorations:?} from {from} to {to}")
    }
}

/// The value of an expression of constants.
fn evaluate(node: &Expression) -> Result<Value, Undefined> {
    match &node.operation {
        Operation::Constant(value) => Ok(value.clone()),
        _ => operations::apply(
            node,
            &node.operands.iter().map(evaluate).collect::<Result<Vec<_>, _>>()?,
        ),
    }
}

/// The id of a type. SPIR-V's integers have no sign.
fn name(ty: Type) -> String {
    format!(
        "%{}",
        if ty.is_float() {
            ty
        } else {
            ty.with_class(Class::Unsigned)
        }
    )
}

fn type_declarations() -> String {
    let mut text = String::from("%void = OpTypeVoid\n%bool1 = OpTypeBool\n");
    text.extend(
        LANE_COUNTS[1..]
            .iter()
            .map(|lanes| format!("%bool{lanes} = OpTypeVector %bool1 {lanes}\n")),
    );
    let integers = [8, 16, 32, 64].map(|bits| (Type::scalar(Class::Unsigned, bits), format!("OpTypeInt {bits} 0")));
    let floats = [16, 32, 64].map(|bits| (Type::scalar(Class::Float, bits), format!("OpTypeFloat {bits}")));
    for (scalar, declaration) in integers.into_iter().chain(floats) {
        for lanes in LANE_COUNTS {
            let declaration = if lanes == 1 {
                declaration.clone()
            } else {
                format!("OpTypeVector %{scalar} {lanes}")
            };
            let id = name(scalar.with_lanes(lanes));
            text += &format!("{id} = {declaration}\n{id}_pointer = OpTypePointer CrossWorkgroup {id}\n");
        }
    }
    text + "%ids_pointer = OpTypePointer Input %ulong3\n%ids = OpVariable %ids_pointer Input\n"
}
