use std::io::Write;
use std::process::Command;

use super::*;
use crate::igc::InProcess;
use crate::job::{Source, Step};
use crate::options::{Call, Options};
use crate::settings::Settings;
use crate::{Family, Target};

const LIBRARY: &str = r#"
    typedef struct { int first; float4 rest[3]; } Record;
    constant int table[4] = { 1, 2, 3, 4 };
    int lookup(long x) { switch (x) { case 1: return 5; case 1L << 40: return 6; default: return table[x & 3]; } }
    kernel void first(global int *out, Record record) { *out = lookup(*out) + record.first; }
    kernel void second(global float4 *out, global half *in, read_only image2d_t image, sampler_t sampler) {
        local float4 shared[8];
        for (int i = 0; i < 8; i++) shared[i] = vload_half4(i, in).wzyx + read_imagef(image, sampler, (float2)i);
        barrier(CLK_LOCAL_MEM_FENCE);
        *out = shared[get_local_id(0)] + work_group_reduce_add(out->x);
        vstore_half_rtz(out->y, 0, in);
    }
    kernel void third(global int *out) { atomic_add(out, lookup(out[1])); printf("%d", sub_group_non_uniform_reduce_max(*out)); }
"#;

fn split(source: &str) -> Option<Split> {
    let options = Options::parse("-cl-std=CL3.0", Call::BuildOrCompile).unwrap();
    let settings = Settings::new(Target::least_of(Family::Gen12Lp), options).unwrap();
    let source = Source::new(&source.to_owned().into(), &[], &settings.options);
    let output = InProcess(settings.installation.clone()).run(settings.job(Step::FrontEnd(source)));
    Split::new(&[Spirv::trusted(output.unwrap().bytes)], false)
}

fn disassembly(module: &Spirv) -> String {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(module.bytes()).unwrap();
    let output = Command::new("spirv-dis")
        .args(["--raw-id", "--no-header"])
        .arg(file.path())
        .output();
    let output = output.expect("spirv-tools is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The ids on a line of a disassembly, in order of size.
fn ids_in(line: &str) -> Vec<u32> {
    let mut ids = Vec::from_iter(
        line.split(' ')
            .filter_map(|word| word.strip_prefix('%')?.parse::<u32>().ok()),
    );
    ids.sort_unstable();
    ids
}

#[test]
fn the_ids_of_each_instruction_are_those_that_the_disassembler_shows() {
    let split = split(LIBRARY).unwrap();
    let ours = split.graph.instructions().map(|instruction| {
        let mut ids = Vec::from_iter(instruction.words().filter(|&(_, is_id)| is_id).map(|(id, _)| id));
        ids.sort_unstable();
        ids
    });
    assert_eq!(
        Vec::from_iter(ours),
        Vec::from_iter(disassembly(&split.whole).lines().map(ids_in))
    );
}

#[test]
fn a_part_has_its_own_kernel_and_defines_every_id_that_it_uses() {
    let split = split(LIBRARY).unwrap();
    for (index, kernel) in split.kernels.iter().enumerate() {
        let text = disassembly(&split.module_of(&[index]));
        for other in &split.kernels {
            let mentions = [
                format!("\"{}\"", other.name),
                format!("kernel_arg_type.{}.", other.name),
            ];
            assert_eq!(
                mentions.map(|mention| text.contains(&mention)),
                [other.name == kernel.name; 2]
            );
        }
        assert!(
            text.lines()
                .flat_map(ids_in)
                .all(|id| text.contains(&format!("%{id} = ")))
        );
    }
}

#[test]
fn an_edit_changes_the_digests_of_the_kernels_that_it_touches() {
    let before = split(LIBRARY).unwrap();
    for (old, new, touched) in [
        (
            "kernel void first",
            "kernel void zeroth(global float *x) { *x = sin(*x) + 8; } kernel void first",
            "",
        ),
        ("3, 4 }", "3, 5 }", "first third"),
        ("1L << 40", "1L << 41", "first third"),
        ("wzyx", "wzxy", "second"),
        ("_rtz", "_rtp", "second"),
        ("int *out, Record", "int *restrict out, Record", "first"),
        (
            "kernel void third",
            "__attribute__((reqd_work_group_size(8, 1, 1))) kernel void third",
            "third",
        ),
    ] {
        let after = split(&LIBRARY.replace(old, new)).unwrap();
        let is_gone = |kernel: &&SplitKernel| after.kernels.iter().all(|other| other.digest != kernel.digest);
        let changed = before.kernels.iter().filter(is_gone).map(|kernel| kernel.name.as_str());
        assert_eq!(Vec::from_iter(changed).join(" "), touched, "{new}");
    }
}

#[test]
fn kernels_that_could_see_each_others_data_are_not_split() {
    for more in [
        "global int counter;",
        "kernel void leak(global ulong *out, int i) { *out = (ulong)&table[i]; }",
        "typedef struct { constant int *p; } Holder; kernel void leak(global Holder *out) { out->p = table; }",
    ] {
        assert!(split(&format!("{LIBRARY} {more}")).is_none(), "{more}");
    }
}

#[test]
fn damaged_modules_are_left_whole_or_split_without_a_panic() {
    let (whole, mut random) = (split(LIBRARY).unwrap().whole, fastrand::Rng::with_seed(1));
    for _ in 0..2000 {
        let mut code = whole.bytes().to_vec();
        let place = random.usize(..code.len() / 2) * 2;
        code[place] = random.u8(..);
        if let Some(split) = Split::new(&[Spirv::trusted(code.into())], false) {
            assert!(split.module_of(&[0]).bytes().len() <= whole.bytes().len());
        }
    }
}
