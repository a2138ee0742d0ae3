//! The [patterns](crate::pattern) from which expressions are made: each operator and exact built-in function, and the
//! idioms that programmers write and optimisers recognise.
//!
//! `x`, `y` and `z` are operands, `c` is a condition, `k` and `j` are constants, `n` is a constant from 1 to `W - 1`,
//! and `s` is a variable from 0 to `W - 1`.

use crate::types::{Class, Type};

/// The patterns that suit `ty`. Division and roots of floats are exact only if the program's options `round_division`.
pub fn for_type(ty: Type, rounds_division: bool) -> Vec<&'static str> {
    let is_int = !ty.is_float();
    let tables = [
        (ANY, true),
        (INTEGER, is_int),
        (BIT_IDIOMS, is_int),
        (ARITHMETIC_IDIOMS, is_int),
        (DIVISION_IDIOMS, is_int),
        (BELOW_64_BITS, is_int && ty.bits < 64),
        (OF_32_BITS, is_int && ty.bits == 32),
        (OF_64_BITS, is_int && ty.bits == 64),
        (FLOAT, !is_int),
        (
            DIVISION,
            ty.class == Class::Float && (ty.bits == 64 || (ty.bits == 32 && rounds_division)),
        ),
        (SHUFFLES, ty.lanes > 1 && ty.lanes != 3),
    ];
    let suitable = tables.into_iter().filter(|&(_, suits)| suits);
    suitable
        .flat_map(|(table, _)| table.split(';').map(str::trim))
        .collect()
}

/// The patterns of a condition on values of `ty`.
pub fn conditions(ty: Type) -> Vec<&'static str> {
    let own = if ty.is_float() {
        FLOAT_CONDITIONS
    } else {
        INTEGER_CONDITIONS
    };
    CONDITIONS.split(';').chain(own.split(';')).map(str::trim).collect()
}

const CONDITIONS: &str = "x < y; x <= y; x > y; x >= y; x == y; x != y; x < k; x > k; x == k; x != 0; x < 0; x > 0;
    !(x < y); x < y && y < z; x < k || x > j; x == y || x == z";

const INTEGER_CONDITIONS: &str = "(x & k) != 0; (x & 1) == 0; (x >> n & 1) != 0; (x & 1 << s) != 0; x % 3 == 1;
    (x & x - 1) == 0; x != 0 && (x & x - 1) == 0; (x & -x) == x; (x & x - 1) != 0; (x ^ x - 1) > x - 1;
    popcount(x) == 1; popcount(x) > 1; clz(x) == W; own(x + y) < x; own(x - y) > x; x > ~y; (x ^ y) < 0;
    unsigned(own(x - k)) < unsigned(j); y != 0 && x > MAX / y; x != 0 && own(x * y) / x != y;
    wide(x) + wide(y) > MAX; wide(x) * wide(y) > MAX; wide(x) + wide(y) != wide(own(x + y)); own(narrow(x)) == x";

const FLOAT_CONDITIONS: &str = "x != x; isnan(x); isinf(x); isfinite(x); isnormal(x); isordered(x, y);
    isunordered(x, y); islessgreater(x, y); isless(x, y); isgreaterequal(x, y); isequal(x, y); isnotequal(x, y);
    signbit(isnan(x) ? k : x); fabs(x) < k; x - y > 0; x + k < 0; -x < y; x * y >= 0; floor(x) == x; !(x >= y)";

const ANY: &str = "x + y; x - y; x * y; -x; x + k; k - x; x * k; x * y + z; x * y - z; z - x * y; x + y + z; x - y - z;
    x * k + y * j; (x + y) * z; x * z + y * z; x + x; x * x; (x + k) * j; x - y + y; 1 - x; x * 2; x * -1;
    c ? x : y; c ? k : j; c ? x : 0; c ? 1 : 0; c ? -x : x; c ? x + y : x - y; c ? x + 1 : x; select(x, y, c); own(c);
    x < y ? x : y; x > y ? x : y; x <= y ? y : x; x < k ? k : x; x < k ? k : x > j ? j : x; x < 0 ? 0 : x > 1 ? 1 : x;
    x < 0 ? -x : x; x > 0 ? x : 0 - x; x <= 0 ? 0 - x : x; x >= 0 ? -x : x; x > y ? x - y : y - x; x > y ? x - y : 0;
    x > 0 ? 1 : x < 0 ? -1 : 0; own(narrow(x)); own(wide(x) * wide(y)); own(wide(x) + wide(y))";

const INTEGER: &str =
    "x & y; x | y; x ^ y; ~x; !x; x & k; x | k; x ^ k; x << y; x >> y; x << n; x >> n; x << s; x >> s;
    x / y; x % y; x / k; x % k; k / x; x && y; x || y; abs(x); abs_diff(x, y); add_sat(x, y); sub_sat(x, y);
    add_sat(x, k); sub_sat(k, x); mad_sat(x, y, z); hadd(x, y); rhadd(x, y); min(x, y); max(x, y); min(x, k); max(x, k);
    clamp(x, min(y, z), max(y, z)); clz(x); popcount(x); mul_hi(x, y); mul_hi(x, k); mad_hi(x, y, z); rotate(x, y);
    rotate(x, own(n)); bitselect(x, y, z); signed(x) >> n; unsigned(x) >> n; signed(x) / signed(y);
    unsigned(x) / unsigned(y)";

const BIT_IDIOMS: &str = "x << n | unsigned(x) >> W - n; unsigned(x) >> n | x << W - n; x << n ^ unsigned(x) >> W - n;
    (x << n) + (unsigned(x) >> W - n); x << s | unsigned(x) >> W - s; x << s | unsigned(x) >> (-s & W - 1);
    unsigned(x) >> s | x << (-s & W - 1); x << y | unsigned(x) >> -y; x << n | unsigned(y) >> W - n;
    s == 0 ? x : own(x << s | unsigned(y) >> W - s); s == 0 ? y : own(x << W - s | unsigned(y) >> s);
    x << s | unsigned(y) >> 1 >> W - 1 - s; x << s | unsigned(y) >> W - s;
    x << (s | 1) | unsigned(y) >> W - (s | 1); (x & 0xff) << 8 | x >> 8 & 0xff;
    (x & 0x00ff00ff00ff00ff) << 8 | x >> 8 & 0x00ff00ff00ff00ff;
    (x & 0x5555555555555555) << 1 | x >> 1 & 0x5555555555555555;
    (x & 1) << 7 | (x & 2) << 5 | (x & 4) << 3 | (x & 8) << 1 | (x & 16) >> 1 | (x & 32) >> 3 | (x & 64) >> 5 | (x & 128) >> 7;
    x & x - 1; x & -x; x | x - 1; ~x & x + 1; x & ~y; x & y | ~x & z; x ^ (x ^ y) & z; x & y | x & z | y & z; x ^ y ^ z;
    ~(x | y); ~x ^ y; y ^ (x | ~z); x >> n & 0xff; x >> n & k; x >> s & (1 << n) - 1; x & (1 << s) - 1; x << n >> n;
    signed(own(x << n)) >> n; x & ~(1 << s); x | 1 << s; x & ~(k << n) | (y & k) << n; x ^ x >> n; x ^ x << n;
    (x & 0xff) << 8 | y & 0xff; x >> 8 & 0xff; x & 0xffff; x - (x >> 1 & 0x5555555555555555); W - 1 - clz(x);
    x == 0 ? own(W) : clz(x); popcount(own(~x & x - 1)); popcount(own(x ^ y)) & 1; 1 << W - clz(own(x - 1));
    clz(own(x & -x)) ^ W - 1; popcount(own(~x)); popcount(own(x & 1)); signed(x) >> W - 1 & y; -(x & 1) & k ^ x >> 1";

const ARITHMETIC_IDIOMS: &str = "own(x + y) < x ? own(MAX) : own(x + y); x > MAX - y ? own(MAX) : own(x + y);
    x > ~y ? own(-1) : own(x + y); x < y ? 0 : x - y; x > k ? x - k : 0; x != 0 ? x - 1 : 0; x == MAX ? x : own(x + 1);
    max(x, y) - y; x - min(x, y); min(x, own(~y)) + y; own(x + y) | -own(own(x + y) < x);
    clamp(wide(x) + wide(y), MIN, MAX); clamp(wide(x) - wide(y), MIN, MAX); clamp(wide(x) * wide(y), MIN, MAX);
    wide(x) + wide(y) > MAX ? MAX : wide(x) + wide(y) < MIN ? MIN : wide(x) + wide(y);
    max(min(x, 127), 0); x < 0 ? 0 : x > 255 ? 255 : x; x < -128 ? -128 : x > 127 ? 127 : x;
    (x ^ signed(x) >> W - 1) - (signed(x) >> W - 1); (x + (signed(x) >> W - 1)) ^ signed(x) >> W - 1; -abs(x);
    max(x, own(-x)); abs(own(x - y)); (x > y) - (x < y); (x & y) + ((x ^ y) >> 1); wide(x) + wide(y) + 1 >> 1;
    x + (own(y + z) < y); x - (y < z); wide(x) * wide(y) >> W; wide(x) * wide(y) >> n; x * (1 << n); x * (1 << s);
    (x << n) + y; (x << n) - x; x + k & ~k; (x & 0xffff) * (y & 0xffff); (x & 0xff) * (y & 0xff) + z; x - y + k;
    (x & 0xff) * (y & 0xff) + (x >> 8 & 0xff) * (y >> 8 & 0xff) + (x >> 16 & 0xff) * (y >> 16 & 0xff) + (x >> 24 & 0xff) * (y >> 24 & 0xff) + z;
    z - (x + y); k - x - y; (x + k) + (y + j); x * 4 + y - (y & 3); ~x + y; -x * y";

const DIVISION_IDIOMS: &str = "x / y + x % y; x - x % y; x - x % n; x / n * n; x / n + x % n; x % n; x / n; x / 4; x % 8;
    x / (1 << s); (x % y + y) % y; (x + n - 1) / n; y != 0 ? x / y : 0; x / (y & 15 | 1); (x & 0xff) / (y & 0xff | 1);
    (x - x % n) * 4 + x % n; x / y * z + x % y; x / n % 5; x % n == 0; signed(x) / signed(y) ^ unsigned(x) / unsigned(y);
    signed(x) % signed(y) + unsigned(x) % unsigned(y); x / -n";

const BELOW_64_BITS: &str = "upsample(x, y) >> n; upsample(x, y) >> s; (wide(x) << W | wide(unsigned(y))) >> s";

const OF_32_BITS: &str = "mul24(x >> 8, y >> 24); mad24(x >> 16, y >> 20, z >> 4);
    x << 24 | (x & 0xff00) << 8 | x >> 8 & 0xff00 | unsigned(x) >> 24; x << 16 | unsigned(x) >> 16;
    rotate(x & 0x00ff00ff, 24) | rotate(x, 8) & 0x00ff00ff; x & 0xff | (y & 0xff) << 8 | (z & 0xff) << 16 | x << 24;
    x << 16 | y & 0xffff; x << 24 | (x & 0xff00) << 8; x << 8 & 0xff0000 | x >> 8 & 0xff00";

const OF_64_BITS: &str = "x << 32 | y & 0xffffffff; x >> 32; x << 32 | unsigned(x) >> 32; (x & 0xffffffff) * (y & 0xffffffff);
    x << 56 | (x & 0xff00) << 40 | (x & 0xff0000) << 24 | (x & 0xff000000) << 8 | x >> 8 & 0xff000000 | x >> 24 & 0xff0000 | x >> 40 & 0xff00 | unsigned(x) >> 56;
    own(narrow(x)) * own(narrow(y)) + z; own(narrow(x)) + own(narrow(y)) >> 32";

/// Adding zero hides the sign of a zero where that is unspecified.
const FLOAT: &str = "fabs(x); -fabs(x); fabs(x - y); fmin(x, y) + 0; fmax(x, y) + 0; fmin(fmax(x, 0), 1) + 0;
    fmax(fmin(x, k), j) + 0; floor(x); ceil(x); trunc(x); rint(x); round(x); x - floor(x); floor(x + 0.5); fma(x, y, z);
    fma(x, k, -y); copysign(x, isnan(y) ? 1 : y); fdim(x, y); sign(x); step(isnan(x) ? 0 : x, isnan(y) ? 1 : y);
    ldexp(x, signed(y) % 40); ilogb(isfinite(x) && x != 0 ? x : 1); x * 0.5; x + 0; x * 0; 0 - x; x - x;
    x + (y - x) * z; x * (1 - z) + y * z; isnan(x) ? y : x; x != x ? 0 : x; signed(bits(x)) < 0 ? -k : k;
    from_bits(bits(x) & (1 << W - 1) - 1); from_bits(bits(x) ^ 1 << W - 1); from_bits(bits(x) + 1);
    from_bits(bits(x) & (1 << W - 1) - 1 | bits(y) & 1 << W - 1); own(signed(x)); own(unsigned(x)); x - own(signed(x));
    own(signed(x) + 1); own(narrow(x) + narrow(y)); own(narrow(x) * narrow(y))";

const DIVISION: &str = "x / y; x / k; 1 / x; x / 4; sqrt(x); sqrt(x * x + y * y); fmod(x, y)";

const SHUFFLES: &str = "shuffle(x, unsigned(y)); shuffle2(x, y, unsigned(z)); shuffle(x, unsigned(k))";
