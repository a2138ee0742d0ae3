//! The state that a context's commands program, which lasts from batch to batch.

use niobe_commands::{
    AluOperation, BindingTablePool, CfeState, Command, Field, Math, MediaVfeState, Pipeline, PipelineSelect,
    StateBaseAddress, StateComputeMode, register,
};
use rustc_hash::FxHashMap;

use super::Engine;

/// The bits of `PIPELINE_SELECT`'s mask that let the selection take effect.
const PIPELINE_SELECTION_MASK: u32 = 0b11;

/// Each `modify` bit of `STATE_BASE_ADDRESS`, with the fields that it guards.
const GUARDED_FIELDS: &[(Field, &[Field])] = {
    type S = StateBaseAddress;
    &[
        (S::GENERAL_MODIFY, &[S::GENERAL_BASE]),
        (S::SURFACE_MODIFY, &[S::SURFACE_BASE]),
        (S::DYNAMIC_MODIFY, &[S::DYNAMIC_BASE]),
        (S::INDIRECT_MODIFY, &[S::INDIRECT_BASE]),
        (S::INSTRUCTION_MODIFY, &[S::INSTRUCTION_BASE]),
        (S::GENERAL_SIZE_MODIFY, &[S::GENERAL_PAGES]),
        (S::DYNAMIC_SIZE_MODIFY, &[S::DYNAMIC_PAGES]),
        (S::INDIRECT_SIZE_MODIFY, &[S::INDIRECT_PAGES]),
        (S::INSTRUCTION_SIZE_MODIFY, &[S::INSTRUCTION_PAGES]),
        (
            S::BINDLESS_SURFACE_MODIFY,
            &[S::BINDLESS_SURFACE_BASE, S::BINDLESS_SURFACE_STATES],
        ),
        (
            S::BINDLESS_SAMPLER_MODIFY,
            &[S::BINDLESS_SAMPLER_BASE, S::BINDLESS_SAMPLER_PAGES],
        ),
    ]
};

/// `None` stands for what no command has set.
#[derive(Clone, Debug, Default)]
pub struct State {
    pub pipeline: Option<Pipeline>,
    /// All `STATE_BASE_ADDRESS` commands so far, merged; a `modify` bit says that its field was ever set.
    pub bases: Option<StateBaseAddress>,
    pub vfe: Option<MediaVfeState>,
    /// The GPU addresses of the loaded interface descriptors.
    pub descriptors: Option<std::ops::Range<u64>>,
    /// Another pipeline has been selected since they were loaded.
    pub left_pipeline_since_load: bool,
    pub cfe: Option<CfeState>,
    pub binding_table_pool: BindingTablePool,
    pub large_registers: bool,
    pub systolic_mode: bool,
    pub system_routine: Option<u64>,
    pub save_area: Option<u64>,
    registers: FxHashMap<u32, u32>,
}

impl State {
    pub fn register(&self, offset: u32) -> Option<u32> {
        self.registers.get(&Engine::common_name(offset)).copied()
    }

    pub fn apply(&mut self, command: &Command) {
        match command {
            Command::PipelineSelect(select) => self.select(select),
            Command::StateComputeMode(mode) if mode.mask() >> StateComputeMode::LARGE_GRF.low & 1 != 0 => {
                self.large_registers = mode.large_grf();
            }
            Command::CfeState(cfe) => self.cfe = Some(*cfe),
            Command::BindingTablePool(pool) => self.binding_table_pool = *pool,
            Command::StateBaseAddress(new) => self.bases = Some(merged(&self.bases.unwrap_or_default(), *new)),
            Command::MediaVfeState(vfe) => self.vfe = Some(*vfe),
            Command::MediaInterfaceDescriptorLoad(load) => {
                let start = self.bases.map(|bases| bases.dynamic_base() + u64::from(load.start()));
                self.descriptors = start.map(|start| start..start + u64::from(load.total_length()));
                self.left_pipeline_since_load = false;
            }
            Command::StateSip(sip) => self.system_routine = Some(sip.pointer()),
            Command::CsrBaseAddress(csr) => self.save_area = Some(csr.address()),
            // A masked register keeps its value when the write enables none of its bits.
            Command::LoadRegisterImm(load)
                if load.register() != register::CS_CHICKEN1 || (load.data() >> 16) & register::PREEMPTION_MASK != 0 =>
            {
                self.registers.insert(Engine::common_name(load.register()), load.data());
            }
            Command::LoadRegisterReg(copy) => {
                let value = self.register(copy.source()).unwrap_or_default();
                self.registers.insert(Engine::common_name(copy.destination()), value);
            }
            _ => {}
        }
    }

    fn select(&mut self, select: &PipelineSelect) {
        if select.mask() & PIPELINE_SELECTION_MASK == PIPELINE_SELECTION_MASK {
            self.pipeline = select.pipeline();
            self.left_pipeline_since_load |= self.pipeline != Some(Pipeline::Gpgpu);
        }
        if select.mask() >> PipelineSelect::SYSTOLIC_MODE.low & 1 != 0 {
            self.systolic_mode = select.systolic_mode();
        }
    }

    /// Executes `MI_MATH`; `None` if it is not one binary operation.
    pub fn compute(&mut self, math: &Math) -> Option<()> {
        let (operation, numbers) = (math.operation()?, [math.result(), math.left(), math.right()]);
        let [result, left, right] = numbers;
        if *math != Math::binary(operation, result, left, right) || numbers.iter().any(|&n| n >= register::GPR_COUNT) {
            return None;
        }
        let half = |offset| u64::from(self.register(offset).unwrap_or_default());
        let [left, right] = [left, right]
            .map(register::gpr)
            .map(|low| half(low) | half(low + 4) << 32);
        let value = match operation {
            AluOperation::Add => left.wrapping_add(right),
            AluOperation::Subtract => left.wrapping_sub(right),
            AluOperation::And => left & right,
            AluOperation::Or => left | right,
        };
        self.registers.extend([
            (register::gpr(result), value as u32),
            (register::gpr(result) + 4, (value >> 32) as u32),
        ]);
        Some(())
    }
}

/// `new`, with the fields that it does not modify taken from `old`. Cache policies apply regardless.
fn merged(old: &StateBaseAddress, mut new: StateBaseAddress) -> StateBaseAddress {
    for (modify, fields) in GUARDED_FIELDS {
        if modify.get(&new.0) == 0 {
            fields
                .iter()
                .chain([modify])
                .for_each(|field| field.set(&mut new.0, field.get(&old.0)));
        }
    }
    new
}
