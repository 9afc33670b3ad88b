//! The active cells of a batch of grids, and their neighbours.
//!
//! Sites are kept in ascending order, so neighbours are found by walking along the list, with no hash table.

use std::sync::Arc;

use rayon::prelude::*;

use super::links::{Block, Links, Table};
use super::{BLOCK, Blend, Segments};

/// A cell of one sample's grid. Its axes are in the order of a kernel's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site(i64);

impl Site {
    /// The most samples in a batch.
    pub const MAX_SAMPLES: usize = 1 << 14;
    /// The most cells along an axis. One place stays free, so that no step leads into the next line.
    pub const MAX_EXTENT: u32 = (1 << 16) - 1;

    /// Within [`MAX_SAMPLES`](Self::MAX_SAMPLES) and [`MAX_EXTENT`](Self::MAX_EXTENT).
    #[inline]
    pub fn new(sample: usize, cell: [u32; 3]) -> Self {
        assert!(sample < Self::MAX_SAMPLES && cell.iter().all(|at| *at < Self::MAX_EXTENT), "a site is off the grid");
        Self(cell.iter().fold(sample as i64, |key, at| key << 16 | i64::from(*at)))
    }

    /// Its place in the batch.
    #[inline]
    pub fn sample(self) -> usize {
        (self.0 >> 48) as usize
    }

    /// Its place in the grid.
    #[inline]
    pub fn cell(self) -> [u32; 3] {
        [32, 16, 0].map(|shift| (self.0 >> shift & 0xFFFF) as u32)
    }
}

/// How a strided convolution's kernel moves along each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// The kernel's sides.
    pub size: [u32; 3],
    /// Cells between windows.
    pub stride: [u32; 3],
    /// Empty cells on each side of the grid.
    pub padding: [u32; 3],
}

impl Window {
    /// The same along all axes.
    pub const fn cube(size: u32, stride: u32, padding: u32) -> Self {
        Self { size: [size; 3], stride: [stride; 3], padding: [padding; 3] }
    }

    /// The places in its kernel.
    pub fn taps(self) -> usize {
        self.size.iter().product::<u32>() as usize
    }

    /// The grid that it leaves of one of this `extent`.
    pub fn extent(self, extent: [u32; 3]) -> [u32; 3] {
        [0, 1, 2].map(|axis| {
            let room = (extent[axis] + 2 * self.padding[axis]).checked_sub(self.size[axis]);
            room.map_or(0, |room| room / self.stride[axis] + 1)
        })
    }

    /// For each place along `axis` of a grid of this `extent`, the taps through which it feeds an output, with that output.
    fn reach(self, axis: usize, extent: [u32; 3]) -> Vec<Vec<[u32; 2]>> {
        let (stride, outputs) = (self.stride[axis], self.extent(extent)[axis]);
        let feeds = |place: u32| {
            let starts =
                (0..self.size[axis]).filter_map(|tap| Some((tap, (place + self.padding[axis]).checked_sub(tap)?)));
            let whole = starts.filter(|(_, start)| start % stride == 0 && start / stride < outputs);
            whole.map(|(tap, start)| [tap, start / stride]).collect()
        };
        (0..extent[axis]).map(feeds).collect()
    }
}

/// Distinct sites in ascending order. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Sites {
    sites: Arc<[Site]>,
    extent: [u32; 3],
}

impl Sites {
    /// The site of each row.
    pub fn list(&self) -> &[Site] {
        &self.sites
    }

    /// The cells along each axis of a sample's grid.
    pub fn extent(&self) -> [u32; 3] {
        self.extent
    }

    /// The rows of one sample.
    pub fn of_sample(&self, sample: usize) -> std::ops::Range<usize> {
        let before = |sample| self.sites.partition_point(|site| site.sample() < sample);
        before(sample)..before(sample + 1)
    }

    /// The links of a 3×3×3 convolution whose outputs are these sites too.
    pub fn submanifold(&self) -> Links {
        let sites = &self.sites[..];
        let block = |taps: &mut Vec<Vec<[u32; 2]>>, own: &[Site]| {
            for (line, taps) in (0i64..).zip(taps.chunks_mut(3)) {
                taps.iter_mut().for_each(Vec::clear);
                let step = ((line / 3 - 1) << 32) + ((line % 3 - 1) << 16) - 1;
                let mut next = sites.partition_point(|site| site.0 < own[0].0 + step);
                for (output, site) in (0..).zip(own) {
                    let first = site.0 + step;
                    next += sites[next..].iter().take_while(|site| site.0 < first).count();
                    let near = sites[next..].iter().take_while(|site| site.0 < first + 3);
                    (next as u32..)
                        .zip(near)
                        .for_each(|(input, site)| taps[(site.0 - first) as usize].push([input, output]));
                }
            }
            Block::from_taps(taps)
        };
        let blocks = sites.par_chunks(BLOCK).with_min_len(16).map_init(|| vec![Vec::new(); 27], block).collect();
        Links::new(Table::new([sites.len(); 2], 27, blocks), true)
    }

    /// The sites that a strided convolution gives, and its links. An input that feeds no output is lost.
    pub fn strided(&self, window: Window) -> (Self, Links) {
        let [first, second, third] = [0, 1, 2].map(|axis| window.reach(axis, self.extent));
        let mut fed: Vec<(Site, u32, u32)> = Vec::with_capacity(self.sites.len());
        for (input, site) in (0..).zip(self.sites.iter()) {
            let cell = site.cell().map(|place| place as usize);
            for [a, x] in &first[cell[0]] {
                for [b, y] in &second[cell[1]] {
                    for [c, z] in &third[cell[2]] {
                        let tap = (a * window.size[1] + b) * window.size[2] + c;
                        fed.push((Site::new(site.sample(), [*x, *y, *z]), tap, input));
                    }
                }
            }
        }
        fed.par_sort_unstable_by_key(|(site, ..)| *site);
        let outputs = || fed.chunk_by(|a, b| a.0 == b.0);
        let sites: Arc<[Site]> = outputs().map(|feeds| feeds[0].0).collect();
        let triples =
            || (0..).zip(outputs()).flat_map(|(output, feeds)| feeds.iter().map(move |feed| [feed.1, feed.2, output]));
        let table = Table::sorted([self.sites.len(), sites.len()], window.taps(), triples);
        (Self { sites, extent: window.extent(self.extent) }, Links::new(table, false))
    }
}

/// Points grouped by their sites.
#[derive(Clone, Debug)]
pub struct Voxels {
    /// The sites that hold a point.
    pub sites: Sites,
    /// The points, voxel by voxel and ascending within each.
    points: Vec<u32>,
    segments: Segments,
}

impl Voxels {
    /// From the site of each point, on a grid of at least this `extent`. It grows to hold them all.
    pub fn group(points: impl IntoIterator<Item = Site>, extent: [u32; 3]) -> Self {
        let mut sorted: Vec<(Site, u32)> = points.into_iter().zip(0..).collect();
        sorted.par_sort_unstable();
        let voxels = || sorted.chunk_by(|a, b| a.0 == b.0);
        let sites: Arc<[Site]> = voxels().map(|members| members[0].0).collect();
        let grown = |extent: [u32; 3], site: &Site| [0, 1, 2].map(|axis| extent[axis].max(site.cell()[axis] + 1));
        Self {
            sites: Sites { extent: sites.iter().fold(extent, grown), sites },
            points: sorted.iter().map(|(_, point)| *point).collect(),
            segments: Segments::of_lengths(voxels().map(<[_]>::len)),
        }
    }

    /// The points of each voxel, ascending.
    pub fn members(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.segments.iter().map(|rows| &self.points[rows])
    }

    /// The points of one voxel.
    pub fn members_of(&self, voxel: usize) -> &[u32] {
        &self.points[self.segments.get(voxel)]
    }

    /// The voxel of each point.
    pub fn of_points(&self) -> Vec<u32> {
        let mut voxels = vec![0; self.points.len()];
        for (voxel, members) in (0..).zip(self.members()) {
            members.iter().for_each(|point| voxels[*point as usize] = voxel);
        }
        voxels
    }

    /// From rows of points to the mean of each voxel.
    pub fn means(&self) -> Blend {
        Blend::means(self.points.len(), self.members().map(|members| members.iter().copied()))
    }

    /// From rows of voxels to a copy for each point.
    pub fn copies(&self) -> Blend {
        Blend::gather(self.sites.list().len(), self.of_points())
    }
}
