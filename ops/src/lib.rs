//! Surefoot's tuned operations, as Burn backend extensions.
