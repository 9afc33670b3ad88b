//! The LiDAR metrics, through their public interface.

mod golden;
mod worked;
