//! For the same launches, Niobe sends the same bits as Intel's driver, apart from a committed list of differences.
//!
//! The bits are compared raw. Decoding them first would hide a field that is wrong in the shared declarations, so
//! those serve only to find the structures and to word a failure.

use std::collections::{BTreeMap, BTreeSet};

use niobe_commands::*;
use niobe_tests::prelude::*;

use super::launches::print_launches;

const DIFFERENCES: &str = include_str!("../../expected/differences-from-intel.txt");

/// The dwords of each launch's structures under one driver.
fn launches(driver: Driver, gpu: &str) -> BTreeMap<(String, String), Vec<u32>> {
    // Intel's driver pads payloads with whatever `malloc` gave it, which this setting makes zeros.
    let printed = Run::new()
        .driver(driver)
        .gpu(gpu)
        .env("MALLOC_PERTURB_", "255")
        .test(print_launches)
        .stdout;
    let parse = |line: &str| {
        let mut words = line.split_whitespace().map(String::from);
        let key = (words.next().unwrap(), words.next().unwrap());
        (key, words.map(|word| u32::from_str_radix(&word, 16).unwrap()).collect())
    };
    printed.lines().map(parse).collect()
}

/// One entry of the list: bits of a structure that may differ, or with no dword the whole structure.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Allowance {
    structure: &'static str,
    bits: Option<(usize, u32)>,
}

impl Allowance {
    fn covers(&self, launch: &str, structure: &str, dword: Option<usize>) -> bool {
        (self.structure == structure || self.structure.split_once('@') == Some((structure, launch)))
            && self.bits.is_none_or(|(at, _)| Some(at) == dword)
    }
}

fn allowances(gpu: &str) -> Vec<Allowance> {
    let is_xe_hpg = DeviceInfo::from_name(gpu).unwrap().generation() == Generation::XeHpg;
    let lines = DIFFERENCES
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let entries = lines.flat_map(|line| {
        let mut words = line.split_whitespace();
        let (gpus, structure) = (words.next().unwrap(), words.next().unwrap());
        let applies = gpus
            .split(',')
            .any(|name| name == "all" || name == gpu || name == "older" && !is_xe_hpg);
        words.filter(move |_| applies).map(move |word| {
            let bits = word
                .split_once(':')
                .map(|(at, mask)| (at.parse().unwrap(), u32::from_str_radix(mask, 16).unwrap()));
            Allowance { structure, bits }
        })
    });
    entries.collect()
}

/// The dwords that differ, with their differing bits; `None` for a structure that is absent or has another length.
fn differences(ours: Option<&Vec<u32>>, intels: Option<&Vec<u32>>) -> Vec<Option<(usize, u32)>> {
    let Some((ours, intels)) = ours.zip(intels).filter(|(ours, intels)| ours.len() == intels.len()) else {
        return vec![None];
    };
    ours.iter()
        .zip(intels)
        .map(|(a, b)| a ^ b)
        .enumerate()
        .filter(|&(_, bits)| bits != 0)
        .map(Some)
        .collect()
}

fn field_names(structure: &str, difference: Option<(usize, u32)>) -> Vec<&'static str> {
    let schemas = Command::SCHEMAS.iter().chain([
        if structure.starts_with("compute") {
            &ComputeDescriptor::SCHEMA
        } else {
            &InterfaceDescriptor::SCHEMA
        },
        &WalkerPostSync::SCHEMA,
        &RenderSurfaceState::SCHEMA,
        &SamplerState::SCHEMA,
    ]);
    let fields = schemas
        .filter(|schema| structure.ends_with(schema.name))
        .flat_map(|schema| schema.fields);
    fields
        .filter(|field| difference.is_some_and(|(at, bits)| field.mask_in(at) & bits != 0))
        .map(|field| field.name)
        .collect()
}

fn compare(gpu: &str) {
    let (ours, intels, allowed) = (
        launches(Driver::Niobe, gpu),
        launches(Driver::Intel, gpu),
        allowances(gpu),
    );
    let (mut problems, mut unused) = (Vec::new(), BTreeSet::from_iter(&allowed));
    for key @ (launch, name) in BTreeSet::from_iter(ours.keys().chain(intels.keys())) {
        let structure = name.split('/').next().unwrap();
        for difference in differences(ours.get(key), intels.get(key)) {
            let (at, mut rest) = (
                difference.map(|(at, _)| at),
                difference.map_or(u32::MAX, |(_, bits)| bits),
            );
            for allowance in allowed.iter().filter(|it| it.covers(launch, structure, at)) {
                rest &= !allowance.bits.map_or(u32::MAX, |(_, mask)| mask);
                unused.remove(allowance);
            }
            if rest != 0 {
                let show = |all: &BTreeMap<_, Vec<u32>>| {
                    all.get(key)
                        .map(|dwords| at.map_or(dwords.len() as u32, |at| dwords[at]))
                };
                let fields = field_names(structure, at.zip(Some(rest)));
                problems.push(format!(
                    "{launch} {name} dword {at:?} {fields:?}: ours {:x?}, Intel's {:x?}",
                    show(&ours),
                    show(&intels)
                ));
            }
        }
    }
    // Addresses can agree by chance, so only what is not one has to be needed.
    let is_address = |allowance: &&Allowance| allowance.bits.is_some_and(|(_, mask)| mask.count_ones() > 8);
    problems.extend(
        unused
            .into_iter()
            .filter(|it| !is_address(it))
            .map(|it| format!("no longer differs: {it:x?}")),
    );
    assert!(problems.is_empty(), "on {gpu}:\n{}", problems.join("\n"));
}

macro_rules! on_gpus {
    ($($gpu:ident)+) => {$(
        #[test]
        fn $gpu() {
            compare(stringify!($gpu));
        }
    )+};
}

on_gpus!(tgl icl ehl skl apl dg2 mtl);
