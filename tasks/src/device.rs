//! Which device a job runs on, and in which precision.

use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use surefoot_ops::Precision;
use surefoot_train::{Context, Readers};

use crate::Error;

/// The precision as a user asks for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PrecisionChoice {
    /// bf16 where the hardware has it, else f32.
    #[default]
    Auto,
    /// Full precision.
    F32,
    /// bf16 products, which are emulated, and slow, on hardware without them.
    Bf16,
}

/// A recipe's `[device]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeviceSettings {
    /// `auto` or `cpu`.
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
    pub(crate) fn open(&self, readers: Readers) -> Result<Context, Error> {
        let device = match self.kind.to_lowercase().split(':').next() {
            Some("auto" | "cpu") => Device::flex(),
            Some(absent @ ("cuda" | "tch" | "wgpu")) => {
                return Err(Error::Refused(format!(
                    "this release of Surefoot has no {absent} backend; use --device cpu"
                )));
            }
            _ => return Err(Error::Refused(format!("there is no device `{}`; use auto or cpu", self.kind))),
        };
        let best = Precision::best_for(&device);
        let precision = match self.precision {
            PrecisionChoice::Auto => best,
            PrecisionChoice::F32 => Precision::F32,
            PrecisionChoice::Bf16 => Precision::Bf16,
        };
        if precision == Precision::Bf16 && best != precision {
            tracing::warn!("this CPU has no bf16 instructions, so bf16 is slower here than f32");
        }
        let context = Context { device, precision, readers, rehearsal: false };
        tracing::info!("device: {}", describe(&context));
        Ok(context)
    }
}

/// As in `cpu (avx2, 8 threads), f32`.
pub(crate) fn describe(context: &Context) -> String {
    format!("cpu ({}), {:?}", surefoot_ops::describe_cpu(), context.precision).to_lowercase()
}
