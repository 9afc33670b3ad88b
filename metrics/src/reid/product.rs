//! Dot products of rows, one at a time or all at once.

/// The types that `gemm` multiplies here.
pub(super) trait Real: From<f32> + 'static {}

impl Real for f32 {}
impl Real for f64 {}

/// Sets `out` `[m, n]` to the dot products of the rows of `left` `[m, width]` with those of `right` `[n, width]`.
///
/// Threads divide the outputs and never a sum, so their number does not affect the rounding.
#[allow(unsafe_code)]
pub(super) fn dot_products<T: Real>(out: &mut [T], left: &[T], right: &[T], width: usize) {
    let (m, n) = (left.len() / width, right.len() / width);
    assert_eq!(Some(out.len()), m.checked_mul(n), "one output for each pair of rows");
    // SAFETY: with these strides `gemm` reads the first `m * width` values of `left` and `n * width` of `right`,
    // which exist by the definition of `m` and `n`, and writes the `m * n` of `out`, which no other slice overlaps.
    unsafe {
        gemm::gemm(
            m,
            n,
            width,
            out.as_mut_ptr(),
            1,
            n as isize,
            false,
            left.as_ptr(),
            1,
            width as isize,
            right.as_ptr(),
            width as isize,
            1,
            T::from(0.0),
            T::from(1.0),
            false,
            false,
            false,
            gemm::Parallelism::Rayon(0),
        );
    }
}

/// The dot product of two rows of one width.
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Separate sums let the compiler use vector instructions.
    const LANES: usize = 16;
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}
