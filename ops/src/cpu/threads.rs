//! Spreads a kernel's pieces over rayon's threads.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use super::simd::Vector;

/// How many threads share a kernel.
pub fn count() -> usize {
    rayon::current_num_threads()
}

/// `0..length` in pieces of `step`; the last may be shorter.
pub fn pieces(length: usize, step: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + Send {
    (0..length).step_by(step.max(1)).map(move |start| start..length.min(start + step.max(1)))
}

/// The step that cuts `length` into pieces of nearly one size, at most `limit`, in multiples of `unit`.
pub fn even_step(length: usize, limit: usize, unit: usize) -> usize {
    length.div_ceil(length.div_ceil(limit).max(1)).next_multiple_of(unit).max(unit)
}

/// Runs `work` on every item, on all threads, each with a `scratch` of its own.
///
/// Items go to whichever thread is free, as the loader takes cores at will. A result must not depend on which.
pub fn each_with<T, S>(
    items: impl ExactSizeIterator<Item = T> + Send,
    scratch: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) + Sync,
) {
    let threads = count().min(items.len());
    let items = Mutex::new(items);
    let next = || items.lock().unwrap_or_else(PoisonError::into_inner).next();
    on_threads(threads, &|| {
        let mut own = None;
        while let Some(item) = next() {
            work(own.get_or_insert_with(&scratch), item);
        }
    });
}

/// [`each_with`] for plain loops, which the compiler vectorises for `V` if `work` is `#[inline(always)]`.
pub fn each<V: Vector, T>(items: impl ExactSizeIterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    // SAFETY: a `V` is only ever named by `with_vectors!`, for a CPU that has it.
    each_with(
        items,
        || (),
        |(), item| unsafe {
            V::enable(
                #[inline(always)]
                || work(item),
            )
        },
    );
}

/// Runs `worker` here, and on up to `threads − 1` others that get to it in time.
///
/// A rayon scope would also wait for those that have not started. On a busy machine that is a time slice for each of
/// a step's thousand kernels.
fn on_threads(threads: usize, worker: &(dyn Fn() + Sync)) {
    if threads <= 1 {
        return worker();
    }
    // SAFETY: helpers use it only under the read lock, and `Withdraw` takes it back before this function ends.
    let lent = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), Worker>(worker) };
    let offer = Arc::new(Offer { worker: RwLock::new(Some(lent)), panic: Mutex::new(None) });
    let withdraw = Withdraw(&offer);
    for _ in 1..threads {
        let offer = offer.clone();
        rayon::spawn(move || {
            if let Ok(guard) = offer.worker.try_read()
                && let Some(Err(panic)) = guard.map(|worker| catch_unwind(AssertUnwindSafe(worker)))
            {
                *offer.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
            }
        });
    }
    worker();
    drop(withdraw);
    let panic = offer.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some(panic) = panic {
        resume_unwind(panic);
    }
}

type Worker = &'static (dyn Fn() + Sync);

struct Offer {
    worker: RwLock<Option<Worker>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Waits, when dropped, for the helpers that are at work, and keeps out the rest.
struct Withdraw<'a>(&'a Offer);

impl Drop for Withdraw<'_> {
    fn drop(&mut self) {
        /// About as long as waking from sleep would take.
        const SPIN: Duration = Duration::from_micros(100);
        let (lock, start) = (&self.0.worker, Instant::now());
        let soon = std::iter::repeat_with(|| lock.try_write().ok())
            .take_while(|guard| guard.is_some() || start.elapsed() < SPIN)
            .flatten()
            .next();
        *soon.unwrap_or_else(|| lock.write().unwrap_or_else(PoisonError::into_inner)) = None;
    }
}

/// Memory that threads write at once, each in places of its own.
#[derive(Clone, Copy)]
pub struct Disjoint(*mut f32);

// SAFETY: writing needs `unsafe`, whose user keeps the threads apart.
unsafe impl Send for Disjoint {}
unsafe impl Sync for Disjoint {}

impl Disjoint {
    pub fn new(values: &mut [f32]) -> Self {
        Self(values.as_mut_ptr())
    }

    #[inline(always)]
    pub unsafe fn at(self, offset: usize) -> *mut f32 {
        self.0.add(offset)
    }
}
