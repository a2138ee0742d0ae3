//! The arguments of i915's ioctls. Pointers are held as integers. Where a C structure ends in a flexible array, only
//! the part before it is declared. `..` marks what is left of a union with reserved space.

structs! {
    dma_buf_sync { flags: u64, }

    drm_i915_getparam { param: i32, value: usize, }
    drm_i915_reg_read { offset: u64, val: u64, }
    drm_i915_reset_stats { ctx_id: u32, flags: u32, reset_count: u32, batch_active: u32, batch_pending: u32, pad: u32, }
    i915_user_extension { next_extension: u64, name: u32, flags: u32, rsvd: [u32; 4], }
    i915_engine_class_instance { engine_class: u16, engine_instance: u16, }

    drm_i915_query { num_items: u32, flags: u32, items_ptr: u64, }
    drm_i915_query_item { query_id: u64, length: i32, flags: u32, data_ptr: u64, }
    drm_i915_query_topology_info {
        flags: u16,
        max_slices: u16,
        max_subslices: u16,
        max_eus_per_subslice: u16,
        subslice_offset: u16,
        subslice_stride: u16,
        eu_offset: u16,
        eu_stride: u16,
    }
    drm_i915_query_engine_info { num_engines: u32, rsvd: [u32; 3], }
    drm_i915_engine_info {
        engine: i915_engine_class_instance,
        rsvd0: u32,
        flags: u64,
        capabilities: u64,
        logical_instance: u16,
        rsvd1: [u16; 3],
        rsvd2: [u64; 3],
    }
    drm_i915_query_memory_regions { num_regions: u32, rsvd: [u32; 3], }
    drm_i915_gem_memory_class_instance { memory_class: u16, memory_instance: u16, }
    drm_i915_memory_region_info {
        region: drm_i915_gem_memory_class_instance,
        rsvd0: u32,
        probed_size: u64,
        unallocated_size: u64,
        probed_cpu_visible_size: u64,
        unallocated_cpu_visible_size: u64,
        ..rsvd1: [u64; 6],
    }

    drm_i915_gem_create { size: u64, handle: u32, pad: u32, }
    drm_i915_gem_create_ext { size: u64, handle: u32, flags: u32, extensions: u64, }
    drm_i915_gem_create_ext_memory_regions { base: i915_user_extension, pad: u32, num_regions: u32, regions: u64, }
    drm_i915_gem_create_ext_set_pat { base: i915_user_extension, pat_index: u32, rsvd: u32, }
    drm_i915_gem_userptr { user_ptr: u64, user_size: u64, flags: u32, handle: u32, }
    drm_i915_gem_mmap { handle: u32, pad: u32, offset: u64, size: u64, addr_ptr: u64, flags: u64, }
    drm_i915_gem_mmap_offset { handle: u32, pad: u32, offset: u64, flags: u64, extensions: u64, }
    drm_i915_gem_set_domain { handle: u32, read_domains: u32, write_domain: u32, }
    drm_i915_gem_caching { handle: u32, caching: u32, }
    drm_i915_gem_set_tiling { handle: u32, tiling_mode: u32, stride: u32, swizzle_mode: u32, }
    drm_i915_gem_get_tiling { handle: u32, tiling_mode: u32, swizzle_mode: u32, phys_swizzle_mode: u32, }
    drm_i915_gem_get_aperture { aper_size: u64, aper_available_size: u64, }
    drm_i915_gem_madvise { handle: u32, madv: u32, retained: u32, }
    drm_i915_gem_busy { handle: u32, busy: u32, }
    drm_i915_gem_wait { bo_handle: u32, flags: u32, timeout_ns: i64, }

    drm_i915_gem_vm_control { extensions: u64, flags: u32, vm_id: u32, }
    drm_i915_gem_context_create_ext { ctx_id: u32, flags: u32, extensions: u64, }
    drm_i915_gem_context_create_ext_setparam { base: i915_user_extension, param: drm_i915_gem_context_param, }
    drm_i915_gem_context_destroy { ctx_id: u32, pad: u32, }
    drm_i915_gem_context_param { ctx_id: u32, size: u32, param: u64, value: u64, }
    i915_context_param_engines { extensions: u64, }
    drm_i915_gem_context_param_sseu {
        engine: i915_engine_class_instance,
        flags: u32,
        slice_mask: u64,
        subslice_mask: u64,
        min_eus_per_subslice: u16,
        max_eus_per_subslice: u16,
        rsvd: u32,
    }

    drm_i915_gem_exec_object2 {
        handle: u32,
        relocation_count: u32,
        relocs_ptr: u64,
        alignment: u64,
        offset: u64,
        flags: u64,
        pad_to_size: u64,
        rsvd2: u64,
    }
    drm_i915_gem_exec_fence { handle: u32, flags: u32, }
    drm_i915_gem_execbuffer2 {
        buffers_ptr: u64,
        buffer_count: u32,
        batch_start_offset: u32,
        batch_len: u32,
        DR1: u32,
        DR4: u32,
        num_cliprects: u32,
        cliprects_ptr: u64,
        flags: u64,
        rsvd1: u64,
        rsvd2: u64,
    }
}
