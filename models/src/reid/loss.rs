//! The losses. Each is `[1]`, a mean over the batch. Features are `[batch, width]`, and tables `[identities, width]`.

use burn::tensor::activation::{log_sigmoid, log_softmax, relu};
use burn::tensor::{IndexingUpdateOp, Tensor};

use super::Labels;
use crate::layers::products;

/// Keeps the gradient of a root finite at zero.
const FLOOR: f32 = 1e-12;
/// Beyond any distance.
const FAR: f32 = 1e30;

/// Each row at unit length. A row of zeros stays so.
pub fn unit_rows(rows: Tensor<2>) -> Tensor<2> {
    rows.clone() / rows.square().sum_dim(1).clamp_min(FLOOR * FLOOR).sqrt()
}

/// Cross-entropy, with this share of each target spread over all identities.
pub fn softmax(logits: Tensor<2>, labels: &Labels, smoothing: f32) -> Tensor<1> {
    let logarithms = log_softmax(logits, 1);
    let own = logarithms.clone().gather(1, labels.identities.clone().unsqueeze_dim(1)).mean();
    if smoothing == 0.0 { -own } else { own * (smoothing - 1.0) - logarithms.mean() * smoothing }
}

/// The batch-hard triplet loss, with a `margin` or else a softplus. A batch of one person has no triplet, and no loss.
pub fn triplet(features: Tensor<2>, labels: &Labels, margin: Option<f32>) -> Tensor<1> {
    // Features after a ReLU share a large mean, which would cost the differences below most of their digits.
    let centred = features.clone() - features.detach().mean_dim(0);
    let squares = centred.clone().square().sum_dim(1);
    let distances = squares.clone() + squares.transpose() - products(centred.clone(), centred) * 2.0;
    let (distances, same) = (distances.clamp_min(FLOOR).sqrt(), labels.same.clone());
    let gaps = (distances.clone() * same.clone()).max_dim(1) - (distances + same * FAR).min_dim(1);
    match margin {
        Some(margin) => relu(gaps + margin).mean(),
        None => -log_sigmoid(-gaps).mean(),
    }
}

/// The logits of online instance matching: `scale` times the products of `features` with the rows of `table`.
pub fn oim_logits(features: Tensor<2>, table: Tensor<2>, scale: f32) -> Tensor<2> {
    products(features, table) * scale
}

/// OIM's `table` after each sample in turn has moved its identity's row, which keeps this `momentum` and unit length.
pub fn oim_table(features: Tensor<2>, table: Tensor<2>, labels: &Labels, momentum: f32) -> Tensor<2> {
    let (features, table, shape) = (features.clone().without_autodiff(), table.without_autodiff(), features.dims());
    let rows =
        labels.turns.clone().iter_dim(0).fold(table.clone().select(0, labels.identities.clone()), |rows, turn| {
            let sample = features.clone().select(0, turn.clone().clamp_min(0).squeeze_dim(0));
            let moved = unit_rows(rows.clone() * momentum + sample * (1.0 - momentum));
            moved.mask_where(turn.lower_elem(0).transpose().expand(shape), rows)
        });
    with_rows(table, rows, labels)
}

/// The squared distance from each of `features` to its identity's row of `centres`.
pub fn centre(features: Tensor<2>, centres: Tensor<2>, labels: &Labels) -> Tensor<1> {
    (features - centres.without_autodiff().select(0, labels.identities.clone())).square().sum_dim(1).mean()
}

/// `centres`, with those of the batch's identities at the mean of their `features`.
pub fn batch_centres(features: Tensor<2>, centres: Tensor<2>, labels: &Labels) -> Tensor<2> {
    let means = products(labels.same.clone(), features.without_autodiff().transpose()) / labels.same.clone().sum_dim(1);
    with_rows(centres.without_autodiff(), means, labels)
}

/// `table`, with each of the batch's identities at its `rows`, which agree for one person.
fn with_rows(table: Tensor<2>, rows: Tensor<2>, labels: &Labels) -> Tensor<2> {
    let changes = (rows - table.clone().select(0, labels.identities.clone())) / labels.same.clone().sum_dim(1);
    table.select_assign(0, labels.identities.clone(), changes, IndexingUpdateOp::Add)
}
