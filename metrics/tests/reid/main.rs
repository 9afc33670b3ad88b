//! The re-identification metrics, through their public interface.

mod cases;
mod degenerate;
mod goldens;
mod kissme;
mod oracle;
mod properties;
mod worked;
