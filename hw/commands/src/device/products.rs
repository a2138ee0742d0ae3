//! The table of products. Each generation's row starts from that of the one before.

use super::Generation;
use super::Product::{self, *};

/// How a product differs from others.
#[derive(Clone, Copy, Debug)]
pub struct ProductInfo {
    /// Which one it is.
    pub product: Product,
    /// Its name in options, such as `tgl`.
    pub short_name: &'static str,
    /// The PCI id of a common part.
    pub typical_pci_id: u16,
    /// Which commands it takes.
    pub generation: Generation,
    /// From Xe-HPG on, the release in its IP version: the 55 of 12.55.
    pub ip_release: u32,
    /// Whether it is a discrete GPU.
    pub has_vram: bool,
    /// Whether it shares the CPU's last-level cache, which makes new memory coherent.
    pub has_llc: bool,
    /// Whether it is Meteor or Arrow Lake, which have page attribute (PAT) indices.
    pub is_xe_lpg: bool,
    /// Whether kernels run on a compute engine instead of the render engine.
    pub has_compute_engine: bool,
    /// Whether its EUs run matrix instructions.
    pub has_systolic_array: bool,
    /// The width of a GPU virtual address.
    pub address_bits: u32,
    /// The hardware threads of one EU.
    pub threads_per_eu: u32,
    /// How many hardware threads run in lockstep.
    pub fused_threads: u32,
    /// The most hardware threads in a work-group.
    pub max_group_threads: u32,
    /// The number of thread ids, which index scratch and private memory. Fused-off units keep theirs.
    pub thread_ids: u32,
    /// The size of L3 for so many slices and subslices.
    pub l3_kib: fn(u32, u32) -> u32,
    /// The index in i915's MOCS table that caches at every level.
    pub cached_mocs: u32,
    /// The index that bypasses L3, which Intel's driver uses for memory that shares a cache line with the CPU's.
    pub uncached_mocs: u32,
    /// Whether a buffer's surface state asks for coherence with the CPU.
    pub buffers_snoop: bool,
    /// Whether the sampler must be told not to discard taps in an image that has alpha.
    pub discards_taps: bool,
    /// WaSamplerCacheFlushBetweenRedescribedSurfaceReads: the sampler's cache mixes up two formats of one memory.
    pub sampler_mixes_formats: bool,
    /// WaDisableLSQCROPERFforOCL: L3's read-only shortcut must be off while a kernel reads back an image.
    pub has_lsqc_workaround: bool,
    /// i915's WA #0862: barriers hang unless they are switched to compute mode.
    pub has_barrier_mode: bool,
    /// Before this PCI revision, a `PIPE_CONTROL` that writes must follow one that only stalls. On Gen12LP that is
    /// Wa_14014966230.
    pub stalls_before_writes_until: u16,
}

impl ProductInfo {
    const fn named(self, product: Product, short_name: &'static str, typical_pci_id: u16) -> Self {
        Self {
            product,
            short_name,
            typical_pci_id,
            ..self
        }
    }
}

const GEN9: ProductInfo = ProductInfo {
    product: Skylake,
    short_name: "",
    typical_pci_id: 0,
    generation: Generation::Gen9,
    ip_release: 0,
    has_vram: false,
    has_llc: true,
    is_xe_lpg: false,
    has_compute_engine: false,
    has_systolic_array: false,
    address_bits: 48,
    threads_per_eu: 7,
    fused_threads: 1,
    max_group_threads: 64,
    // Three slices of four subslices of eight EUs.
    thread_ids: 3 * 4 * 8 * 7,
    l3_kib: |slices, subslices| if subslices > 2 { 768 * slices } else { 384 },
    cached_mocs: 2,
    uncached_mocs: 0,
    buffers_snoop: true,
    discards_taps: false,
    sampler_mixes_formats: true,
    has_lsqc_workaround: false,
    has_barrier_mode: false,
    stalls_before_writes_until: u16::MAX,
};

const GEN9_LP: ProductInfo = ProductInfo {
    has_llc: false,
    threads_per_eu: 6,
    thread_ids: 4 * 8 * 7,
    l3_kib: |_, _| 384,
    ..GEN9
};

const GEN11: ProductInfo = ProductInfo {
    generation: Generation::Gen11,
    thread_ids: 8 * 8 * 8,
    l3_kib: |_, subslices| if subslices == 8 { 3072 } else { 2304 },
    uncached_mocs: 5,
    discards_taps: true,
    sampler_mixes_formats: false,
    stalls_before_writes_until: 0,
    ..GEN9
};

const GEN12LP: ProductInfo = ProductInfo {
    generation: Generation::Gen12Lp,
    fused_threads: 2,
    thread_ids: 6 * 16 * 8,
    l3_kib: |_, subslices| if subslices > 2 { 3840 } else { 1920 },
    discards_taps: false,
    ..GEN11
};

const XE_HPG: ProductInfo = ProductInfo {
    generation: Generation::XeHpg,
    has_vram: true,
    has_llc: false,
    has_compute_engine: true,
    has_systolic_array: true,
    threads_per_eu: 8,
    max_group_threads: 128,
    thread_ids: 8 * 16 * 8,
    l3_kib: |_, _| 4 << 10,
    cached_mocs: 3,
    uncached_mocs: 1,
    buffers_snoop: false,
    ..GEN12LP
};

const XE_LPG: ProductInfo = ProductInfo {
    ip_release: 70,
    has_vram: false,
    is_xe_lpg: true,
    has_systolic_array: false,
    l3_kib: |_, _| 2 << 10,
    cached_mocs: 1,
    uncached_mocs: 2,
    ..XE_HPG
};

/// In the order of [`Product`].
pub const TABLE: [ProductInfo; 19] = [
    ProductInfo {
        has_lsqc_workaround: true,
        ..GEN9.named(Skylake, "skl", 0x1912)
    },
    ProductInfo {
        has_lsqc_workaround: true,
        ..GEN9.named(KabyLake, "kbl", 0x5912)
    },
    GEN9.named(CoffeeLake, "cfl", 0x3e92),
    GEN9_LP.named(ApolloLake, "apl", 0x5a84),
    ProductInfo {
        has_barrier_mode: true,
        ..GEN9_LP.named(GeminiLake, "glk", 0x3184)
    },
    GEN11.named(IceLake, "icl", 0x8a52),
    ProductInfo {
        address_bits: 36,
        l3_kib: |_, _| 1280,
        ..GEN11.named(ElkhartLake, "ehl", 0x4571)
    },
    ProductInfo {
        stalls_before_writes_until: 1,
        ..GEN12LP.named(TigerLake, "tgl", 0x9a49)
    },
    GEN12LP.named(RocketLake, "rkl", 0x4c8a),
    ProductInfo {
        stalls_before_writes_until: 4,
        ..GEN12LP.named(AlderLakeS, "adl-s", 0x4680)
    },
    ProductInfo {
        stalls_before_writes_until: 4,
        ..GEN12LP.named(AlderLakeP, "adl-p", 0x46a6)
    },
    ProductInfo {
        stalls_before_writes_until: u16::MAX,
        ..GEN12LP.named(AlderLakeN, "adl-n", 0x46d0)
    },
    ProductInfo {
        thread_ids: 32 * 16 * 8,
        l3_kib: |_, _| 16 << 10,
        ip_release: 55,
        ..XE_HPG.named(Dg2G10, "dg2", 0x56a0)
    },
    ProductInfo {
        ip_release: 56,
        ..XE_HPG.named(Dg2G11, "dg2-g11", 0x56a5)
    },
    ProductInfo {
        thread_ids: 16 * 16 * 8,
        l3_kib: |_, _| 8 << 10,
        ip_release: 57,
        ..XE_HPG.named(Dg2G12, "dg2-g12", 0x56b3)
    },
    XE_LPG.named(MeteorLakeU, "mtl-u", 0x7d45),
    ProductInfo {
        l3_kib: |_, _| 4 << 10,
        ip_release: 71,
        ..XE_LPG.named(MeteorLakeH, "mtl", 0x7d55)
    },
    XE_LPG.named(ArrowLakeS, "arl-s", 0x7d67),
    ProductInfo {
        has_systolic_array: true,
        l3_kib: |_, _| 8 << 10,
        ip_release: 74,
        ..XE_LPG.named(ArrowLakeH, "arl-h", 0x7d51)
    },
];
