//! Sweeps as the trunk takes them. All of this depends on the data alone, so a loader's worker does it.

use surefoot_data::cloud::Point;
use surefoot_data::lidar::Return;
use surefoot_ops::sparse::{Blend, Links, Site, Sites, Voxels, Window};

use super::TrunkConfig;

/// The points of a voxel that make its mean.
const KEPT: usize = 5;
const HALVING: Window = Window::cube(3, 2, 1);
/// The way into each level after the first. Axes are z, y and x.
pub const WINDOWS: [Window; 4] = [
    HALVING,
    HALVING,
    Window { padding: [0, 1, 1], ..HALVING },
    Window { size: [3, 1, 1], stride: [2, 1, 1], padding: [0; 3] },
];

/// One sweep's finite points, each of which begins with x, y and z.
#[derive(Clone, Debug, Default)]
pub struct Points {
    /// x, y and z.
    pub positions: Vec<Point>,
    /// `[points, columns − 3]`.
    pub features: Vec<f32>,
}

impl From<&[Return]> for Points {
    fn from(returns: &[Return]) -> Self {
        let (positions, features) = returns.iter().map(|[x, y, z, intensity]| ([*x, *y, *z], *intensity)).unzip();
        Self { positions, features }
    }
}

impl TrunkConfig {
    /// The sparse grid along z, y and x, which has a spare plane on top.
    fn extent(&self) -> [u32; 3] {
        let [x, y, z] = self.grid.cells().map(|cells| cells as u32);
        [z + 1, y, x]
    }

    /// The planes that are left at the trunk's end.
    pub(super) fn planes(&self) -> usize {
        WINDOWS.iter().fold(self.extent(), |extent, window| window.extent(extent))[0] as usize
    }
}

/// A batch of sweeps as voxels, with the neighbour tables of every level.
#[derive(Clone, Debug)]
pub struct Voxelised {
    config: TrunkConfig,
    /// `[voxels, columns]`.
    pub features: Vec<f32>,
    /// The sites of the five levels.
    pub levels: Vec<Sites>,
    /// For each frame, its rows of the first level in the order that their first points have.
    pub appearance: Vec<Vec<u32>>,
    /// The voxels that the cap left out.
    pub dropped: usize,
    /// The links into each level, and within it.
    pub(super) links: Vec<[Links; 2]>,
    /// From the last level's rows to `[occupied, planes]`.
    pub(super) stacking: Blend,
    /// For each cell of the frames' bird's-eye maps, its place among the occupied ones.
    pub(super) occupied: Vec<Option<u32>>,
}

impl Voxelised {
    /// For training, the lower cap holds and the tables of the backward pass are built too.
    pub fn new<'a>(frames: impl Iterator<Item = &'a Points>, config: &TrunkConfig, is_training: bool) -> Self {
        let (cap, cells) = (config.voxel_cap[usize::from(!is_training)], config.grid.cells());
        let (mut sites, mut features, mut appearance, mut dropped) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (frame, points) in frames.enumerate() {
            let site = |(row, position): (usize, &Point)| {
                let [x, y, z] = [0, 1, 2].map(|axis| {
                    let place = (position[axis] - config.grid.range[axis]) / config.grid.voxel[axis];
                    (0.0..cells[axis] as f32).contains(&place).then_some(place as u32)
                });
                Some((row, Site::new(frame, [z?, y?, x?])))
            };
            let (rows, inside): (Vec<usize>, Vec<Site>) = points.positions.iter().enumerate().filter_map(site).unzip();
            let voxels = Voxels::group(inside, config.extent());
            let mut firsts: Vec<u32> = voxels.members().map(|members| members[0]).collect();
            let limit = if firsts.len() > cap { *firsts.select_nth_unstable(cap).1 } else { u32::MAX };
            let mut order = Vec::new();
            for (site, members) in
                voxels.sites.list().iter().zip(voxels.members()).filter(|(_, members)| members[0] < limit)
            {
                let kept = || members.iter().take(KEPT).map(|member| rows[*member as usize]);
                let value = |row: usize, column: usize| match column.checked_sub(3) {
                    Some(feature) => points.features[row * (config.columns - 3) + feature],
                    None => points.positions[row][column],
                };
                features.extend(
                    (0..config.columns)
                        .map(|column| kept().map(|row| value(row, column)).sum::<f32>() / kept().len() as f32),
                );
                order.push((members[0], sites.len() as u32));
                sites.push(*site);
            }
            order.sort_unstable();
            dropped += firsts.len() - order.len();
            appearance.push(order.into_iter().map(|(_, row)| row).collect());
        }

        let mut levels = vec![Voxels::group(sites, config.extent()).sites];
        let within = levels[0].submanifold();
        let mut links = vec![[within.clone(), within]];
        for (level, window) in WINDOWS.into_iter().enumerate() {
            let (sites, entry) = levels[level].strided(window);
            let entry = if is_training { entry.prepared() } else { entry };
            // The last level has no layer of its own.
            links.push([entry.clone(), if level + 1 < WINDOWS.len() { sites.submanifold() } else { entry }]);
            levels.push(sites);
        }
        let (stacking, occupied) = stack(&levels[WINDOWS.len()], appearance.len(), config);
        Self { config: *config, features, levels, appearance, dropped, links, stacking, occupied }
    }

    /// The centres of a `frame`'s voxels at a `level`, with their rows, in the order that searches take them.
    pub(super) fn centres(&self, level: usize, frame: usize) -> (Vec<Point>, Vec<u32>) {
        let (sites, grid) = (&self.levels[level], self.config.grid);
        let rows = if level == 0 {
            self.appearance[frame].clone()
        } else {
            sites.of_sample(frame).map(|row| row as u32).collect()
        };
        let centre = |row: &u32| {
            let cell = sites.list()[*row as usize].cell();
            [0, 1, 2]
                .map(|axis| (cell[2 - axis] as f32 + 0.5) * (grid.voxel[axis] * (1 << level) as f32) + grid.range[axis])
        };
        (rows.iter().map(centre).collect(), rows)
    }

    /// From the occupied cells of the bird's-eye maps to bilinear samples at `places`, each with its frame.
    pub fn sampling(&self, places: impl Iterator<Item = (usize, Point)>) -> Blend {
        let [height, width] = self.config.map_size();
        let terms = |(frame, place): (usize, Point)| {
            // Cells are clamped before they are weighed, as in the published models, so past the last the weights cancel.
            let [xs, ys] = [(0, width), (1, height)].map(|(axis, cells)| {
                let at = self.config.on_map(axis, place[axis]);
                let [low, high] = [0.0, 1.0].map(|step| (at.floor() + step).clamp(0.0, cells as f32 - 1.0));
                [(low as usize, high - at), (high as usize, at - low)]
            });
            let corners = xs.into_iter().flat_map(move |x| ys.map(|y| (x, y)));
            corners.filter_map(move |(x, y)| Some((self.occupied[(frame * height + y.0) * width + x.0]?, x.1 * y.1)))
        };
        Blend::new(self.occupied.iter().flatten().count(), places.map(terms))
    }
}

fn stack(sites: &Sites, frames: usize, config: &TrunkConfig) -> (Blend, Vec<Option<u32>>) {
    let ([height, width], planes) = (config.map_size(), config.planes());
    let place = |site: &Site| (site.sample() * height + site.cell()[1] as usize) * width + site.cell()[2] as usize;
    let (mut occupied, mut count) = (vec![None; frames * height * width], 0);
    let mut slot = |site: &Site| {
        let cell = occupied[place(site)].get_or_insert_with(|| (count, count += 1).0);
        *cell * planes as u32 + site.cell()[0]
    };
    let slots: Vec<u32> = sites.list().iter().map(&mut slot).collect();
    (Blend::gather(count as usize * planes, slots).reversed().prepared(), occupied)
}
