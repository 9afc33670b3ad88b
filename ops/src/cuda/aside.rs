//! Work that a graph runs beside its main line.
//!
//! Nothing waits for a weight's gradient until the commit. On a branch of their own these products fill the gaps between
//! the main line's kernels, and use the tensor cores while its norms use the memory.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ptr::{null, null_mut};

use cubecl::client::Client;
use cubecl::server::BufferBinding;
use cudarc::driver::sys::{self, CUgraphEdgeData, CUgraphNode, CUstream};

use super::{arena, queue};
use crate::cube::CubeTensor;

/// Pieces of work that the main line may be ahead by. Each holds its buffers back from reuse.
const LAG: usize = 3;

/// The nodes that a recording's next one will wait for.
#[derive(Clone, Default)]
struct Tips(Vec<(usize, CUgraphEdgeData)>);

impl Tips {
    fn of(stream: CUstream) -> Option<Self> {
        let (mut status, mut nodes, mut edges, mut count) =
            (sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE, null(), null(), 0);
        // SAFETY: the driver's arrays have `count` entries, and hold until the next call on the stream.
        unsafe {
            sys::cuStreamGetCaptureInfo_v3(
                stream,
                &mut status,
                null_mut(),
                null_mut(),
                &mut nodes,
                &mut edges,
                &mut count,
            )
            .result()
            .ok()?;
            let edge = |index| if edges.is_null() { std::mem::zeroed() } else { *edges.add(index) };
            Some(Self((0..count).map(|index| (*nodes.add(index) as usize, edge(index))).collect()))
        }
    }

    /// Makes them the only tips, or adds them to the others.
    fn apply(&self, stream: CUstream, replaces: bool) -> Option<()> {
        let (mut nodes, edges): (Vec<_>, Vec<_>) =
            self.0.iter().map(|(node, edge)| (*node as CUgraphNode, *edge)).unzip();
        // SAFETY: the nodes are those of the graph that is being recorded.
        unsafe {
            sys::cuStreamUpdateCaptureDependencies_v2(
                stream,
                nodes.as_mut_ptr(),
                edges.as_ptr(),
                nodes.len(),
                replaces.into(),
            )
        }
        .result()
        .ok()
    }
}

struct Piece {
    end: Tips,
    /// Its buffers, which the main line must not reuse before it has waited for the piece.
    _held: Vec<cubecl::server::Handle>,
    result: BufferBinding,
}

struct Branch {
    client: Client,
    is_recorded: bool,
    is_busy: bool,
    is_broken: bool,
    pieces: VecDeque<Piece>,
}

thread_local! {
    static BRANCH: RefCell<Option<Branch>> = const { RefCell::new(None) };
}

impl Branch {
    /// Changes the recording, if this is one, and notes a failure to.
    fn steer(&mut self, change: impl FnOnce(CUstream) -> Option<Tips> + Send + 'static) -> Tips {
        // A first run waits here too. When a buffer is seen to be free depends on these waits, and a recording has
        // only the buffers that the first run needed.
        let is_recorded = self.is_recorded;
        let tips =
            queue::ask(&self.client, move |stream| if is_recorded { change(stream) } else { Some(Tips::default()) });
        self.is_broken |= tips.is_none();
        tips.unwrap_or_default()
    }

    /// Has the main line wait for all pieces but this many.
    fn wait(&mut self, left: usize) {
        while self.pieces.len() > left
            && let Some(Piece { end, result, .. }) = self.pieces.pop_front()
        {
            self.steer(move |stream| end.apply(stream, false).map(|()| end));
            if self.is_recorded {
                queue::absolve(&self.client, vec![result]);
            }
        }
    }
}

/// Runs `work` with a branch open, and says whether that held. A first run takes the same buffers as its recording.
pub fn with_branch<T>(client: &Client, is_recorded: bool, work: impl FnOnce() -> T) -> (T, bool) {
    BRANCH.set(Some(Branch {
        client: client.clone(),
        is_recorded,
        is_busy: false,
        is_broken: false,
        pieces: VecDeque::new(),
    }));
    let result = work();
    join();
    (result, BRANCH.take().is_some_and(|branch| !branch.is_broken))
}

/// Runs `work` on the branch if one is open. It reads `factors`, and nothing may read its result before a [`join`].
pub fn run(factors: [&CubeTensor; 2], work: impl FnOnce() -> CubeTensor) -> CubeTensor {
    let fork = |branch: &mut Branch| {
        branch.wait(LAG - 1);
        branch.is_busy = true;
        // The pieces share their working memory, so each waits for the last.
        let last = branch.pieces.back().map(|piece| piece.end.clone());
        branch.steer(move |stream| {
            Tips::of(stream).filter(|_| last.is_none_or(|last| last.apply(stream, false).is_some()))
        })
    };
    let Some(main) = BRANCH.with_borrow_mut(|branch| branch.as_mut().map(fork)) else { return work() };
    let (result, mut held) = arena::holding(work);
    held.extend(factors.map(|factor| factor.handle.clone()));
    BRANCH.with_borrow_mut(|branch| {
        let Some(branch) = branch else { return };
        let (end, binding) = (
            branch.steer(move |stream| Tips::of(stream).filter(|_| main.apply(stream, true).is_some())),
            result.handle.clone().binding(),
        );
        // A read that comes too early then spoils the recording, where it would have raced in every replay.
        if branch.is_recorded {
            queue::forbid(&branch.client, binding.clone());
        }
        branch.pieces.push_back(Piece { end, _held: held, result: binding });
        branch.is_busy = false;
    });
    result
}

/// Has the main line wait for the whole branch.
pub fn join() {
    BRANCH.with_borrow_mut(|branch| branch.iter_mut().for_each(|branch| branch.wait(0)));
}

/// Whether the work that is being queued is the branch's.
pub fn is_busy() -> bool {
    BRANCH.with_borrow(|branch| branch.as_ref().is_some_and(|branch| branch.is_busy))
}
