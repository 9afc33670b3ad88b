//! Vision training that does not fall over, hang or lie.
