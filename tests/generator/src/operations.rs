//! What each operator, conversion and built-in function computes, as the specification of OpenCL C defines it.
//!
//! Where a plain form is undefined, the result is that of the guarded form that `source` prints.

use crate::Undefined;
use crate::expression::{Expression, Operation};
use crate::float::{self, Rounding};
use crate::types::{Class, Lane, Type, Value};

/// The value of `node`, given those of its operands.
pub fn apply(node: &Expression, operands: &[Value]) -> Result<Value, Undefined> {
    let from = node.operands[0].ty;
    let each_lane = |compute: &dyn Fn([Lane; 3]) -> Result<Lane, Undefined>| {
        let across = |lane: usize| [0, 1, 2].map(|index| operands[index.min(operands.len() - 1)][lane]);
        (0..node.ty.lanes).map(|lane| compute(across(lane))).collect()
    };
    match node.operation {
        Operation::Swizzle(ref lanes) => Ok(lanes.iter().map(|&lane| operands[0][lane]).collect()),
        Operation::Join => Ok(operands.concat()),
        Operation::Reinterpret => {
            let bytes = from.bytes_of(&without_nans(node, operands[0].clone()));
            Ok(without_nans(node, node.ty.lanes_in(&bytes)))
        }
        Operation::Convert { saturates, rounding } => each_lane(&|[x, ..]| Ok(convert(node, x, saturates, rounding))),
        Operation::BuiltIn(name @ ("any" | "all")) => {
            let set = operands[0].iter().filter(|lane| lane.int() < 0).count();
            Ok(vec![Lane::Int(
                (set >= if name == "any" { 1 } else { from.lanes }).into(),
            )])
        }
        Operation::BuiltIn("shuffle" | "shuffle2") => {
            let (mask, sources) = operands.split_last().ok_or(Undefined)?;
            let sources = sources.concat();
            Ok(mask
                .iter()
                .map(|index| sources[index.int() as usize % sources.len()])
                .collect())
        }
        Operation::Operator("?") => each_lane(&|[condition, x, y]| Ok(if holds(node.ty, condition) { x } else { y })),
        Operation::BuiltIn("select") => {
            each_lane(&|[x, y, condition]| Ok(if holds(node.ty, condition) { y } else { x }))
        }
        Operation::Operator(name) | Operation::BuiltIn(name) => each_lane(&|lanes| match compare(name, from, lanes)? {
            Some(truth) => Ok(Lane::Int(i128::from(truth) * if from.lanes == 1 { 1 } else { -1 })),
            None if from.is_float() => on_floats(node, name, lanes.map(Lane::float)),
            None => on_integers(node, name, lanes.map(Lane::int)).map(|value| Lane::Int(node.ty.wrap(value))),
        }),
        Operation::Constant(_) | Operation::WorkItem(..) | Operation::Read(_) => unreachable!("the interpreter's own"),
    }
}

/// Whether a condition selects: a scalar if it is not zero, and a vector's lane by its top bit.
pub fn holds(ty: Type, condition: Lane) -> bool {
    if ty.lanes == 1 {
        condition.int() != 0
    } else {
        condition.int() < 0
    }
}

/// The bits of a NaN are unspecified, so the guard of a reinterpretation makes it zero.
fn without_nans(node: &Expression, mut value: Value) -> Value {
    for lane in value.iter_mut().filter(|lane| lane.is_nan()) {
        node.needs_guard.set(true);
        *lane = Lane::Float(0.0);
    }
    value
}

fn convert(node: &Expression, x: Lane, saturates: bool, rounding: Option<Rounding>) -> Lane {
    let to = node.ty;
    let mode = rounding.unwrap_or(if to.is_float() {
        Rounding::ToEven
    } else {
        Rounding::ToZero
    });
    match x {
        Lane::Int(x) if to.is_float() => Lane::Float(float::from_integer(x, to.bits, mode)),
        Lane::Float(x) if to.is_float() => Lane::Float(float::round(x, to.bits, mode)),
        Lane::Int(x) if saturates => Lane::Int(x.clamp(to.min(), to.max())),
        Lane::Int(x) => Lane::Int(to.wrap(x)),
        Lane::Float(x) => {
            let whole = mode.to_whole(x) as i128;
            let limited = whole.clamp(to.min(), to.max());
            if x.is_nan() || limited != whole {
                node.needs_guard.set(true);
            }
            Lane::Int(limited)
        }
    }
}

/// The result of `name`, if it is a comparison or a test.
fn compare(name: &str, ty: Type, [x, y, _]: [Lane; 3]) -> Result<Option<bool>, Undefined> {
    let value = x.float();
    Ok(Some(match name {
        "<" | "isless" => x < y,
        "<=" => x <= y,
        ">" => x > y,
        ">=" | "isgreaterequal" => x >= y,
        "==" | "isequal" => x == y,
        "!=" | "isnotequal" => x != y,
        "!" => value == 0.0,
        "&&" => value != 0.0 && y.float() != 0.0,
        "||" => value != 0.0 || y.float() != 0.0,
        "isnan" => value.is_nan(),
        "isinf" => value.is_infinite(),
        "isfinite" => value.is_finite(),
        "isnormal" => value.is_finite() && value.abs() >= float::least_normal(ty.bits),
        "isordered" => x.partial_cmp(&y).is_some(),
        "isunordered" => x.partial_cmp(&y).is_none(),
        "islessgreater" => x.partial_cmp(&y).is_some_and(|order| order.is_ne()),
        "signbit" if value.is_nan() => return Err(Undefined),
        "signbit" => value.is_sign_negative(),
        _ => return Ok(None),
    }))
}

fn on_integers(node: &Expression, name: &str, [x, y, z]: [i128; 3]) -> Result<i128, Undefined> {
    let ty = node.operands[0].ty;
    let (bits, unsigned) = (ty.bits, ty.with_class(Class::Unsigned).wrap(x));
    let count = y as u32 % bits;
    let saturated = |value: i128| value.clamp(ty.min(), ty.max());
    let may_overflow = |value: i128| {
        if ty.class == Class::Signed && saturated(value) != value {
            node.needs_guard.set(true);
        }
        value
    };
    // The product of two `ulong`s can exceed an `i128`, but its bits are right.
    let high_product = || x.wrapping_mul(y) >> bits;
    Ok(match name {
        "-" if node.operands.len() == 1 => may_overflow(-x),
        "+" => may_overflow(x + y),
        "-" => may_overflow(x - y),
        "*" => may_overflow(x.wrapping_mul(y)),
        "/" | "%" => {
            let is_undefined = y == 0 || (x == ty.min() && y == -1);
            node.needs_guard.set(node.needs_guard.get() || is_undefined);
            let divisor = if is_undefined { 1 } else { y };
            if name == "/" { x / divisor } else { x % divisor }
        }
        "~" => !x,
        "&" => x & y,
        "|" => x | y,
        "^" => x ^ y,
        "<<" => x << count,
        ">>" => x >> count,
        "abs" => x.abs(),
        "abs_diff" => (x - y).abs(),
        "add_sat" => saturated(x + y),
        "sub_sat" => saturated(x - y),
        "mad_sat" => saturated(x.saturating_mul(y).saturating_add(z)),
        "hadd" => (x + y) >> 1,
        "rhadd" => (x + y + 1) >> 1,
        "min" => x.min(y),
        "max" => x.max(y),
        "clamp" if y > z => return Err(Undefined),
        "clamp" => x.clamp(y, z),
        "clz" => (unsigned.leading_zeros() + bits - 128).into(),
        "popcount" => unsigned.count_ones().into(),
        "mul_hi" => high_product(),
        "mad_hi" => high_product() + z,
        "mul24" | "mad24" => {
            let result = x * y + if name == "mad24" { z } else { 0 };
            let fits = |value| ty.with_bits(24).wrap(value) == value;
            if !fits(x) || !fits(y) || saturated(result) != result {
                return Err(Undefined);
            }
            result
        }
        "rotate" => unsigned << count | unsigned >> (bits - count),
        "upsample" => x << bits | y,
        "bitselect" => x & !z | y & z,
        _ => unreachable!("{name} takes no integers"),
    })
}

/// A double has over twice the precision of a float, so rounding a basic operation's result twice does no harm.
fn on_floats(node: &Expression, name: &str, [x, y, z]: [f64; 3]) -> Result<Lane, Undefined> {
    let exact = match name {
        "-" if node.operands.len() == 1 => -x,
        "+" => x + y,
        "-" => x - y,
        "*" => x * y,
        "/" => x / y,
        "fma" if node.ty.bits == 32 => (x as f32).mul_add(y as f32, z as f32).into(),
        "fma" => x.mul_add(y, z),
        "sqrt" => x.sqrt(),
        "fabs" => x.abs(),
        "fmin" => x.min(y),
        "fmax" => x.max(y),
        "fmod" => x % y,
        "fdim" if x <= y => 0.0,
        "fdim" => x - y,
        "floor" => x.floor(),
        "ceil" => x.ceil(),
        "trunc" => x.trunc(),
        "rint" => x.round_ties_even(),
        "round" => x.round(),
        "copysign" if y.is_nan() => return Err(Undefined),
        "copysign" => x.copysign(y),
        "ldexp" => x * 2_f64.powi(y as i32),
        "sign" if x.is_nan() => 0.0,
        "sign" if x == 0.0 => x,
        "sign" => x.signum(),
        "step" => f64::from(u8::from(y.partial_cmp(&x).ok_or(Undefined)?.is_ge())),
        "ilogb" if x == 0.0 || !x.is_finite() => return Err(Undefined),
        "ilogb" => return Ok(Lane::Int(float::exponent(x).into())),
        _ => unreachable!("{name} takes no floats"),
    };
    Ok(Lane::Float(float::round(exact, node.ty.bits, Rounding::ToEven)))
}
