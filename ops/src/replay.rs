//! Work that is done again and again on arrays of a few shapes.

use burn::tensor::{Device, Tensor};

#[cfg(feature = "cuda")]
use crate::cuda::graphs::Graphs;
use crate::{Arrays, DeviceError, Readback};

/// On CUDA, records work as a graph for each shape of its arrays, and from then on replays that. Elsewhere it just runs it.
///
/// A replay runs none of the work's Rust. So the work must depend only on its `kind`, its arrays and tensors that stay
/// where they are; it may change only what [`Updates`](crate::Updates) and [`decide`](crate::decide) change; and it must
/// not keep a tensor, read one, make one from host data or draw random numbers.
#[derive(Default)]
pub struct Replays {
    #[cfg(feature = "cuda")]
    graphs: Option<Graphs>,
}

impl Replays {
    /// The flat f32 result of `work` on `arrays`, which it takes to `device`.
    #[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
    pub fn run(
        &mut self,
        kind: u64,
        arrays: Arrays,
        device: &Device,
        mut work: impl FnMut(Arrays) -> Result<Tensor<1>, DeviceError>,
    ) -> Result<Readback, DeviceError> {
        #[cfg(feature = "cuda")]
        let arrays = match self.graphs_on(device) {
            None => arrays,
            Some(graphs) => match arrays.into_host() {
                Ok(arrays) => return graphs.run(kind, arrays, &mut work),
                Err(arrays) => arrays,
            },
        };
        work(arrays).map(Readback::start)
    }

    /// The graphs, unless this is not the thread that began them.
    #[cfg(feature = "cuda")]
    fn graphs_on(&mut self, device: &Device) -> Option<&mut Graphs> {
        let card =
            crate::devices::cube_device(device).filter(|card| matches!(card, burn_cubecl::CubeDevice::Cuda(_)))?;
        let graphs = self.graphs.get_or_insert_with(|| Graphs::new(card));
        (graphs.stream == cubecl_environment::stream::StreamId::current()).then_some(graphs)
    }

    /// How many graphs there are.
    pub fn recorded(&self) -> usize {
        #[cfg(feature = "cuda")]
        if let Some(graphs) = &self.graphs {
            return graphs.recorded();
        }
        0
    }

    /// Drops the graphs and frees their memory. This must be done whenever a tensor that they use is replaced.
    pub fn forget(&mut self) {
        *self = Self::default();
    }

    /// [`forget`](Self::forget), if less than this `share` of the device's memory is free.
    #[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
    pub fn make_room(&mut self, share: f64) {
        #[cfg(feature = "cuda")]
        if self.graphs.as_ref().is_some_and(|graphs| graphs.free_share() < share) {
            self.forget();
        }
    }
}

impl std::fmt::Debug for Replays {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Replays").field("recorded", &self.recorded()).finish()
    }
}
