//! Which device a job runs on, and in which precision.

use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use surefoot_ops::{DeviceError, Precision, devices};
use surefoot_train::{Context, Readers, Runtime};

use crate::{Error, Watch};

/// The precision as a user asks for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PrecisionChoice {
    /// bf16 where the hardware has it, else f32.
    #[default]
    Auto,
    /// Full precision.
    F32,
    /// bf16 products. A CPU without them emulates them, slowly; any other device without them refuses.
    Bf16,
}

/// A recipe's `[device]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeviceSettings {
    /// `auto`, `cpu`, `cuda[:N]`, `tch[:cpu|N]` or `wgpu[:N]`.
    pub kind: String,
    /// The format of convolutions.
    pub precision: PrecisionChoice,
}

impl Default for DeviceSettings {
    fn default() -> Self {
        Self { kind: "auto".into(), precision: PrecisionChoice::Auto }
    }
}

impl DeviceSettings {
    /// Opens the device, and logs what was chosen.
    pub(crate) fn open(&self, runtime: &Runtime, watch: &Watch) -> Result<Context, Error> {
        watch.begin("opening the device", 0);
        let device =
            watch.ranks().open_device(&self.kind, std::time::Duration::from_secs_f64(runtime.rank_deadline), watch)?;
        let best = Precision::best_for(&device);
        let precision = match self.precision {
            PrecisionChoice::Auto => best,
            PrecisionChoice::F32 => Precision::F32,
            PrecisionChoice::Bf16 => Precision::Bf16,
        };
        if precision == Precision::Bf16 && best != precision {
            if Device::flex() != device {
                return Err(Error::Refused(format!("{} has no bf16; use --precision f32", devices::describe(&device))));
            }
            tracing::warn!("this CPU has no bf16 instructions, so bf16 is slower here than f32");
        }
        let readers = Readers::beside(&device, runtime, watch);
        let context = Context { device, precision, readers, rehearsal: false };
        tracing::info!("device: {}", describe(&context));
        Ok(context)
    }
}

/// The result of a forward pass that reads from its device. The Learner takes a failure from the panic, as for Burn's own reads.
pub(crate) fn or_unwind<T>(result: Result<T, DeviceError>) -> T {
    result.unwrap_or_else(|cause| std::panic::resume_unwind(Box::new(cause.to_string())))
}

/// As in `cpu (avx2, 8 threads), f32`.
pub(crate) fn describe(context: &Context) -> String {
    format!("{}, {}", devices::describe(&context.device), format!("{:?}", context.precision).to_lowercase())
}
