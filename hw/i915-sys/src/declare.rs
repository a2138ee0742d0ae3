//! Declares items together with the C expressions that the header test checks them against.

macro_rules! constants {
    ($($type:ty { $($name:ident = $value:expr,)+ })+) => {
        $($(pub const $name: $type = $value;)+)+

        #[cfg(test)]
        pub(crate) const CONSTANT_FACTS: &[(&str, u64)] = &[$($((stringify!($name), $name as u64),)+)+];
    };
}

macro_rules! structs {
    ($($name:ident { $($field:ident: $type:ty,)+ $(..$rest:ident: $rest_type:ty,)? })+) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default)]
            pub struct $name {
                $(pub $field: $type,)+
                $(pub $rest: $rest_type,)?
            }
        )+

        #[cfg(test)]
        pub(crate) const STRUCT_FACTS: &[(&str, u64)] = &[$(
            (concat!("sizeof(struct ", stringify!($name), ")"), size_of::<$name>() as u64),
            $((
                concat!("offsetof(struct ", stringify!($name), ", ", stringify!($field), ")"),
                std::mem::offset_of!($name, $field) as u64,
            ),)+
        )+];
    };
}
