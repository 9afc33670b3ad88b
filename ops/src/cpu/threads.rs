//! Spreads a kernel's pieces over rayon's threads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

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

fn on_threads(threads: usize, worker: &(dyn Fn() + Sync)) {
    /// About as long as waking from sleep would take.
    const SPINS: usize = 20_000;
    if threads <= 1 {
        return worker();
    }
    let running = AtomicUsize::new(threads - 1);
    rayon::in_place_scope(|scope| {
        for _ in 1..threads {
            scope.spawn(|_| {
                worker();
                running.fetch_sub(1, Ordering::Release);
            });
        }
        worker();
        for _ in (0..SPINS).take_while(|_| running.load(Ordering::Acquire) > 0) {
            std::hint::spin_loop();
        }
    });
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
