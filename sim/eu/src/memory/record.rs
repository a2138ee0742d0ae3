//! The exact set of bytes that a launch touches.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Access, Path};

const WORD_BITS: u64 = u64::BITS as u64;
const WORDS_PER_PAGE: usize = 64;
const PAGE_SIZE: u64 = WORD_BITS * WORDS_PER_PAGE as u64;
const RECENT_PAGES: usize = 2048;

/// A path and the number of a page.
type PageKey = (Path, u64);
const NO_PAGE: PageKey = (Path::DataRead, u64::MAX);

/// Collects accesses: small ones in a bit for each byte, in pages made on first touch, and large ones as they are.
pub struct Recorder {
    pages: Vec<(PageKey, [u64; WORDS_PER_PAGE])>,
    index: FxHashMap<PageKey, u32>,
    /// A direct-mapped cache of `index`.
    recent: Vec<(PageKey, u32)>,
    large: FxHashSet<(Path, Range<u64>)>,
}

impl Default for Recorder {
    fn default() -> Self {
        Self {
            pages: Vec::new(),
            index: FxHashMap::default(),
            recent: vec![(NO_PAGE, 0); RECENT_PAGES],
            large: FxHashSet::default(),
        }
    }
}

impl Recorder {
    #[inline(always)]
    pub fn add(&mut self, path: Path, address: u64, size: u64) {
        let first_bit = address % WORD_BITS;
        if size != 0 && first_bit + size <= WORD_BITS {
            *self.word(path, address) |= u64::MAX >> (WORD_BITS - size) << first_bit;
        } else {
            self.add_across_words(path, address..address + size);
        }
    }

    fn add_across_words(&mut self, path: Path, mut range: Range<u64>) {
        if range.end - range.start > PAGE_SIZE {
            self.large.insert((path, range));
            return;
        }
        while !range.is_empty() {
            let end = range.end.min((range.start + 1).next_multiple_of(WORD_BITS));
            self.add(path, range.start, end - range.start);
            range.start = end;
        }
    }

    #[inline(always)]
    fn word(&mut self, path: Path, address: u64) -> &mut u64 {
        let key = (path, address / PAGE_SIZE);
        let way = (key.1 as usize * 2 + usize::from(path.writes())) % RECENT_PAGES;
        if self.recent[way].0 != key {
            self.recent[way] = (key, self.find_or_add_page(key));
        }
        &mut self.pages[self.recent[way].1 as usize].1[(address % PAGE_SIZE / WORD_BITS) as usize]
    }

    fn find_or_add_page(&mut self, key: PageKey) -> u32 {
        *self.index.entry(key).or_insert_with(|| {
            self.pages.push((key, [0; _]));
            self.pages.len() as u32 - 1
        })
    }

    /// What was added, in no order and with overlaps.
    pub fn into_accesses(self) -> Vec<Access> {
        let mut accesses: Vec<_> = self
            .large
            .into_iter()
            .map(|(path, range)| Access { path, range })
            .collect();
        for ((path, page), words) in &self.pages {
            for (address, &(mut word)) in (page * PAGE_SIZE..).step_by(WORD_BITS as usize).zip(words) {
                while word != 0 {
                    let start = word.trailing_zeros();
                    let end = start + (word >> start).trailing_ones();
                    word &= u64::MAX.unbounded_shl(end);
                    let access = Access {
                        path: *path,
                        range: address + u64::from(start)..address + u64::from(end),
                    };
                    if !accesses.last_mut().is_some_and(|last| absorb(last, &access)) {
                        accesses.push(access);
                    }
                }
            }
        }
        accesses
    }
}

/// Extends `access` by `next`, if that starts inside it or right after it.
fn absorb(access: &mut Access, next: &Access) -> bool {
    let touches = access.path == next.path && (access.range.start..=access.range.end).contains(&next.range.start);
    if touches {
        access.range.end = access.range.end.max(next.range.end);
    }
    touches
}

/// Sorts accesses and joins those that touch.
pub fn merge_accesses(accesses: &mut Vec<Access>) {
    accesses.sort_by_key(|access| (access.path, access.range.start));
    accesses.dedup_by(|next, access| absorb(access, next));
}
