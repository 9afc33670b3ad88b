//! How a job ends when it does not finish.

use std::any::Any;
use std::io;
use std::path::Path;

use surefoot_ops::DeviceError;

/// Why a job did not finish.
#[derive(Clone, Debug, PartialEq, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum TrainError {
    /// It cannot work as it is set up, and did not start. The text gives the cause and the remedy.
    #[error("{0}")]
    Refused(String),
    /// It started and could not go on. Whatever was saved stays whole.
    #[error("{0}")]
    Failed(String),
    /// A stop was asked for through the [`Watch`](crate::Watch).
    #[error("stopped")]
    Stopped,
}

impl TrainError {
    /// A refusal with the text of `cause`.
    pub fn refused(cause: impl ToString) -> Self {
        Self::Refused(cause.to_string())
    }

    /// The failure to write `path`.
    pub fn writing(path: &Path, cause: &io::Error) -> Self {
        Self::Failed(format!(
            "cannot write {}: {cause}. Make room or mend the permissions, and run the same command again",
            path.display()
        ))
    }

    /// The same, with a `place` such as "on rank 1" before its cause.
    pub(crate) fn after(self, place: &str) -> Self {
        match self {
            Self::Refused(cause) => Self::Refused(format!("{place}, {cause}")),
            Self::Failed(cause) => Self::Failed(format!("{place}, {cause}")),
            Self::Stopped => self,
        }
    }

    /// Before the first step, a failure is a refusal.
    pub(crate) fn before_start(self) -> Self {
        match self {
            Self::Failed(cause) => Self::Refused(cause),
            other => other,
        }
    }
}

impl From<DeviceError> for TrainError {
    fn from(cause: DeviceError) -> Self {
        Self::Failed(match cause {
            DeviceError::OutOfMemory => format!("{cause}. Lower --image-size, or stop what else uses the device"),
            DeviceError::Failed(_) => format!("{cause}. `surefoot doctor --ops` checks it"),
        })
    }
}

/// The text of a caught panic.
pub(crate) fn panic_text(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    format!("panic: {}", text.unwrap_or("no message"))
}
