//! The detection metrics, through their public interface.

mod degenerate;
mod properties;
mod pycocotools;
mod scenes;
mod worked;
