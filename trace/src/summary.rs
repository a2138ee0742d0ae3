//! Where the time went: totals by kernel and by call.

use std::collections::HashMap;
use std::fmt;

use serde_json::{Value, json};

use crate::Category;

const TABLES: [(Category, &str); 2] = [(Category::Kernel, "kernels"), (Category::Call, "calls")];
/// How many rows of a table are printed. The trace has them all.
const PRINTED_ROWS: usize = 15;

#[derive(Clone, Copy, Default)]
struct Total {
    nanoseconds: u64,
    count: u64,
}

#[derive(Default)]
pub(crate) struct Summary(HashMap<Category, HashMap<String, Total>>);

impl Summary {
    pub fn add(&mut self, category: Category, name: &str, nanoseconds: u64) {
        let total = self.0.entry(category).or_default().entry(name.into()).or_default();
        total.nanoseconds += nanoseconds;
        total.count += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The longest first.
    fn rows(&self, category: Category) -> Vec<(&String, &Total)> {
        let mut rows: Vec<_> = self.0.get(&category).into_iter().flatten().collect();
        rows.sort_by_key(|&(name, total)| (std::cmp::Reverse(total.nanoseconds), name));
        rows
    }

    pub fn to_json(&self) -> Value {
        let row =
            |(name, total): (_, &Total)| json!({"name": name, "count": total.count, "nanoseconds": total.nanoseconds});
        TABLES
            .into_iter()
            .map(|(category, title)| (title, Value::from_iter(self.rows(category).into_iter().map(row))))
            .collect()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "where the time of process {} went", std::process::id())?;
        for (category, title) in TABLES {
            write!(out, "\n{:>12} {:>10} {:>12}  {title}", "total ms", "count", "mean µs")?;
            for (name, &Total { nanoseconds, count }) in self.rows(category).into_iter().take(PRINTED_ROWS) {
                let (total, mean) = (nanoseconds as f64 / 1e6, nanoseconds as f64 / 1e3 / count as f64);
                write!(out, "\n{total:12.3} {count:10} {mean:12.1}  {}", name.escape_debug())?;
            }
        }
        Ok(())
    }
}
