//! The instructions that are tried, and what they must compute.

/// Instructions that compute `%r` from `%x`, `%y` and `%z`, separated by semicolons, and a pattern with the same result.
///
/// `%T` is the operands' type, `%B` that of their comparison and `%P` a struct of two `%T`. A lone opcode takes `%x` and
/// `%y`. If `%b` is computed in place of `%r`, it selects 1 or 0. `%p` and `%q` hold `x < y` and `y < z`.
/// What precedes `=>` in a pattern says for which operands the instruction is defined.
pub type Row = (&'static str, &'static str);

pub const UNSIGNED: &[Row] = &[
    ("OpIAdd", "x + y"),
    ("OpISub", "x - y"),
    ("OpIMul", "wide(x) * wide(y)"),
    ("OpUDiv", "y != 0 => x / y"),
    ("OpUMod", "y != 0 => x % y"),
    ("OpBitwiseAnd", "x & y"),
    ("OpBitwiseOr", "x | y"),
    ("OpBitwiseXor", "x ^ y"),
    ("%r = OpSNegate %T %x", "-x"),
    ("%r = OpNot %T %x", "~x"),
    ("%r = OpBitCount %T %x", "popcount(x)"),
    ("%r = OpCopyObject %T %x", "x"),
    ("%s = OpBitwiseAnd %T %y %mask; %r = OpShiftLeftLogical %T %x %s", "x << (y & W - 1)"),
    ("%s = OpBitwiseAnd %T %y %mask; %r = OpShiftRightLogical %T %x %s", "x >> (y & W - 1)"),
    ("%s = OpIAddCarry %P %x %y; %r = OpCompositeExtract %T %s 0", "x + y"),
    ("%s = OpIAddCarry %P %x %y; %r = OpCompositeExtract %T %s 1", "own(x + y) < x"),
    ("%s = OpISubBorrow %P %x %y; %r = OpCompositeExtract %T %s 0", "x - y"),
    ("%s = OpISubBorrow %P %x %y; %r = OpCompositeExtract %T %s 1", "x < y"),
    ("%s = OpUMulExtended %P %x %y; %r = OpCompositeExtract %T %s 0", "wide(x) * wide(y)"),
    ("%s = OpUMulExtended %P %x %y; %r = OpCompositeExtract %T %s 1", "mul_hi(x, y)"),
    ("%s = OpSMulExtended %P %x %y; %r = OpCompositeExtract %T %s 0", "wide(x) * wide(y)"),
    ("%s = OpCompositeConstruct %P %x %y; %t = OpCompositeInsert %P %z %s 0; %r = OpCompositeExtract %T %t 1", "y"),
    // A funnel shift, as translators from LLVM spell it.
    (
        "%s = OpBitwiseAnd %T %z %mask; %t = OpISub %T %width %s; %u = OpShiftLeftLogical %T %x %s;
         %v = OpShiftRightLogical %T %y %t; %w = OpBitwiseOr %T %u %v; %c = OpIEqual %B %s %zero; %r = OpSelect %T %c %x %w",
        "(z & W - 1) == 0 ? x : own(x << (z & W - 1) | y >> W - (z & W - 1))",
    ),
    ("%b = OpIEqual %B %x %y", "x == y"),
    ("%b = OpINotEqual %B %x %y", "x != y"),
    ("%b = OpULessThan %B %x %y", "x < y"),
    ("%b = OpULessThanEqual %B %x %y", "x <= y"),
    ("%b = OpUGreaterThan %B %x %y", "x > y"),
    ("%b = OpUGreaterThanEqual %B %x %y", "x >= y"),
    ("%b = OpLogicalAnd %B %p %q", "x < y && y < z"),
    ("%b = OpLogicalOr %B %p %q", "x < y || y < z"),
    ("%b = OpLogicalEqual %B %p %q", "(x < y) == (y < z)"),
    ("%b = OpLogicalNotEqual %B %p %q", "(x < y) != (y < z)"),
    ("%b = OpLogicalNot %B %p", "x >= y"),
    ("%r = OpSelect %T %p %y %z", "x < y ? y : z"),
];

pub const SIGNED: &[Row] = &[
    ("OpSDiv", "y != 0 && (x != MIN || y != -1) => x / y"),
    ("OpSRem", "y != 0 && (x != MIN || y != -1) => x % y"),
    (
        "OpSMod",
        "y != 0 && (x != MIN || y != -1) => x % y != 0 && (x < 0) != (y < 0) ? x % y + y : x % y",
    ),
    (
        "%s = OpBitwiseAnd %T %y %mask; %r = OpShiftRightArithmetic %T %x %s",
        "x >> (y & W - 1)",
    ),
    (
        "%s = OpSMulExtended %P %x %y; %r = OpCompositeExtract %T %s 1",
        "mul_hi(x, y)",
    ),
    ("%r = OpSatConvertSToU %T %x", "max(x, 0)"),
    ("%r = OpSatConvertUToS %T %x", "x < 0 ? own(MAX) : x"),
    ("%b = OpSLessThan %B %x %y", "x < y"),
    ("%b = OpSLessThanEqual %B %x %y", "x <= y"),
    ("%b = OpSGreaterThan %B %x %y", "x > y"),
    ("%b = OpSGreaterThanEqual %B %x %y", "x >= y"),
];

pub const FLOAT: &[Row] = &[
    ("OpFAdd", "x + y"),
    ("OpFSub", "x - y"),
    ("OpFMul", "x * y"),
    ("OpFRem", "isnormal(x) && isnormal(y) && fmod(x, y) != 0 => fmod(x, y)"),
    (
        "OpFMod",
        "isnormal(x) && isnormal(y) && fmod(x, y) != 0 => (x < 0) == (y < 0) ? fmod(x, y) : fmod(x, y) + y",
    ),
    ("%r = OpFNegate %T %x", "-x"),
    ("%b = OpIsNan %B %x", "isnan(x)"),
    ("%b = OpIsInf %B %x", "isinf(x)"),
    ("%b = OpIsFinite %B %x", "isfinite(x)"),
    ("%b = OpIsNormal %B %x", "isnormal(x)"),
    ("%b = OpSignBitSet %B %x", "signbit(x)"),
    ("%b = OpLessOrGreater %B %x %y", "islessgreater(x, y)"),
    ("%b = OpOrdered %B %x %y", "isordered(x, y)"),
    ("%b = OpUnordered %B %x %y", "isunordered(x, y)"),
    ("%b = OpFOrdEqual %B %x %y", "x == y"),
    ("%b = OpFUnordEqual %B %x %y", "!islessgreater(x, y)"),
    ("%b = OpFOrdNotEqual %B %x %y", "islessgreater(x, y)"),
    ("%b = OpFUnordNotEqual %B %x %y", "x != y"),
    ("%b = OpFOrdLessThan %B %x %y", "x < y"),
    ("%b = OpFUnordLessThan %B %x %y", "!(x >= y)"),
    ("%b = OpFOrdGreaterThan %B %x %y", "x > y"),
    ("%b = OpFUnordGreaterThan %B %x %y", "!(x <= y)"),
    ("%b = OpFOrdLessThanEqual %B %x %y", "x <= y"),
    ("%b = OpFUnordLessThanEqual %B %x %y", "!(x > y)"),
    ("%b = OpFOrdGreaterThanEqual %B %x %y", "x >= y"),
    ("%b = OpFUnordGreaterThanEqual %B %x %y", "!(x < y)"),
];

/// For vectors. `l` is the lane, `i` is the lane that `%lane` names, and `e` is the first lane of `y`.
pub const OF_VECTORS: &[Row] = &[
    (
        "%e = OpVectorExtractDynamic %E %x %lane; %r = OpVectorInsertDynamic %T %y %e %lane",
        "l == i ? x : y",
    ),
    (
        "%e = OpCompositeExtract %E %y 0; %r = OpCompositeInsert %T %e %x 1",
        "l == 1 ? e : x",
    ),
];

pub const OF_FLOAT_VECTORS: &[Row] = &[(
    "%e = OpCompositeExtract %E %y 0; %r = OpVectorTimesScalar %T %x %e",
    "x * e",
)];
