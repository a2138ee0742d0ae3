//! Splits a SPIR-V module by kernel, so that code can be generated and cached for each on its own.

mod graph;
mod operands;
mod stand_in;
mod survey;
#[cfg(test)]
mod tests;

use xxhash_rust::xxh3::xxh3_128;

use self::graph::{Addition, Graph, Needed};
use self::stand_in::{Features, stand_in};
use self::survey::Survey;
use crate::Spirv;

/// A module whose kernels are independent of each other.
pub(crate) struct Split {
    whole: Spirv,
    graph: Graph,
    stand_in: Addition,
    /// In the module's order.
    pub kernels: Vec<SplitKernel>,
}

pub(crate) struct SplitKernel {
    pub name: String,
    function: u32,
    /// A hash of all the SPIR-V that it needs, which most edits of other kernels leave as it is.
    pub digest: u128,
    /// An estimate of the time to generate it, in simple instructions.
    pub weight: u64,
    /// Whether only generating it can tell that the GPU can run it.
    pub may_be_refused: bool,
}

impl Split {
    /// Splits a program, if it is one module with several kernels that share no data, and has no `noinline` function
    /// and no instruction that is unknown here, such as debug information or inline assembly.
    pub fn new(units: &[Spirv], has_doubles: bool) -> Option<Self> {
        let [whole] = units else { return None };
        let graph = Graph::new(whole.bytes())?;
        let survey = Survey::new(&graph);
        if graph.entry_points.len() < 2 || survey.kernels_share_data() || survey.forbids_inlining() {
            return None;
        }
        let features = survey.features();
        let kernel = |(name, function): &(String, u32)| {
            let needed = graph.needed_by([*function]);
            // Semicolons separate the kernels' names in lists.
            (!name.is_empty() && !name.contains(';')).then(|| SplitKernel {
                name: name.clone(),
                function: *function,
                digest: digest(&graph, &needed, features),
                weight: survey.weight(&needed),
                may_be_refused: survey.may_be_refused(*function, &needed, has_doubles),
            })
        };
        Some(Self {
            kernels: graph.entry_points.iter().map(kernel).collect::<Option<_>>()?,
            whole: whole.clone(),
            stand_in: stand_in(&graph, features),
            graph,
        })
    }

    /// A module with the kernels at these indices, any that they call, and a [`stand_in`] for the others.
    pub fn module_of(&self, kernels: &[usize]) -> Spirv {
        if kernels.len() == self.kernels.len() {
            return self.whole.clone();
        }
        let functions = kernels.iter().map(|&index| self.kernels[index].function);
        let mut part = self.whole.clone();
        part.code = self.graph.extract(functions, &self.stand_in).into();
        part
    }
}

/// Hashes the instructions that are `needed`, with each id replaced by its rank, and the module's `features`.
fn digest(graph: &Graph, needed: &Needed, features: Features) -> u128 {
    let mut bytes = Vec::from_iter(graph.origin().iter().flat_map(|word| word.to_le_bytes()));
    for instruction in needed.ids.iter().flat_map(|&id| graph.owned_by(id)) {
        let first = (instruction.operands.len() as u32) << 16 | instruction.op as u32;
        let operands = instruction
            .words()
            .map(|(word, is_id)| if is_id { needed.ranks[&word] } else { word });
        bytes.extend(std::iter::once(first).chain(operands).flat_map(u32::to_le_bytes));
    }
    bytes.extend([features.has_atomics, features.has_private_aggregates].map(u8::from));
    xxh3_128(&bytes)
}
