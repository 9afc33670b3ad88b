//! KISSME metric learning: Köstinger et al., "Large Scale Metric Learning from Equivalence Constraints", 2012.
//!
//! Matrices here hold one sample or direction in each column.

mod algebra;
mod pairs;
mod pca;

use nalgebra::{DMatrix, DVector, SymmetricEigen};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use self::algebra::{centred_chunks, inner, mean};
use self::pairs::Pairs;
use super::Features;
use crate::MetricError;

/// What is added to the diagonal of both covariances, as a share of their mean variance.
const RIDGE: f64 = 1e-6;
/// A direction that adds less than this to the mean distance between two people is rounding error, and is dropped.
const MIN_CONTRIBUTION: f64 = 1e-9;

/// The settings of [`Kissme::fit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KissmeConfig {
    /// Wider features are first reduced to this width by PCA: 128.
    pub max_width: usize,
    /// Seeds the PCA and the draw of pairs.
    pub seed: u64,
}

impl Default for KissmeConfig {
    fn default() -> Self {
        Self { max_width: 128, seed: 0 }
    }
}

/// A linear map after which the squared Euclidean distance is KISSME's.
///
/// That distance is (x − y)ᵀM(x − y). M is Σ₁⁻¹ − Σ₀⁻¹ without its negative eigenvalues, where Σ₁ and Σ₀ are the
/// covariances of the differences between images of one person and of two people.
#[derive(Clone, Debug, PartialEq)]
pub struct Kissme {
    /// `[feature width]`. Subtracting it changes no distance, and keeps digits that f32 would lose.
    mean: DVector<f64>,
    /// `[feature width, width]`.
    projection: DMatrix<f64>,
}

impl Kissme {
    /// Fits the map to the features of unaugmented training images, with one identity for each row.
    ///
    /// With few pairs the features are reduced below `max_width`, to leave two independent pairs for each dimension.
    ///
    /// # Errors
    ///
    /// If identities and features differ in number, no person has two images, there is only one person, or the
    /// features do not tell people apart at all.
    pub fn fit(features: &Features, identities: &[u32], config: KissmeConfig) -> Result<Self, MetricError> {
        features.expect_labels("training", identities.len())?;
        let pairs = Pairs::new(identities)?;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(config.seed);
        let mean = mean(features);
        let width = config.max_width.min(pairs.independent() / 2).clamp(1, features.width());
        let basis = pca::leading_subspace(features, &mean, width, &mut rng);

        let reduced = centred_chunks(features, &mean).flat_map(|chunk| Vec::from(inner(&basis, &chunk).data));
        let samples = DMatrix::from_vec(width, features.rows(), reduced.collect());
        let factor = metric_factor(pairs.same_covariance(&samples), pairs.different_covariance(&samples, &mut rng))
            .ok_or(MetricError::NoSeparation)?;
        Ok(Self { mean, projection: inner(&basis.transpose(), &factor) })
    }

    /// The width of transformed features, at least 1.
    pub fn width(&self) -> usize {
        self.projection.ncols()
    }

    /// The transformed features `[rows, self.width()]`, to rank by [`super::Distance::SquaredEuclidean`].
    ///
    /// # Errors
    ///
    /// If the features are not as wide as the training ones.
    pub fn transform(&self, features: &Features) -> Result<Vec<f32>, MetricError> {
        features.expect_width(self.mean.len())?;
        let chunks = centred_chunks(features, &self.mean).map(|chunk| inner(&self.projection, &chunk));
        Ok(chunks.flat_map(|chunk| Vec::from(chunk.data)).map(|value| value as f32).collect())
    }
}

/// F such that FFᵀ is M, with a column for each positive eigenvalue. `None` if there is none.
fn metric_factor(same: DMatrix<f64>, different: DMatrix<f64>) -> Option<DMatrix<f64>> {
    let width = same.nrows();
    let variance = (same.trace() + different.trace()) / (2 * width) as f64;
    let ridge = DMatrix::from_diagonal_element(width, width, RIDGE * variance);
    let invert = |covariance: &DMatrix<f64>| Some((covariance + &ridge).cholesky()?.inverse());
    let metric = invert(&same)? - invert(&different)?;
    // Two or three steps for each eigenvalue are usual. The limit only rules out an endless loop.
    let eigen = SymmetricEigen::try_new(metric.symmetric_part(), f64::EPSILON, 100 * width)?;
    let columns: Vec<_> = (eigen.eigenvectors.column_iter().zip(&eigen.eigenvalues))
        .map(|(vector, value)| vector * value.max(0.0).sqrt())
        .filter(|column| column.dot(&(&different * column)) > MIN_CONTRIBUTION)
        .collect();
    (!columns.is_empty()).then(|| DMatrix::from_columns(&columns))
}
