//! The point segmentation metrics, through their public interface.

mod golden;
mod properties;
mod scenes;
mod worked;
