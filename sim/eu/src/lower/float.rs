//! The meanings of instructions on floats. Halves are computed as singles.

use niobe_isa::{Alu, AluOp, Condition, MathFunction, Type};
use num_traits::Float;

use super::integer::implied_accumulator;
use super::{Lowering, Result, Value, not_modelled};
use crate::arithmetic::rounding::add_to_odd;
use crate::arithmetic::{Rounding, canonical, maximum, minimum, transcendental};
use crate::step::{Domain, Lane};

impl Lowering<'_> {
    pub(super) fn float(&mut self, alu: &Alu) -> Result<Value> {
        let mut sources = alu.sources.clone();
        if alu.op == AluOp::Mac {
            sources.insert(0, implied_accumulator(alu));
        }
        let domain = self.exact_domain(&sources);
        let values @ [a, b, _] = self.load_all(&sources, domain)?;
        match (alu.op, alu.condition) {
            (AluOp::Mov, _) => Ok(a),
            (AluOp::Sel, None) => Ok(self.select_by_predicate([a, b])),
            (AluOp::Csel, _) => self.select_by_comparison(alu, values),
            (AluOp::Add | AluOp::Mul | AluOp::Mad | AluOp::Mac | AluOp::Madm, _)
                if self.mode.rounding() != Rounding::NearestEven =>
            {
                Ok(self.directed(alu.op, values))
            }
            // The product of halves is exact, but the sum is about to be rounded a second time.
            (AluOp::Mad | AluOp::Mac, _)
                if alu.destination.ty == Type::Hf && sources.iter().all(|source| source.ty == Type::Hf) =>
            {
                Ok(self.map(values, |[a, b, c]: [f32; 3]| canonical(add_to_odd(a, b * c))))
            }
            _ if domain == Domain::F64 => self.any_precision::<f64>(alu, values),
            _ => self.single_precision(alu, values),
        }
    }

    fn any_precision<T: Lane + Float>(&mut self, alu: &Alu, values @ [a, b, _]: [Value; 3]) -> Result<Value> {
        Ok(match (alu.op, alu.condition) {
            (AluOp::Add, _) => self.map([a, b], |[a, b]: [T; 2]| canonical(a + b)),
            (AluOp::Mul, _) => self.map([a, b], |[a, b]: [T; 2]| canonical(a * b)),
            (AluOp::Mad | AluOp::Mac | AluOp::Madm, _) => {
                self.map(values, |[a, b, c]: [T; 3]| canonical(b.mul_add(c, a)))
            }
            (AluOp::Lrp, _) => self.map(values, |[a, b, c]: [T; 3]| canonical(a * b + (T::one() - a) * c)),
            (AluOp::Sel, Some(Condition::Lt)) => self.map([a, b], |[a, b]: [T; 2]| minimum(a, b)),
            (AluOp::Sel, Some(Condition::Ge)) => self.map([a, b], |[a, b]: [T; 2]| maximum(a, b)),
            // Only those two have rules for NaNs and zeros. The others compare as `cmp` does.
            (AluOp::Sel, Some(Condition::Le)) => self.map([a, b], |[a, b]: [T; 2]| if a <= b { a } else { b }),
            (AluOp::Sel, Some(Condition::Gt)) => self.map([a, b], |[a, b]: [T; 2]| if a > b { a } else { b }),
            (AluOp::Sel, Some(Condition::Eq)) => self.map([a, b], |[a, b]: [T; 2]| if a == b { a } else { b }),
            (AluOp::Sel, Some(Condition::Ne)) => self.map([a, b], |[a, b]: [T; 2]| if a != b { a } else { b }),
            (AluOp::Math(MathFunction::Fdiv), _) => self.quotient::<T>(a, b),
            (AluOp::Math(MathFunction::Inv), _) => self.quotient::<T>(Value::constant(T::one()), a),
            (AluOp::Math(MathFunction::Sqt), _) => self.root::<T>(a),
            (AluOp::Math(MathFunction::Invm), _) => {
                self.leave_macro_early()?;
                self.quotient::<T>(a, b)
            }
            (AluOp::Math(MathFunction::Rsqtm), _) => {
                self.leave_macro_early()?;
                self.root::<T>(a)
            }
            _ => return not_modelled("this instruction on this floating-point type"),
        })
    }

    fn quotient<T: Lane + Float>(&mut self, dividend: Value, divisor: Value) -> Value {
        self.map([dividend, divisor], |[a, b]: [T; 2]| canonical(a / b))
    }

    fn root<T: Lane + Float>(&mut self, value: Value) -> Value {
        self.map([value], |[x]: [T; 1]| canonical(x.sqrt()))
    }

    /// `invm` and `rsqtm` begin an IEEE division or square root. Where they already know its final result, they give
    /// that and set the flag, and the refining `madm` instructions are skipped. Here they always know it.
    fn leave_macro_early(&mut self) -> Result<()> {
        if self.mode.rounding() != Rounding::NearestEven {
            return not_modelled("an IEEE division or square root that does not round to nearest");
        }
        self.compare_with_zero(Value::constant(0u32), Condition::Eq, self.flag_output())
    }

    fn single_precision(&mut self, alu: &Alu, values @ [a, b, _]: [Value; 3]) -> Result<Value> {
        macro_rules! in_double {
            ($function:expr) => {
                self.map(
                    [a],
                    #[inline(always)]
                    |[x]: [f32; 1]| canonical($function(f64::from(x)) as f32),
                )
            };
        }
        Ok(match alu.op {
            AluOp::Rndd => self.map([a], |[x]: [f32; 1]| canonical(x.floor())),
            AluOp::Rndu => self.map([a], |[x]: [f32; 1]| canonical(x.ceil())),
            AluOp::Rndz => self.map([a], |[x]: [f32; 1]| canonical(x.trunc())),
            AluOp::Rnde => self.map([a], |[x]: [f32; 1]| canonical(x.round_ties_even())),
            AluOp::Frc => self.map([a], |[x]: [f32; 1]| canonical(x - x.floor())),
            AluOp::Math(MathFunction::Rsqt) => in_double!(|x: f64| x.sqrt().recip()),
            AluOp::Math(MathFunction::Exp) => in_double!(transcendental::exp2),
            AluOp::Math(MathFunction::Log) => in_double!(transcendental::log2),
            AluOp::Math(MathFunction::Sin) => in_double!(transcendental::sin),
            AluOp::Math(MathFunction::Cos) => in_double!(transcendental::cos),
            AluOp::Math(MathFunction::Pow) => self.map(
                [a, b],
                #[inline(always)]
                |[x, y]: [f32; 2]| canonical(transcendental::pow(x.into(), y.into()) as f32),
            ),
            _ => return self.any_precision::<f32>(alu, values),
        })
    }

    /// A sum or product that is not rounded to nearest, as one fused operation.
    fn directed(&mut self, op: AluOp, values @ [a, b, _]: [Value; 3]) -> Value {
        let rounding = self.mode.rounding();
        let single = a.domain == Domain::F32;
        let constant = |value: f64| {
            if single {
                Value::constant(value as f32)
            } else {
                Value::constant(value)
            }
        };
        let operands = match op {
            AluOp::Add => [a, b, constant(1.0)],
            AluOp::Mul => [constant(rounding.neutral_zero()), a, b],
            _ => values,
        };
        if single {
            self.map(
                operands,
                #[inline(always)]
                move |[a, b, c]| canonical(rounding.single_mul_add(b, c, a)),
            )
        } else {
            self.map_slowly(operands, move |[a, b, c]| canonical(rounding.double_mul_add(b, c, a)))
        }
    }
}
