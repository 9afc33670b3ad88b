//! Person re-identification: a trunk, a pooling and a head that give each image an embedding.
//!
//! The heads and losses are those of "Bag of Tricks and a Strong Baseline" (Luo et al., 2019) and of open-reid.

mod config;
mod labels;
pub mod loss;
mod network;
mod store;

pub use config::{HeadConfig, LossConfig, Neck, Pooling, RankBy, ReidConfig};
pub use labels::Labels;
pub use network::{Features, Reid};
