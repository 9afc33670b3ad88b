//! Why a tracker cannot start or go on.

use crate::picture::Picture;
use crate::{Rect, Size};

/// Why a tracker cannot start or go on. `E` is its model's error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrackError<E> {
    /// The model failed.
    #[error(transparent)]
    Model(E),

    /// A setting is out of range. The message names it.
    #[error("{0}")]
    Settings(String),

    /// The first box cannot be followed.
    #[error(
        "the first box ({}, {}, {}, {}) {problem}; give the object's left, top, width and height in pixels of the \
         {frame} frame",
        rect.x1, rect.y1, rect.width(), rect.height()
    )]
    FirstBox {
        /// The box.
        rect: Rect,
        /// The size of its frame.
        frame: Size,
        /// What is wrong with it.
        problem: &'static str,
    },

    /// An object's first mask has no pixel set.
    #[error("the object's first mask is empty; start at a frame in which the object can be seen")]
    EmptyMask,

    /// An object's first mask does not fit its frame.
    #[error("the first mask has {pixels} pixels, but its frame is {frame}; give a mask of the frame's size")]
    MaskSize {
        /// How many pixels the mask has.
        pixels: usize,
        /// The size of the frame.
        frame: Size,
    },

    /// A mask has no id left for another object.
    #[error("at most 254 objects can be followed at once; divide them among several runs")]
    TooManyObjects,

    /// A frame differs in size from the first.
    #[error("this frame is {found}, but the first was {first}; resize the frames to one size")]
    FrameSize {
        /// The size of the first frame.
        first: Size,
        /// The size of this one.
        found: Size,
    },

    /// The model's answer has the wrong length.
    #[error("the model gave {found} {what} instead of {expected}; check that the crop size suits the model")]
    OutputLength {
        /// What it was asked for.
        what: &'static str,
        /// How many were due.
        expected: usize,
        /// How many it gave.
        found: usize,
    },

    /// The model's answer has a NaN or an infinity.
    #[error("the model's {0} are not finite; check its weights, or run it in f32")]
    NotFinite(&'static str),
}

/// Refuses a box that no tracker can start from in a frame of this size.
pub fn check_first_box<E>(rect: Rect, frame: Size) -> Result<(), TrackError<E>> {
    // A first box with sides of more frames than this is taken for a mistake.
    const MAX_SIDE: f32 = 10.0;
    let (width, height) = (frame.width as f32, frame.height as f32);
    let problem = if !rect.is_finite() {
        "is not made of finite numbers"
    } else if rect.width().min(rect.height()) < 0.999 {
        "is less than a pixel wide or high"
    } else if rect.clipped(width, height).area() == 0.0 {
        "lies outside the frame"
    } else if rect.width() > MAX_SIDE * width || rect.height() > MAX_SIDE * height {
        "is many times the size of the frame"
    } else {
        return Ok(());
    };
    Err(TrackError::FirstBox { rect, frame, problem })
}

pub(super) fn check_frame<E>(first: Size, frame: &Picture) -> Result<(), TrackError<E>> {
    if frame.size() == first { Ok(()) } else { Err(TrackError::FrameSize { first, found: frame.size() }) }
}

pub(super) fn check_length<E>(what: &'static str, found: usize, expected: usize) -> Result<(), TrackError<E>> {
    if found == expected { Ok(()) } else { Err(TrackError::OutputLength { what, expected, found }) }
}

pub(super) fn check_output<E>(what: &'static str, values: &[f32], expected: usize) -> Result<(), TrackError<E>> {
    check_length(what, values.len(), expected)?;
    // Not `all`: a loop without an early exit is vectorised.
    let finite = values.iter().fold(true, |finite, value| finite & value.is_finite());
    if finite { Ok(()) } else { Err(TrackError::NotFinite(what)) }
}
