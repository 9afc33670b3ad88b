//! SoftGroup against its authors' outputs, and the properties of its grouping and tiling.

mod goldens;
mod import;
mod properties;

use surefoot_data::synthetic::room_classes;
use surefoot_models::softgroup::SoftGroupConfig;

/// A narrow model of the generated rooms' four classes.
fn small() -> SoftGroupConfig {
    SoftGroupConfig { channels: 8, levels: 3, ..SoftGroupConfig::new(room_classes(), vec![400.0; 4]) }
}
