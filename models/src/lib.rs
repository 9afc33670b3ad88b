//! Surefoot's networks, losses and weight import.
