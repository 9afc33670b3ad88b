//! The processes that share a job, and the two things that they do together: gather notes, and sum tensors.
//!
//! Every gather carries either a value or an error. So a rank that fails, wherever that is, ends with one gather of its
//! error, which meets whichever gather the others come to next, and all then fail alike.

mod launch;
#[cfg(feature = "mpi")]
mod mpi;
mod shares;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use burn::tensor::{Device, Tensor};
use serde::Serialize;
use serde::de::DeserializeOwned;
use surefoot_ops::Readback;
use surefoot_ops::devices::{self, Nccl};

pub use launch::launch;
pub(crate) use shares::share;

use crate::{TrainError, Watch};

/// The variables in which Open MPI, MPICH, Slurm and [`launch`] give a process its rank and their number.
const LAUNCHERS: [[&str; 2]; 4] = [
    [launch::RANK, launch::RANKS],
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
    ["PMI_RANK", "PMI_SIZE"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
];

#[derive(Default)]
struct Group {
    index: usize,
    /// Besides this one.
    others: usize,
    #[cfg(feature = "mpi")]
    mpi: Option<mpi::Mpi>,
    /// From [`launch`], whose ranks have NCCL alone.
    invitation: Option<Vec<u8>>,
    nccl: OnceLock<(Nccl, Device)>,
    /// This rank's place among those of its host, and their number.
    local: OnceLock<[usize; 2]>,
    /// Whether the ranks have failed together, or may be out of step, so that nothing more can be done together.
    is_over: AtomicBool,
}

/// This process's place among those that share a job. By default it is alone. Clones are cheap.
#[derive(Clone, Default)]
pub struct Ranks(Arc<Group>);

fn launched() -> Option<[usize; 2]> {
    let number = |name| std::env::var(name).ok()?.parse().ok();
    LAUNCHERS.into_iter().find_map(|[index, count]| Some([number(index)?, number(count)?]))
}

impl Ranks {
    /// Joins the processes that `mpirun`, `srun` or [`launch`] started with this one, if any. Call it once, and early.
    ///
    /// Ranks that may all run on the same cores divide them. End with [`leave`](Self::leave).
    pub fn join() -> Result<Self, TrainError> {
        let Some([index, count]) = launched() else { return Ok(Self::default()) };
        let group =
            Group { index, others: count.saturating_sub(1), invitation: launch::invitation(), ..Group::default() };
        if group.invitation.is_some() {
            devices::share_cores(count);
            return Ok(Self(Arc::new(Group { local: [index, count].into(), ..group })));
        }
        if count > 1 { Self::through_mpi(group) } else { Ok(Self::default()) }
    }

    #[cfg(not(feature = "mpi"))]
    fn through_mpi(group: Group) -> Result<Self, TrainError> {
        Err(TrainError::Refused(format!(
            "this is one of {} processes of a launcher, and this build cannot join them, so each would do the whole job. Build with `--features mpi`, or start one process",
            group.others + 1
        )))
    }

    #[cfg(feature = "mpi")]
    fn through_mpi(group: Group) -> Result<Self, TrainError> {
        let mpi = mpi::Mpi::join([group.index, group.others + 1]).map_err(TrainError::Refused)?;
        let ranks = Self(Arc::new(Group { mpi: Some(mpi), ..group }));
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let own = (
            sysinfo::System::host_name(),
            status.lines().find(|line| line.starts_with("Cpus_allowed")).map(str::to_owned),
        );
        let all = ranks.gather(own.clone(), &Watch::default())?;
        let on_this_host =
            |ranks: &[(Option<String>, Option<String>)]| ranks.iter().filter(|(host, _)| *host == own.0).count();
        ranks.0.local.get_or_init(|| [on_this_host(&all[..ranks.index()]), on_this_host(&all)]);
        devices::share_cores(all.iter().filter(|other| **other == own).count());
        Ok(ranks)
    }

    /// Waits for the other ranks to end too, unless they are gone. A launcher would take an earlier exit for a death.
    pub fn leave(&self) {
        #[cfg(feature = "mpi")]
        self.0.mpi.iter().for_each(mpi::Mpi::leave);
    }

    /// From 0.
    pub fn index(&self) -> usize {
        self.0.index
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.others + 1
    }

    /// Whether this is rank 0, which alone writes.
    pub fn leads(&self) -> bool {
        self.0.index == 0
    }

    /// Whether a launcher started it, even if as the only rank.
    pub fn is_joined(&self) -> bool {
        self.0.others > 0 || self.0.invitation.is_some()
    }

    pub(crate) fn on_this_host(&self) -> usize {
        self.0.local.get().map_or(1, |[_, count]| *count)
    }

    /// Opens this rank's device among those that `name` stands for, and has NCCL serve it if each rank has its own card.
    ///
    /// A rank that is silent for the `deadline` counts as dead.
    #[cfg_attr(not(feature = "mpi"), expect(unused_variables))]
    pub fn open_device(&self, name: &str, deadline: Duration, watch: &Watch) -> Result<Device, TrainError> {
        let Some([local, _]) = self.0.local.get() else { return devices::open(name).map_err(TrainError::Refused) };
        #[cfg(feature = "mpi")]
        self.0.mpi.iter().for_each(|mpi| mpi.set_deadline(deadline));

        let device = devices::open(&devices::nth(name, *local)).map_err(TrainError::Refused)?;
        watch.begin("joining the other ranks", 0);
        let invitation = match &self.0.invitation {
            _ if self.0.nccl.get().is_some() => None,
            Some(invitation) => Some(invitation.clone()),
            None => self.invite(&device, watch)?,
        };
        if let Some(invitation) = invitation {
            let nccl = Nccl::join(&invitation, [self.index(), self.count()], &device).map_err(TrainError::Refused)?;
            self.0.nccl.get_or_init(|| (nccl, device.clone()));
        }
        tracing::info!(
            "{} ranks, which sum through {}",
            self.count(),
            if self.0.nccl.get().is_some() { "NCCL" } else { "MPI" }
        );
        Ok(device)
    }

    /// What the ranks join NCCL by, unless one has no card of its own.
    fn invite(&self, device: &Device, watch: &Watch) -> Result<Option<Vec<u8>>, TrainError> {
        let cards = self.gather(Nccl::card(device), watch)?;
        if cards.iter().enumerate().any(|(index, card)| card.is_none() || cards[..index].contains(card)) {
            return Ok(None);
        }
        self.hear_leader(self.leads().then(Nccl::invitation).transpose().map_err(TrainError::Refused)?, watch)
    }

    #[cfg_attr(not(feature = "mpi"), expect(unused_variables))]
    fn exchange(&self, bytes: Vec<u8>, watch: &Watch) -> Result<Vec<Vec<u8>>, TrainError> {
        #[cfg(feature = "mpi")]
        if let Some(mpi) = &self.0.mpi {
            return mpi.gather(bytes, watch);
        }
        let (nccl, device) =
            self.0.nccl.get().ok_or_else(|| TrainError::Failed("the ranks have no device yet".into()))?;
        let sum = |values: Vec<f32>| Readback::start(nccl.sum(Tensor::from_floats(&values[..], device))).finish();
        Ok(shares::gather_by_sums(&bytes, [self.index(), self.count()], sum)?)
    }

    /// Every rank's `own` outcome in their order, or else the first failure among them.
    pub(crate) fn agree<T: Serialize + DeserializeOwned>(
        &self,
        own: Result<T, TrainError>,
        watch: &Watch,
    ) -> Result<Vec<T>, TrainError> {
        if !self.is_joined() {
            return own.map(|value| vec![value]);
        }
        if self.0.is_over.swap(true, Ordering::Relaxed) {
            return own.and(Err(TrainError::Failed("the ranks have already parted".into())));
        }
        let garbled = |cause: postcard::Error| {
            TrainError::Failed(format!("the ranks do not understand each other ({cause}); run one build on all"))
        };
        let heard = match self.exchange(postcard::to_stdvec(&own).map_err(garbled)?, watch) {
            Ok(heard) => heard,
            Err(error) => return own.and(Err(error)),
        };
        let all = heard
            .iter()
            .map(|bytes| postcard::from_bytes(bytes))
            .collect::<Result<Vec<Result<T, TrainError>>, _>>()
            .map_err(garbled)?;
        let failures = all.iter().enumerate().filter_map(|(index, outcome)| Some((index, outcome.as_ref().err()?)));
        if let Some((index, error)) = failures.min_by_key(|(_, error)| **error == TrainError::Stopped) {
            let is_common = all.iter().all(|outcome| outcome.as_ref().err() == Some(error));
            return Err(if is_common { error.clone() } else { error.clone().after(&format!("on rank {index}")) });
        }
        self.0.is_over.store(false, Ordering::Relaxed);
        all.into_iter().collect()
    }

    /// Every rank's `own` value, in their order. All must call it at the same point.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, own: T, watch: &Watch) -> Result<Vec<T>, TrainError> {
        self.agree(Ok(own), watch)
    }

    /// Refuses unless every rank gives the same `own` account of its `what`.
    pub fn check_same(&self, what: &str, own: &str, watch: &Watch) -> Result<(), TrainError> {
        let all = self.gather(own.to_owned(), watch)?;
        all.iter().position(|other| *other != all[0]).map_or(Ok(()), |rank| {
Err(TrainError::Refused(format!("rank {rank} has other {what} than rank 0. Give every rank the same command, and every machine a whole copy of its files")))
})
    }

    /// The value that rank 0 has.
    pub fn hear_leader<T: Serialize + DeserializeOwned>(
        &self,
        own: Option<T>,
        watch: &Watch,
    ) -> Result<Option<T>, TrainError> {
        Ok(self.gather(own.filter(|_| self.leads()), watch)?.swap_remove(0))
    }

    /// Ends a job: its `outcome` becomes a failure if any rank's is one, and the others learn of this one's.
    pub fn conclude<T>(&self, outcome: Result<T, TrainError>, watch: &Watch) -> Result<T, TrainError> {
        self.agree(outcome.as_ref().map(drop).map_err(Clone::clone), watch).and(outcome)
    }

    /// Runs `sums`, between which no gather may come. If it fails, the ranks may be out of step, and part.
    pub(crate) fn in_step<T>(&self, sums: impl FnOnce() -> Result<T, TrainError>) -> Result<T, TrainError> {
        self.0.is_over.store(true, Ordering::Relaxed);
        sums().inspect(|_| self.0.is_over.store(false, Ordering::Relaxed))
    }

    /// The sum of all ranks' `values`, with the same bits on each.
    #[cfg_attr(not(feature = "mpi"), expect(unused_variables))]
    pub(crate) fn sum(&self, values: Tensor<1>, watch: &Watch) -> Result<Tensor<1>, TrainError> {
        if let Some((nccl, _)) = self.0.nccl.get() {
            return Ok(nccl.sum(values));
        }
        #[cfg(feature = "mpi")]
        if let Some(mpi) = &self.0.mpi {
            let (device, shape) = (values.device(), values.dims());
            return Ok(Tensor::from_data(
                burn::tensor::TensorData::new(mpi.sum(Readback::start(values).finish()?, watch)?, shape),
                &device,
            ));
        }
        Ok(values)
    }

    /// This rank's share of `items` to evaluate: every so manyth, from its own index on.
    pub fn own<I: IntoIterator>(&self, items: I) -> impl Iterator<Item = I::Item> + use<I> {
        items.into_iter().skip(self.index()).step_by(self.count())
    }

    /// The results of all `total` items in their order, from those of this rank's [`own`](Self::own).
    ///
    /// Ranks wait for each other after each `round` of so many results, which bounds the memory.
    pub fn merged<'a, T: Serialize + DeserializeOwned + 'a>(
        &'a self,
        mut results: impl Iterator<Item = Result<T, TrainError>> + 'a,
        [total, round]: [usize; 2],
        watch: &'a Watch,
    ) -> impl Iterator<Item = Result<T, TrainError>> + 'a {
        let round = if self.is_joined() { round.max(1) } else { 1 };
        (0..total.div_ceil(self.count()).div_ceil(round)).flat_map(move |_| {
            match self.agree(results.by_ref().take(round).collect::<Result<Vec<T>, _>>(), watch) {
                Ok(all) => shares::interleaved(all).map(Ok).collect(),
                Err(error) => vec![Err(error)],
            }
        })
    }
}
