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
    /// No LiDAR frame had a box that counts.
    #[error(
        "none of the {frames} evaluated frames has a true box of the model's classes that counts (on KITTI, one of \
         moderate difficulty); evaluate on a split with labels of those classes"
    )]
    NoTrueCuboid {
        /// How many frames were evaluated.
        frames: usize,
    },
    /// KITTI's protocol was asked of a frame without a camera.
    #[error("evaluated frame {frame} has no calibration, which KITTI's protocol needs; use the plain protocol")]
    NoCamera {
        /// The position of the first such frame, from 0.
        frame: usize,
    },
    /// No point had a class, so there was nothing to get right.
    #[error("none of the {scenes} evaluated scenes has a labelled point; evaluate on a split with labels")]
    NoLabelledPoints {
        /// How many scenes were evaluated.
        scenes: usize,
    },
    /// A scene's truth, its prediction and the classes did not fit each other.
    #[error("evaluated scene {scene} cannot be scored: {problem}; predict on the same cloud, with the same classes")]
    MismatchedScene {
        /// The position of the first such scene, from 0.
        scene: usize,
        /// What did not fit.
        problem: String,
    },
    /// No video had a label beyond those that the tracker was given.
    #[error(
        "none of the {videos} evaluated videos shows its object after the first frame; evaluate on a split with labels"
    )]
    NoTrackedFrame {
        /// How many videos were evaluated.
        videos: usize,
    },
    /// A video's truth and its prediction did not fit each other.
    #[error("evaluated video {video} cannot be scored: {problem}; track the same objects through the same frames")]
    MismatchedVideo {
        /// The position of the first such video, from 0.
        video: usize,
        /// What did not fit.
        problem: String,
    },
    /// The values could not be cut into features.
    #[error("{values} values do not make whole features of {width}; give the width of the model's embedding")]
    RaggedFeatures {
        /// How many values there were.
        values: usize,
        /// The width that was given.
        width: usize,
    },
    /// A feature held a NaN or an infinity, or values so large that its distances would.
    #[error(
        "feature {row} is not finite, or is too large to give finite distances; the model has probably diverged, \
         so use an earlier checkpoint or train with a lower learning rate"
    )]
    NonFiniteFeature {
        /// The first such row, from 0.
        row: usize,
    },
    /// Features of two widths were to be compared.
    #[error("features of {found} values cannot be compared with features of {expected}; embed all with one model")]
    WidthMismatch {
        /// The width of the gallery, or of the training features.
        expected: usize,
        /// The width of the others.
        found: usize,
    },
    /// Features and their labels differed in number.
    #[error("there are {rows} {split} features but {labels} labels for them; give one label for each feature")]
    LabelCount {
        /// "query", "gallery" or "training".
        split: &'static str,
        /// How many features there were.
        rows: usize,
        /// How many labels there were.
        labels: usize,
    },
    /// No query showed a person of the gallery. Either may have been empty.
    #[error(
        "none of the {queries} queries shows a person who is among the {gallery} gallery images; \
         put images of the same people, under the same identities, in both"
    )]
    NoSharedIdentity {
        /// How many queries there were.
        queries: usize,
        /// How many gallery images there were.
        gallery: usize,
    },
    /// Every true match came from its query's own camera.
    #[error(
        "the gallery shows the people of the {queries} queries only from each query's own camera, and such matches \
         do not count; add images from another camera, or give each image a camera of its own"
    )]
    NoOtherCamera {
        /// How many queries there were.
        queries: usize,
    },
    /// The weight of the plain distance in re-ranking was out of range.
    #[error("the re-ranking weight lambda is not between 0 and 1; 0.3 is usual")]
    LambdaOutOfRange,
    /// KISSME had no pair of images of one person, or none of two people.
    #[error(
        "KISSME needs pairs of both kinds, but the training images make {same} of one person and {different} of \
         two people; fit it on at least two people, with several images of each"
    )]
    NoPairs {
        /// How many pairs showed one person.
        same: u64,
        /// How many pairs showed two people.
        different: u64,
    },
    /// KISSME found nothing to measure.
    #[error(
        "KISSME found no direction in which different people lie further apart than images of one person; \
         train the model for longer, or rank by Euclidean distance"
    )]
    NoSeparation,
    /// The progress callback asked to stop.
    #[error("the ranking was cancelled")]
    Cancelled,
}
