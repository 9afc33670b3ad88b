//! A batch's identities in the forms that the losses take. They are worked out on the host, so that a step reads nothing back.

use burn::tensor::{Device, Int, Tensor, TensorData};
use surefoot_ops::Arrays;

/// Turns come in this many, or 4, 16, … times as many, so that a run sees very few shapes.
const LEAST_TURNS: usize = 4;

/// Who is in each row of a batch.
#[derive(Clone, Debug)]
pub struct Labels {
    /// `[batch]`.
    pub identities: Tensor<1, Int>,
    /// `[batch, batch]`: 1 where two rows show one person, else 0.
    pub same: Tensor<2>,
    /// `[turns, batch]`: for each row, the first, second, … row that shows its person, and then −1.
    pub turns: Tensor<2, Int>,
}

impl Labels {
    /// For a batch with these `identities`, as arrays for [`take`](Self::take).
    pub fn arrays(identities: &[u32]) -> [TensorData; 3] {
        let batch = identities.len();
        let rows_of = |identity| (0..batch).filter(move |row| identities[*row] == identity);
        let most = identities.iter().map(|identity| rows_of(*identity).count()).max().unwrap_or(0);
        let mut count = LEAST_TURNS;
        while count < most {
            count *= 4;
        }
        let (mut same, mut turns) = (vec![0.0f32; batch * batch], vec![-1; count * batch]);
        for (row, identity) in identities.iter().enumerate() {
            for (turn, other) in rows_of(*identity).enumerate() {
                (same[row * batch + other], turns[turn * batch + row]) = (1.0, other as i32);
            }
        }
        let identities: Vec<i32> = identities.iter().map(|identity| *identity as i32).collect();
        [
            TensorData::new(identities, [batch]),
            TensorData::new(same, [batch, batch]),
            TensorData::new(turns, [count, batch]),
        ]
    }

    /// From the first three of `arrays`.
    pub fn take(arrays: &mut Arrays, device: &Device) -> Self {
        Self { identities: arrays.int(0, device), same: arrays.float(1, device), turns: arrays.int(2, device) }
    }

    /// The labels of a batch with these `identities`.
    pub fn new(identities: &[u32], device: &Device) -> Self {
        Self::take(&mut Arrays::new(Self::arrays(identities)), device)
    }
}
