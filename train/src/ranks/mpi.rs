//! MPI, on a thread of its own that never blocks in it. That thread also keeps a pulse with every other rank, so that
//! one which is dead or frozen can be named however long the others' work takes.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::request::{Request, Scope, StaticScope, scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};

use crate::loader::lock;
use crate::{Runtime, TrainError, Watch};

const BEAT: Duration = Duration::from_millis(200);
/// A wait spins for this long, and then sleeps between looks, since it may be on a core that another rank needs.
const SPIN: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(50);

/// What a pulse says. From `LEFT` on, the rank has ended after so many more collectives than that.
static WORKING: u64 = 0;
static WAITING: u64 = 1;
const LEFT: u64 = 2;

type Job = Box<dyn FnOnce(&mut Pulse) + Send>;

#[derive(Default)]
struct Shared {
    deadline_ms: AtomicU64,
    /// Whether another rank is at work. It has a watchdog of its own then.
    is_awaiting_work: AtomicBool,
    is_leaving: AtomicBool,
    has_left: AtomicBool,
    failure: OnceLock<String>,
}

pub struct Mpi {
    jobs: Mutex<Sender<Job>>,
    shared: Arc<Shared>,
}

struct Peer {
    rank: i32,
    said: u64,
    /// It is added up beat by beat, so that a job that was suspended whole is not taken for dead.
    silence: Duration,
    sending: Option<Request<'static, u64, StaticScope>>,
}

struct Pulse {
    world: SimpleCommunicator,
    peers: Vec<Peer>,
    shared: Arc<Shared>,
    last_beat: Instant,
    /// The collectives that are done.
    done: u64,
}

impl Pulse {
    fn is_silent(&self, peer: &Peer) -> bool {
        peer.said < LEFT && peer.silence > Duration::from_millis(self.shared.deadline_ms.load(Relaxed))
    }

    fn tell(&mut self, state: &'static u64) {
        for peer in &mut self.peers {
            let unsent = peer.sending.take().and_then(|request| request.test().err());
            let is_due = peer.said < LEFT && unsent.is_none() || *state >= LEFT;
            peer.sending = unsent;
            if is_due {
                std::mem::forget(
                    peer.sending.replace(self.world.process_at_rank(peer.rank).immediate_send(StaticScope, state)),
                );
            }
        }
    }

    /// Tells the others this rank's `state`, if any, and listens to them, if a beat is due.
    fn beat(&mut self, state: Option<&'static u64>) {
        let passed = self.last_beat.elapsed();
        if passed < BEAT {
            return;
        }
        self.last_beat = Instant::now();
        state.into_iter().for_each(|state| self.tell(state));
        self.peers.iter_mut().for_each(|peer| peer.silence += passed.min(5 * BEAT));
        self.listen();
        self.shared.is_awaiting_work.store(self.peers.iter().any(|peer| peer.said == WORKING), Relaxed);
    }

    fn listen(&mut self) {
        // A look that finds nothing only has MPI fetch what has come, so it takes two to know that nothing has.
        let look = || self.world.any_process().immediate_matched_probe();
        while let Some((message, status)) = look().or_else(look) {
            let said = message.matched_receive().0;
            let peer = self.peers.iter_mut().find(|peer| peer.rank == status.source_rank());
            peer.into_iter().for_each(|peer| (peer.said, peer.silence) = (said, Duration::ZERO));
        }
    }

    /// Why the collective that is under way cannot end, if so.
    fn obstacle(&self) -> Option<String> {
        self.peers.iter().find_map(|peer @ Peer { rank, silence, .. }| match peer.said.checked_sub(LEFT) {
            Some(done) => (done <= self.done).then(|| format!("rank {rank} has ended; its own message says why")),
            None => self.is_silent(peer).then(|| {
                format!("rank {rank} has not answered for {} s. The same command resumes; `runtime.rank_deadline` sets the wait", silence.as_secs())
            }),
        })
    }

    /// Waits for `request`. One that cannot end may not be dropped either, so then this thread stays here for good.
    fn finish<'a, D: ?Sized, S: Scope<'a>>(&mut self, mut request: Request<'a, D, S>) {
        let start = Instant::now();
        while let Err(pending) = request.test() {
            request = pending;
            self.beat(Some(&WAITING));
            if self.shared.is_leaving.load(Relaxed) {
                self.stay();
            }
            if let Some(obstacle) = self.obstacle() {
                self.shared.failure.get_or_init(|| obstacle);
                self.stay();
            }
            if start.elapsed() < SPIN { std::thread::yield_now() } else { std::thread::sleep(NAP) }
        }
        self.done += 1;
    }

    fn stay(&mut self) -> ! {
        while !self.shared.is_leaving.load(Relaxed) {
            std::thread::sleep(BEAT);
            self.beat(Some(&WORKING));
        }
        self.part();
        self.shared.has_left.store(true, Relaxed);
        loop {
            std::thread::park();
        }
    }

    /// Says that this rank has ended, and waits until each other one has or is silent. Returns whether all ended in step.
    fn part(&mut self) -> bool {
        self.tell(Box::leak(Box::new(LEFT + self.done)));
        while self.peers.iter().any(|peer| peer.said < LEFT && !self.is_silent(peer)) {
            std::thread::sleep(SPIN);
            self.beat(None);
            self.listen();
        }
        self.peers.iter_mut().for_each(|peer| std::mem::forget(peer.sending.take().map(Request::test)));
        self.peers.iter().all(|peer| peer.said == LEFT + self.done)
    }
}

fn serve(expected: [usize; 2], jobs: &Receiver<Job>, shared: &Arc<Shared>, joined: &Sender<Result<(), String>>) {
    let Some((universe, _)) = mpi::initialize_with_threading(mpi::Threading::Funneled) else {
        return drop(joined.send(Err("MPI has been started before in this process".into())));
    };
    let world = universe.world();
    if [world.rank(), world.size()].map(|number| number as usize) != expected {
        let remedy = "Start it with the mpirun of the MPI that it was built with, or with `srun --mpi=pmix`";
        return drop(joined.send(Err(format!(
            "the launcher started {} processes, but MPI sees {}. {remedy}",
            expected[1],
            world.size()
        ))));
    }
    let peer = |rank| Peer { rank, said: WORKING, silence: Duration::ZERO, sending: None };
    let peers = (0..world.size()).filter(|rank| *rank != world.rank()).map(peer).collect();
    let mut pulse = Pulse { world, peers, shared: shared.clone(), last_beat: Instant::now(), done: 0 };
    let _ = joined.send(Ok(()));
    while !shared.is_leaving.load(Relaxed) {
        match jobs.recv_timeout(BEAT) {
            Ok(job) => job(&mut pulse),
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {}
        }
        pulse.beat(Some(&WORKING));
    }
    // Ending MPI waits for every rank.
    if pulse.part() {
        drop(universe)
    } else {
        std::mem::forget(universe)
    }
    shared.has_left.store(true, Relaxed);
}

impl Mpi {
    /// As the rank, and among the number of them, that the launcher has given.
    pub fn join(expected: [usize; 2]) -> Result<Self, String> {
        let ((jobs, queue), (joined, answer), shared) = (mpsc::channel(), mpsc::channel(), Arc::<Shared>::default());
        let (mpi, thread) =
            (Self { jobs: Mutex::new(jobs), shared: shared.clone() }, std::thread::Builder::new().name("mpi".into()));
        mpi.set_deadline(Duration::from_secs_f64(Runtime::default().rank_deadline));
        thread.spawn(move || serve(expected, &queue, &shared, &joined)).map_err(|cause| cause.to_string())?;
        answer.recv().map_err(|_| "MPI cannot be started")?.map(|()| mpi)
    }

    pub fn set_deadline(&self, deadline: Duration) {
        self.shared.deadline_ms.store(deadline.as_millis() as u64, Relaxed);
    }

    pub fn leave(&self) {
        self.shared.is_leaving.store(true, Relaxed);
        while !self.shared.has_left.load(Relaxed) && lock(&self.jobs).send(Box::new(|_| ())).is_ok() {
            std::thread::sleep(5 * SPIN);
        }
    }

    fn run<T: Send + 'static>(
        &self,
        watch: &Watch,
        job: impl FnOnce(&mut Pulse) -> T + Send + 'static,
    ) -> Result<T, TrainError> {
        let (sender, answer) = mpsc::channel();
        let _ = lock(&self.jobs).send(Box::new(move |pulse| drop(sender.send(job(pulse)))));
        loop {
            match (answer.recv_timeout(BEAT), self.shared.failure.get()) {
                (Ok(result), _) => return Ok(result),
                (_, Some(failure)) => return Err(TrainError::Failed(failure.clone())),
                (Err(RecvTimeoutError::Disconnected), _) => return Err(TrainError::Failed("MPI has ended".into())),
                _ if self.shared.is_awaiting_work.load(Relaxed) => watch.excuse(),
                _ => {}
            }
        }
    }

    pub fn sum(&self, values: Vec<f32>, watch: &Watch) -> Result<Vec<f32>, TrainError> {
        self.run(watch, move |pulse| {
            let mut sum = vec![0.0; values.len()];
            scope(|scope| {
                pulse.finish(pulse.world.immediate_all_reduce_into(
                    scope,
                    &values[..],
                    &mut sum[..],
                    SystemOperation::sum(),
                ))
            });
            sum
        })
    }

    pub fn gather(&self, own: Vec<u8>, watch: &Watch) -> Result<Vec<Vec<u8>>, TrainError> {
        let all = self.run(watch, move |pulse| {
            let (length, mut lengths) = (own.len() as u64, vec![0u64; pulse.peers.len() + 1]);
            scope(|scope| pulse.finish(pulse.world.immediate_all_gather_into(scope, &length, &mut lengths[..])));
            let mut all = vec![0u8; i32::try_from(lengths.iter().sum::<u64>()).ok()? as usize];
            let lengths: Vec<i32> = lengths.into_iter().map(|length| length as i32).collect();
            let starts: Vec<i32> =
                lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length))).collect();
            let mut places = PartitionMut::new(&mut all[..], &lengths[..], &starts[..]);
            scope(|scope| pulse.finish(pulse.world.immediate_all_gather_varcount_into(scope, &own[..], &mut places)));
            Some(
                starts
                    .iter()
                    .zip(&lengths)
                    .map(|(start, length)| all[*start as usize..][..*length as usize].to_vec())
                    .collect(),
            )
        });
        all?.ok_or_else(|| TrainError::Failed("the ranks' results are over 2 GB at once; use fewer ranks".into()))
    }
}
