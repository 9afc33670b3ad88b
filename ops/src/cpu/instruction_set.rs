//! Which vector instructions the kernels use.

use std::cell::Cell;
use std::fmt;
use std::sync::LazyLock;

/// A family of vector instructions that this CPU can run.
///
/// Values come only from [`InstructionSet::available`], since running a missing instruction is undefined behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Avx512Bf16,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
    Plain,
    #[cfg(test)]
    PlainWide,
}

thread_local! {
    static CHOSEN: Cell<Option<InstructionSet>> = const { Cell::new(None) };
}

impl InstructionSet {
    /// The sets that this CPU has, fastest first.
    #[allow(clippy::vec_init_then_push, reason = "which pushes remain depends on the target")]
    pub fn available() -> Vec<Self> {
        let mut sets = Vec::new();
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            if is_x86_feature_detected!("avx512f")
                && is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512dq")
                && is_x86_feature_detected!("avx512vl")
            {
                sets.extend(is_x86_feature_detected!("avx512bf16").then_some(Self::Avx512Bf16));
                sets.push(Self::Avx512);
            }
            sets.push(Self::Avx2);
        }
        #[cfg(target_arch = "aarch64")]
        sets.push(Self::Neon);
        sets.push(Self::Plain);
        #[cfg(test)]
        sets.push(Self::PlainWide);
        sets
    }

    /// The fastest set, or the one that `SUREFOOT_CPU` names if the CPU has it.
    pub fn current() -> Self {
        static DEFAULT: LazyLock<InstructionSet> = LazyLock::new(|| {
            let (sets, wanted) = (InstructionSet::available(), std::env::var("SUREFOOT_CPU").unwrap_or_default());
            *sets.iter().find(|set| set.to_string().eq_ignore_ascii_case(&wanted)).unwrap_or(&sets[0])
        });
        CHOSEN.get().unwrap_or(*DEFAULT)
    }

    /// Makes the ops that this thread calls use this set.
    #[cfg(test)]
    pub fn choose(self) {
        CHOSEN.set(Some(self));
    }

    /// Whether bf16 products have an instruction of their own.
    pub fn has_bf16(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Bf16 => true,
            _ => false,
        }
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
