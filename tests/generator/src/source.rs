//! Prints a kernel that has been interpreted as OpenCL C.

use crate::expression::{Expression, Operation, Place};
use crate::kernel::{Action, Kernel, Member, Statement, Storage, Variable};
use crate::types::{Class, Lane, Type};

/// The kernel, called `name`, after the types, tables and functions that it uses, whose names start with that.
pub fn print(kernel: &Kernel, name: &str) -> String {
    let printer = Printer {
        kernel,
        name,
        used: kernel.used_variables(),
    };
    let mut text = String::new();
    for (index, variable) in kernel.variables.iter().enumerate() {
        if printer
            .used
            .iter()
            .any(|&used| kernel.variables[used].struct_of == Some(index))
        {
            let member = |(index, member): (usize, &Member)| format!("{} m{index}{};", member.ty, extent(member));
            text += &format!(
                "typedef struct {{ {} }} {name}_S{index};\n",
                join(variable.members.iter().enumerate().map(member), " ")
            );
        }
    }
    text += &printer.declarations(Storage::Constant, "constant ");
    text + &join(
        kernel.used_functions().into_iter().map(|index| printer.function(index)),
        "",
    )
}

fn join(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().collect::<Vec<_>>().join(separator)
}

fn extent(member: &Member) -> String {
    if member.is_array {
        format!("[{}]", member.elements.len())
    } else {
        String::new()
    }
}

fn swizzle(lanes: &[usize]) -> String {
    format!(".s{}", join(lanes.iter().map(|lane| format!("{lane:x}")), ""))
}

fn literal(ty: Type, value: &[Lane]) -> String {
    let scalar = ty.with_lanes(1);
    let lane = |&lane: &Lane| match lane {
        Lane::Int(value) if scalar == Type::INT && value >= 0 => value.to_string(),
        Lane::Int(value) if scalar == Type::UINT => format!("{value}u"),
        Lane::Int(value) if value.abs() <= i64::MAX.into() => format!("({scalar}){value}"),
        Lane::Int(value) => format!("({scalar}){:#x}ul", value as u64),
        Lane::Float(value) if value.is_nan() => format!("({scalar})(0.0f / 0.0f)"),
        Lane::Float(value) if value.is_infinite() => {
            format!("({scalar}){}INFINITY", if value < 0.0 { "-" } else { "" })
        }
        Lane::Float(value) if ty.bits == 64 => format!("({value:?})"),
        Lane::Float(value) => format!("({scalar}){:?}f", value as f32),
    };
    let mut lanes: Vec<_> = value.iter().map(lane).collect();
    if lanes.iter().all(|lane| *lane == lanes[0]) {
        lanes.truncate(1);
    }
    if ty.lanes == 1 {
        lanes.remove(0)
    } else {
        format!("(({ty})({}))", lanes.join(", "))
    }
}

fn initializer(variable: &Variable) -> String {
    let member = |member: &Member| {
        let elements = join(member.elements.iter().map(|value| literal(member.ty, value)), ", ");
        if member.is_array {
            format!("{{{elements}}}")
        } else {
            elements
        }
    };
    let members = join(variable.members.iter().map(member), ", ");
    if variable.struct_of.is_some() {
        format!("{{{members}}}")
    } else {
        members
    }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    name: &'a str,
    used: Vec<usize>,
}

impl Printer<'_> {
    fn function(&self, index: usize) -> String {
        let (name, function) = (self.name, &self.kernel.functions[index]);
        let list = |variables: &[usize]| join(variables.iter().map(|&variable| self.parameter(variable)), ", ");
        let (head, exit) = match function.result {
            Some(result) => {
                let attribute = if function.is_inlined {
                    ""
                } else {
                    "__attribute__((noinline)) "
                };
                let head = format!(
                    "{attribute}{} {name}_f{index}({}) {{\n",
                    self.type_of(result),
                    list(&function.parameters)
                );
                (head, format!("return v{result};"))
            }
            None => {
                let head = format!(
                    "{}kernel void {name}({}) {{\n",
                    self.kernel.attributes,
                    list(&self.kernel.arguments())
                );
                (
                    head + &self.declarations(Storage::Local { is_argument: false }, "  local "),
                    "return;".into(),
                )
            }
        };
        let variables = self.declarations(Storage::Private(index), "  ");
        format!(
            "{head}{variables}{}  {exit}\n}}\n",
            self.block(&function.body, "  ", &exit)
        )
    }

    fn declarations(&self, storage: Storage, prefix: &str) -> String {
        let declaration = |&index: &usize| {
            let variable = &self.kernel.variables[index];
            let extent = if variable.struct_of.is_some() {
                String::new()
            } else {
                extent(&variable.members[0])
            };
            let value = if let Storage::Local { .. } = storage {
                String::new()
            } else {
                format!(" = {}", initializer(variable))
            };
            (variable.storage == storage).then(|| {
                format!(
                    "{prefix}{} {}{extent}{value};\n",
                    self.type_of(index),
                    self.variable(index)
                )
            })
        };
        join(self.used.iter().filter_map(declaration), "")
    }

    fn parameter(&self, index: usize) -> String {
        let variable = &self.kernel.variables[index];
        let space = match variable.storage {
            Storage::Parameter { is_pointer: true } => "",
            Storage::Buffer { is_written: false, .. } => "const global ",
            Storage::Buffer { .. } | Storage::Exchanged | Storage::Atomic => "global ",
            Storage::Local { .. } => "local ",
            _ => return format!("{} v{index}", self.type_of(index)),
        };
        format!(
            "{space}{} *{}v{index}",
            self.type_of(index),
            if variable.is_restrict { "restrict " } else { "" }
        )
    }

    fn type_of(&self, index: usize) -> String {
        let variable = &self.kernel.variables[index];
        match (variable.struct_of, variable.storage) {
            (Some(declarer), _) => format!("{}_S{declarer}", self.name),
            (None, Storage::Buffer { is_unpacked: true, .. }) => variable.members[0].ty.with_lanes(1).to_string(),
            (None, _) => variable.members[0].ty.to_string(),
        }
    }

    fn variable(&self, index: usize) -> String {
        match self.kernel.variables[index].storage {
            Storage::Constant => format!("{}_v{index}", self.name),
            Storage::Parameter { is_pointer: true } => format!("(*v{index})"),
            _ => format!("v{index}"),
        }
    }

    fn block(&self, block: &[Statement], indent: &str, exit: &str) -> String {
        join(
            block
                .iter()
                .map(|statement| format!("{indent}{}\n", self.statement(statement, indent, exit))),
            "",
        )
    }

    fn statement(&self, statement: &Statement, indent: &str, exit: &str) -> String {
        let operand = |index: usize| self.expression(&statement.operands[index]);
        let block = |index: usize| {
            format!(
                "{{\n{}{indent}}}",
                self.block(&statement.blocks[index], &format!("{indent}  "), exit)
            )
        };
        match statement.action {
            Action::Assign { target, ref lanes } => {
                let index = (statement.operands.len() > 1).then(|| format!("{} % {}", operand(1), self.length(target)));
                match self.unpacked_lanes(target) {
                    Some(lanes) => format!(
                        "vstore{lanes}({}, {}, v{});",
                        operand(0),
                        self.global_id(),
                        target.variable
                    ),
                    None => format!(
                        "{}{} = {};",
                        self.element(target, index),
                        lanes.as_deref().map(swizzle).unwrap_or_default(),
                        operand(0)
                    ),
                }
            }
            Action::If if statement.blocks[1].is_empty() => format!("if ({}) {}", operand(0), block(0)),
            Action::If => format!("if ({}) {} else {}", operand(0), block(0), block(1)),
            Action::Loop {
                counter,
                is_do_while: true,
            } => format!(
                "v{counter} = 0; do {} while (++v{counter}, v{counter} < {});",
                block(0),
                operand(0)
            ),
            Action::Loop { counter, .. } => format!(
                "for (v{counter} = 0; v{counter} < {}; v{counter}++) {}",
                operand(0),
                block(0)
            ),
            Action::Switch { ref labels } => {
                let cases = labels
                    .iter()
                    .enumerate()
                    .map(|(index, label)| format!("case {label}: {} ", block(index)));
                format!(
                    "switch ({}) {{ {}default: {} }}",
                    operand(0),
                    join(cases, ""),
                    block(labels.len())
                )
            }
            Action::Break => "break;".into(),
            Action::Continue => "continue;".into(),
            Action::Return => exit.into(),
            Action::Call {
                function,
                ref arguments,
                result,
            } => {
                let pass = |(&argument, &parameter): (&usize, &usize)| {
                    let is_pointer =
                        self.kernel.variables[parameter].storage == Storage::Parameter { is_pointer: true };
                    format!("{}{}", if is_pointer { "&" } else { "" }, self.variable(argument))
                };
                let arguments = join(
                    arguments
                        .iter()
                        .zip(&self.kernel.functions[function].parameters)
                        .map(pass),
                    ", ",
                );
                format!("{} = {}_f{function}({arguments});", self.variable(result), self.name)
            }
            Action::Exchange { array, target } => {
                let size = self.kernel.group_size();
                let (own, first, space) = match self.kernel.variables[array].storage {
                    Storage::Exchanged => (self.global_id(), format!("get_group_id(0) * {size} + "), "GLOBAL"),
                    _ => (self.local_id().into(), String::new(), "LOCAL"),
                };
                let barrier = format!("barrier(CLK_{space}_MEM_FENCE);");
                format!(
                    "v{array}[{own}] = {}; {barrier} v{target} = v{array}[{first}{} % {size}]; {barrier}",
                    operand(0),
                    operand(1)
                )
            }
            Action::Atomic { function, array } => {
                let length = self.length(Place {
                    variable: array,
                    member: 0,
                });
                format!(
                    "atomic_{function}(v{array} + {} % {length}, {});",
                    operand(1),
                    operand(0)
                )
            }
        }
    }

    fn local_id(&self) -> &'static str {
        if self.kernel.group[1] == 1 {
            "get_local_id(0)"
        } else {
            "get_local_id(1) * get_local_size(0) + get_local_id(0)"
        }
    }

    /// The index of the work-item's own element of a buffer.
    fn global_id(&self) -> String {
        match self.kernel.group[1] {
            1 => "get_global_id(0)".into(),
            _ => format!("get_group_id(0) * {} + {}", self.kernel.group_size(), self.local_id()),
        }
    }

    fn length(&self, place: Place) -> usize {
        self.kernel.variables[place.variable].members[place.member]
            .elements
            .len()
    }

    fn unpacked_lanes(&self, place: Place) -> Option<usize> {
        let variable = &self.kernel.variables[place.variable];
        matches!(variable.storage, Storage::Buffer { is_unpacked: true, .. }).then(|| variable.members[0].ty.lanes)
    }

    fn element(&self, place: Place, index: Option<String>) -> String {
        let variable = &self.kernel.variables[place.variable];
        let mut text = self.variable(place.variable);
        if variable.struct_of.is_some() {
            text += &format!(".m{}", place.member);
        }
        if variable.members[place.member].is_array {
            text += &format!("[{}]", index.unwrap_or_else(|| self.global_id()));
        }
        text
    }

    fn expression(&self, node: &Expression) -> String {
        let (ty, is_guarded) = (node.ty, node.needs_guard.get());
        let operands: Vec<_> = node.operands.iter().map(|operand| self.expression(operand)).collect();
        let without_nans = |ty, value: &str| format!("(isnan({value}) ? ({ty})(0) : {value})");
        match (&node.operation, &operands[..]) {
            (Operation::Constant(value), _) => literal(ty, value),
            (Operation::WorkItem(function, dimension), _) => format!("{function}({dimension})"),
            (&Operation::Read(place), _) => {
                let limit = if is_guarded {
                    format!(" % {}", self.length(place))
                } else {
                    String::new()
                };
                let index = operands.first().map(|index| format!("{index}{limit}"));
                match self.unpacked_lanes(place) {
                    Some(lanes) => format!(
                        "vload{lanes}({}, v{})",
                        index.unwrap_or_else(|| self.global_id()),
                        place.variable
                    ),
                    None => self.element(place, index),
                }
            }
            (Operation::Operator(name), operands) if is_guarded => guarded(name, ty, operands),
            (Operation::Operator(name), operands) => operator(name, operands),
            (Operation::BuiltIn(name), _) => format!("{name}({})", operands.join(", ")),
            (
                Operation::Convert {
                    saturates: false,
                    rounding: None,
                },
                [x],
            ) if ty.lanes == 1 && !is_guarded => format!("({ty}){x}"),
            (Operation::Convert { saturates, rounding }, _) => {
                let saturation = if *saturates || is_guarded { "_sat" } else { "" };
                let rounding = rounding.map(|mode| format!("_{}", mode.name())).unwrap_or_default();
                format!("convert_{ty}{saturation}{rounding}({})", operands[0])
            }
            (Operation::Reinterpret, [x]) if is_guarded && ty.is_float() => without_nans(ty, &format!("as_{ty}({x})")),
            (Operation::Reinterpret, [x]) if is_guarded => format!("as_{ty}({})", without_nans(node.operands[0].ty, x)),
            (Operation::Reinterpret, _) => format!("as_{ty}({})", operands[0]),
            (Operation::Swizzle(lanes), _) => format!("({}){}", operands[0], swizzle(lanes)),
            (Operation::Join, _) => format!("(({ty})({}))", operands.join(", ")),
        }
    }
}

fn operator(name: &str, operands: &[String]) -> String {
    match operands {
        [condition, x, y] => format!("({condition} ? {x} : {y})"),
        [x, y] => format!("({x} {name} {y})"),
        _ => format!("({name}{})", operands[0]),
    }
}

/// A division by 1 where the divisor is wrong, or signed arithmetic that wraps.
fn guarded(name: &str, ty: Type, operands: &[String]) -> String {
    let constant = |value| literal(ty, &[Lane::Int(value)]);
    match (name, operands) {
        ("/" | "%", [x, y]) => {
            let overflows = match ty.class {
                Class::Signed => format!(" || ({x} == {} && {y} == {})", constant(ty.min()), constant(-1)),
                _ => String::new(),
            };
            format!(
                "({x} {name} ({y} == {}{overflows} ? {} : {y}))",
                constant(0),
                constant(1)
            )
        }
        _ => {
            let unsigned = ty.with_class(Class::Unsigned);
            let operands: Vec<_> = operands
                .iter()
                .map(|operand| format!("as_{unsigned}({operand})"))
                .collect();
            format!("as_{ty}({})", operator(name, &operands))
        }
    }
}
