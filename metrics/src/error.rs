//! Why an evaluation gives no score.

/// An evaluation whose figures would mean nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MetricError {
    /// There was nothing to find, so recall is undefined.
    #[error(
        "none of the {images} evaluated images has a true box to find (crowds do not count); \
         evaluate on a split with labels"
    )]
    NoTruth {
        /// How many images were evaluated.
        images: usize,
    },
    /// A true box or a detection had a class that the evaluator was not made for.
    #[error(
        "evaluated image {image} has a box of class {class}, but there are only {class_count} classes, numbered \
         from 0; the model and the data must have the same classes"
    )]
    UnknownClass {
        /// The position of the first such image, from 0.
        image: usize,
        /// The class that is out of range.
        class: u32,
        /// The number of classes that the evaluator was made for.
        class_count: usize,
    },
}
