//! Intel's subgroup matrix multiplications give the host's results, for every function that Arc has.

use niobe_tests::prelude::*;

/// The size of a subgroup, which is the columns of a result and the doublewords that an `a` row or a `b` column fills.
const LANES: usize = 8;
const GROUP_SIZE: usize = 4 * LANES;
const ITEMS: usize = 2 * GROUP_SIZE;

/// The eight doublewords of one work-item.
type Vector = [u32; LANES];

/// The type of a factor's elements, by its name in the functions.
#[derive(Clone, Copy)]
struct Element(&'static str);

impl Element {
    fn bits(self) -> usize {
        self.0.trim_start_matches(char::is_alphabetic).parse().unwrap()
    }

    fn is_float(self) -> bool {
        self.bits() == 16
    }

    /// The type of the doublewords that hold such elements.
    fn container(self) -> &'static str {
        if self.0.starts_with('u') { "uint" } else { "int" }
    }

    /// Floats are small multiples of a quarter, so that their sums are exact in any order.
    fn random_word(self, rng: &mut fastrand::Rng) -> u32 {
        let mut float = || f32::from(rng.i8(..)) / 4.0;
        let halves = match self.0 {
            "f16" => [float(), float()].map(|value| half::f16::from_f32(value).to_bits()),
            "bf16" => [float(), float()].map(|value| half::bf16::from_f32(value).to_bits()),
            _ => [rng.u16(..), rng.u16(..)],
        };
        bytemuck::cast(halves)
    }

    fn values(self, words: Vector) -> impl Iterator<Item = f64> {
        let unused = 32 - self.bits();
        let on_top = move |word: u32| (0..32).step_by(self.bits()).map(move |shift| word >> shift << unused);
        words.into_iter().flat_map(on_top).map(move |bits| match self.0 {
            "f16" => half::f16::from_bits((bits >> unused) as u16).into(),
            "bf16" => f32::from_bits(bits).into(),
            "i8" | "i4" => (bits.cast_signed() >> unused).into(),
            _ => (bits >> unused).into(),
        })
    }
}

/// The functions for one pair of types.
struct Family {
    a: Element,
    b: Element,
    /// Whether two subgroups each give half of the rows of `a`.
    split: bool,
}

impl Family {
    fn all() -> impl Iterator<Item = Self> {
        let pairs = |[x, y]: [&'static str; 2]| [(x, x), (x, y), (y, x), (y, y)];
        let types = pairs(["i8", "u8"])
            .into_iter()
            .chain(pairs(["i4", "u4"]))
            .chain([("f16", "f16"), ("bf16", "bf16")]);
        let families = types.flat_map(|(a, b)| {
            [false, true].map(|split| Self {
                a: Element(a),
                b: Element(b),
                split,
            })
        });
        families.filter(|family| !family.split || family.a.bits() != 4)
    }

    fn name(&self) -> String {
        let split = if self.split { "split_" } else { "" };
        format!(
            "{}_{}_{split}matrix_mad_k{}",
            self.a.0,
            self.b.0,
            32 * LANES / self.a.bits()
        )
    }

    /// How many rows the result of each function has.
    fn heights(&self) -> &'static [usize] {
        if self.split { &[2, 4, 8] } else { &[1, 2, 4, 8] }
    }

    /// A kernel that calls each function, and gives each work-item a vector for each.
    fn source(&self) -> String {
        let (name, sum) = (self.name(), if self.a.is_float() { "float" } else { "int" });
        let first = |count: usize| &"01234567"[..count];
        let calls = self.heights().iter().enumerate().map(|(call, &rows)| {
            let (own, all) = (first(if self.split { rows / 2 } else { rows }), first(rows));
            format!("out[{call} * {ITEMS} + i].s{all} = intel_sub_group_{name}(a[i].s{own}, b[i], sum.s{all});\n")
        });
        format!(
            "__attribute__((intel_reqd_sub_group_size({LANES})))
             kernel void {name}(global {}8 *a, global {}8 *b, global int8 *c, global {sum}8 *out) {{
                 size_t i = get_global_id(0);
                 {sum}8 sum = convert_{sum}8(c[i]);
                 {}
             }}\n",
            self.a.container(),
            self.b.container(),
            String::from_iter(calls)
        )
    }

    fn check(&self, gpu: &Gpu, program: &Program, rng: &mut fastrand::Rng) {
        let [a, b] =
            [self.a, self.b].map(|element| [[0; LANES]; ITEMS].map(|item| item.map(|_| element.random_word(rng))));
        let c = [[0; LANES]; ITEMS].map(|item| item.map(|_| rng.i32(-9999..9999)));
        let out = gpu.zeros::<Vector>(self.heights().len() * ITEMS);
        let (kernel, inputs) = (
            program.kernel(&self.name()),
            [gpu.buffer(&a), gpu.buffer(&b), gpu.buffer(&c)],
        );
        gpu.queue.launch(
            kernel.args(&[&inputs[0], &inputs[1], &inputs[2], &out]),
            NdRange::grouped([ITEMS], [GROUP_SIZE]),
        );

        for (&rows, results) in self.heights().iter().zip(gpu.read::<Vector>(&out).chunks(ITEMS)) {
            for (item, row) in (0..ITEMS).flat_map(|item| (0..rows).map(move |row| (item, row))) {
                let own = item / LANES;
                let (subgroup, component) = if self.split {
                    (own / 2 * 2 + 2 * row / rows, row % (rows / 2))
                } else {
                    (own, row)
                };
                let a_row = self
                    .a
                    .values(std::array::from_fn(|lane| a[subgroup * LANES + lane][component]));
                let product: f64 = a_row.zip(self.b.values(b[item])).map(|(a, b)| a * b).sum();
                let bits = results[item][row];
                let result: f64 = if self.a.is_float() {
                    f32::from_bits(bits).into()
                } else {
                    bits.cast_signed().into()
                };
                assert_eq!(
                    result,
                    product + f64::from(c[item][row]),
                    "{}, row {row} of {rows}, item {item}",
                    self.name()
                );
            }
        }
    }
}

/// The input says whether the GPU has the split functions.
fn multiply() {
    let (gpu, mut rng) = (Gpu::open(), fastrand::Rng::with_seed(1));
    let families = Vec::from_iter(Family::all().filter(|family| !family.split || input::<bool>()));
    let program = gpu.build(&String::from_iter(families.iter().map(Family::source)), "");
    families
        .iter()
        .for_each(|family| family.check(&gpu, &program, &mut rng));
}

#[test]
fn products_are_exact_with_either_compiler() {
    Run::new().gpu("dg2").input(true).test(multiply);
    Run::new().gpu("dg2").input(true).newest().test(multiply);
}

#[test]
fn products_are_exact_on_arrow_lake() {
    Run::new().gpu("arl-h").input(false).test(multiply);
}

#[test]
fn products_are_exact_under_intels_driver() {
    Run::new()
        .gpu("dg2")
        .driver(Driver::Intel)
        .input(true)
        .newest()
        .test(multiply);
}
