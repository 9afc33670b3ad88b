//! Set abstraction and VectorPool: features for query points, from those of the points round them.

use burn::module::Module;
use burn::tensor::{DType, Device, Tensor};
use surefoot_data::cloud::Point;
use surefoot_ops::{Pass, sparse};

use super::search::{Arrangement, Found, Search, Support};
use crate::host;
use crate::layers::{LinearNorm, NormTuning, RowNorm, SparseConv, products};

/// A pool's shape.
#[derive(Clone, Copy, Debug)]
pub struct PoolConfig {
    pub searches: [Search; 2],
    /// The support's channels, and what VectorPool first sums them down to.
    pub inputs: usize,
    pub reduced: usize,
    /// The channels of a cube's cell, of each search's result, and of VectorPool's.
    pub cell: usize,
    pub hidden: usize,
    pub outputs: usize,
}

impl PoolConfig {
    pub fn balls(searches: [(f32, usize); 2], inputs: usize, hidden: usize) -> Self {
        let searches = searches.map(|(radius, slots)| Search::Ball(radius, slots));
        Self { searches, inputs, reduced: inputs, cell: 0, hidden, outputs: 2 * hidden }
    }

    /// Both searches. See [`Search::run`].
    pub fn find(&self, queries: &[Vec<Point>], supports: &[Support], rows: usize) -> [Found; 2] {
        self.searches.map(|search| search.run(queries, supports, rows))
    }
}

/// VectorPool's linear map for each cell, and the norm over all of them.
#[derive(Module, Debug)]
struct Cells {
    conv: SparseConv,
    norm: RowNorm,
}

#[derive(Module, Debug)]
struct Group {
    cells: Option<Cells>,
    first: LinearNorm,
    second: LinearNorm,
}

#[derive(Module, Debug)]
pub struct Pool {
    groups: Vec<Group>,
    fusion: Option<LinearNorm>,
    #[module(skip)]
    pub config: PoolConfig,
}

impl Pool {
    pub fn new(config: PoolConfig, device: &Device) -> Self {
        let PoolConfig { searches, reduced, cell, hidden, outputs, .. } = config;
        let group = |search: Search| {
            let width = reduced + search.offsets();
            let cells = |count| Cells {
                conv: SparseConv::new([width, cell], count, device),
                norm: RowNorm::with_relu(count * cell, NormTuning::USUAL, device),
            };
            Group {
                cells: search.cells().map(cells),
                first: LinearNorm::new([search.cells().map_or(width, |count| count * cell), hidden], device),
                second: LinearNorm::new([hidden; 2], device),
            }
        };
        let fusion = searches[0].cells().map(|_| LinearNorm::new([3 + 2 * hidden, outputs], device));
        Self { groups: searches.map(group).into(), fusion, config }
    }

    /// From the support's `features` to `[queries, outputs]`, of which there is at least one.
    pub fn forward(
        &self,
        features: Tensor<2>,
        found: &[Found; 2],
        queries: &[Vec<Point>],
        pass: &mut Pass,
    ) -> Tensor<2> {
        let (PoolConfig { searches, inputs, reduced, .. }, device) =
            (self.config, features.device().without_autodiff());
        let mut features = features.cast(DType::F32);
        if reduced < inputs {
            let sums = (0..reduced * inputs).map(|at| f32::from(at % inputs % reduced == at / inputs));
            features = products(features, host::rows(sums.collect(), inputs, &device));
        }
        let mut parts =
            Vec::from_iter(self.fusion.as_ref().map(|_| host::rows(queries.concat().into_flattened(), 3, &device)));
        for ((Group { cells, first, second }, found), search) in self.groups.iter().zip(found).zip(searches) {
            let offsets = host::rows(found.offsets.clone(), search.offsets(), &device);
            parts.push(match (&found.arrangement, cells) {
                (Arrangement::Cells(links), Some(Cells { conv, norm })) => {
                    let mut halves = vec![offsets, sparse::blend(features.clone(), &found.features)];
                    halves.rotate_left(usize::from(matches!(search, Search::Interpolating(..))));
                    let (rows, count) = (conv.forward(sparse::join(halves), links, pass), search.cells().unwrap_or(1));
                    let cubes = rows.reshape([links.outputs() / count, count * self.config.cell]);
                    second.forward(first.forward(norm.forward(cubes, pass), pass), pass)
                }
                (Arrangement::Runs(balls), _) => {
                    // The first layer is linear, so each point's features go through it once, and not once for each ball.
                    let [of_offsets, of_features] =
                        [(0, 3), (3, inputs)].map(|(start, width)| first.weight.val().narrow(1, start, width));
                    let rows = sparse::blend(products(features.clone(), of_features), &found.features)
                        + products(offsets, of_offsets);
                    sparse::segment_max(second.forward(first.norm.forward(rows, pass), pass), balls)
                }
                (Arrangement::Cells(_), None) => unreachable!("a pool is given its own searches' results"),
            });
        }
        let joined = sparse::join(parts.into_iter().map(|part| part.cast(DType::F32)).collect());
        self.fusion.iter().fold(joined, |rows, fusion| fusion.forward(rows, pass).cast(DType::F32))
    }
}
