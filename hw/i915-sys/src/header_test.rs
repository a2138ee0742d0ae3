//! Has the C compiler check every declaration against libdrm's copy of the kernel's headers.

use std::fmt::Write;
use std::process::Command;

use crate::constants::CONSTANT_FACTS;
use crate::requests::{DMA_BUF_IOCTL_SYNC, REQUESTS};
use crate::structs::STRUCT_FACTS;

/// What Linux 6.5 added, for a libdrm that is older.
const NEWER_DECLARATIONS: &str = "
#ifndef I915_GEM_CREATE_EXT_SET_PAT
#define I915_GEM_CREATE_EXT_SET_PAT 2
struct drm_i915_gem_create_ext_set_pat { struct i915_user_extension base; __u32 pat_index, rsvd; };
#endif
";

#[test]
fn every_size_offset_and_value_matches_the_c_header() {
    let mut source = String::from("#include <stddef.h>\n#include <libdrm/i915_drm.h>\n#include <linux/dma-buf.h>\n");
    source.push_str(NEWER_DECLARATIONS);
    for (expression, value) in [CONSTANT_FACTS, STRUCT_FACTS].concat() {
        writeln!(
            source,
            "_Static_assert(({expression}) == {value}ull, \"{expression}\");"
        )
        .unwrap();
    }
    // The kernel goes by the number alone, and some structures have grown since older headers.
    for (name, request) in REQUESTS
        .iter()
        .chain(&[(DMA_BUF_IOCTL_SYNC.name, DMA_BUF_IOCTL_SYNC.code)])
    {
        let mask = if name.contains("SYNCOBJ_WAIT") {
            "0xc000ffff"
        } else {
            "~0ull"
        };
        writeln!(
            source,
            "_Static_assert((({name} ^ {request}ull) & {mask}) == 0, \"{name}\");"
        )
        .unwrap();
    }
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&file, source).unwrap();
    let output = Command::new("cc")
        .arg("-fsyntax-only")
        .arg(file.path())
        .output()
        .expect("a C compiler");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
