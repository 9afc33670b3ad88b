//! Buffers that the graphs of one job share.
//!
//! CubeCL sets aside all memory that a graph has touched, so ten input sizes would hold ten sets of activations. Only
//! one graph runs at a time, so our ops take their results from this arena instead while work is being recorded.

use std::cell::RefCell;

use cubecl::client::Client;
use cubecl::server::{BufferBinding, Handle};

use crate::cube::CubeTensor;

/// A free buffer is not given to a tensor that is this many times smaller, or the large ones would run out.
const MAX_WASTE: u64 = 8;

#[derive(Default)]
pub struct Arena {
    buffers: Vec<Handle>,
}

/// What a run of the work did with the arena.
#[derive(Default)]
pub struct Trace {
    /// The buffers that it took, in order.
    pub taken: Vec<usize>,
    /// Whether some state could not be changed in place, so that earlier graphs point at a copy that is out of date.
    pub moved_state: bool,
    /// The state that a recording changes.
    pub state: Vec<BufferBinding>,
}

struct Scope {
    arena: Arena,
    /// A recording cannot allocate, so it takes the buffers that the run before it took.
    script: Option<Vec<usize>>,
    trace: Trace,
    /// Every buffer that is handed out, while somebody asks for them.
    held: Option<Vec<Handle>>,
}

thread_local! {
    static SCOPE: RefCell<Option<Scope>> = const { RefCell::new(None) };
}

impl Arena {
    /// Runs `work` with this thread's allocations in the arena. With a `script`, the work is being recorded.
    pub fn lend<T>(&mut self, script: Option<Vec<usize>>, work: impl FnOnce() -> T) -> (T, Trace) {
        SCOPE.set(Some(Scope { arena: std::mem::take(self), script, trace: Trace::default(), held: None }));
        let result = work();
        let Scope { arena, trace, .. } = SCOPE.take().expect("scopes do not nest");
        *self = arena;
        (result, trace)
    }

    pub fn bindings(&self) -> impl Iterator<Item = BufferBinding> {
        self.buffers.iter().map(|buffer| buffer.clone().binding())
    }
}

impl Scope {
    fn choose(&mut self, client: &Client, bytes: u64) -> Option<usize> {
        let buffers = &mut self.arena.buffers;
        let fits = |index: &usize| buffers[*index].size() >= bytes && buffers[*index].can_mut();
        if let Some(script) = &self.script {
            return script.get(self.trace.taken.len()).copied().filter(fits);
        }
        let best = (0..buffers.len()).filter(fits).min_by_key(|index| buffers[*index].size());
        best.filter(|index| buffers[*index].size() <= MAX_WASTE * bytes).or_else(|| {
            let new = client.empty(bytes as usize);
            // The wait also settles the count of its holders, by which a buffer is known to be free.
            client.check([&new]).ok()?;
            buffers.push(whole(new));
            Some(buffers.len() - 1)
        })
    }
}

/// All of the buffer. Even a new handle leaves out the padding at its end, and offsets add up.
fn whole(mut handle: Handle) -> Handle {
    (handle.offset_start, handle.offset_end) = (None, None);
    handle
}

pub fn allocate(client: &Client, bytes: usize) -> Handle {
    let lent = SCOPE.with_borrow_mut(|scope| {
        let scope = scope.as_mut().filter(|_| bytes > 0)?;
        let index = scope.choose(client, bytes as u64)?;
        scope.trace.taken.push(index);
        let buffer = scope.arena.buffers[index].clone();
        let spare = buffer.size() - bytes as u64;
        Some(buffer.offset_end(spare))
    });
    let handle = lent.unwrap_or_else(|| client.empty(bytes));
    SCOPE.with_borrow_mut(|scope| {
        scope.iter_mut().flat_map(|scope| &mut scope.held).for_each(|held| held.push(handle.clone()))
    });
    handle
}

/// The result of `work`, and the buffers that it took.
pub fn holding<T>(work: impl FnOnce() -> T) -> (T, Vec<Handle>) {
    let swap = |held| SCOPE.with_borrow_mut(|scope| std::mem::replace(&mut scope.as_mut()?.held, held));
    swap(Some(Vec::new()));
    (work(), swap(None).unwrap_or_default())
}

/// Whether nobody but the arena holds the buffer of `tensor` as well.
pub fn is_sole(tensor: &CubeTensor) -> bool {
    SCOPE.with_borrow_mut(|scope| {
        let Some(Scope { arena, .. }) = scope else { return tensor.can_mut() };
        let own = tensor.handle.memory.descriptor();
        let Some(index) = arena.buffers.iter().position(|buffer| buffer.memory.descriptor() == own) else {
            return false;
        };
        arena.buffers.remove(index);
        let is_sole = tensor.can_mut();
        arena.buffers.insert(index, whole(tensor.handle.clone()));
        is_sole
    })
}

/// Notes that `state` is about to change. True in a recording, where that must be in place: a copy would never be made.
pub fn changes_in_place(state: &CubeTensor) -> bool {
    SCOPE.with_borrow_mut(|scope| match scope {
        Some(Scope { script: Some(_), trace, .. }) => {
            trace.state.push(state.handle.clone().binding());
            true
        }
        Some(Scope { trace, .. }) => {
            let is_sole = state.can_mut();
            trace.moved_state |= !is_sole;
            is_sole
        }
        None => false,
    })
}
