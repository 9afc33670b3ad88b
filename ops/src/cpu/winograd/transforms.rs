//! The transforms, at the points 0, ±5/8, ±3/2 and ∞. These round several times less than the usual ±1 and ±2.

use crate::cpu::simd::Vector;

const A: f32 = 0.625;
const B: f32 = 1.5;
const A2: f32 = A * A;
const B2: f32 = B * B;
/// The reciprocal denominators of Lagrange's polynomials at 0, ±A and ±B.
const AT_ZERO: f32 = 1.0 / (A2 * B2);
const AT_A: f32 = 1.0 / (2.0 * A2 * (A2 - B2));
const AT_B: f32 = 1.0 / (2.0 * B2 * (B2 - A2));

/// A linear map of `FROM` vectors to `TO`, applied along the columns and then the rows of a square.
pub trait Transform<const FROM: usize, const TO: usize> {
    unsafe fn line<V: Vector>(values: [V; FROM]) -> [V; TO];

    /// Reads the square through `load(row, column)`, and gives the result to `store(row, column, value)`.
    #[inline(always)]
    unsafe fn square<V: Vector>(load: impl Fn(usize, usize) -> V, mut store: impl FnMut(usize, usize, V)) {
        let mut half = [[V::splat(0.0); FROM]; TO];
        for column in 0..FROM {
            let mut values = [V::splat(0.0); FROM];
            for (row, value) in values.iter_mut().enumerate() {
                *value = load(row, column);
            }
            for (row, value) in half.iter_mut().zip(Self::line(values)) {
                row[column] = value;
            }
        }
        for (row, values) in half.into_iter().enumerate() {
            for (column, value) in Self::line(values).into_iter().enumerate() {
                store(row, column, value);
            }
        }
    }
}

/// `factor * value + addend`.
#[inline(always)]
unsafe fn add_scaled<V: Vector>(addend: V, factor: f32, value: V) -> V {
    value.mul_add(V::splat(factor), addend)
}

/// `even ± factor * odd`.
#[inline(always)]
unsafe fn both_signs<V: Vector>(even: V, factor: f32, odd: V) -> (V, V) {
    (add_scaled(even, factor, odd), add_scaled(even, -factor, odd))
}

/// Input pixels to points (Bᵀ).
pub struct Input;

impl Transform<6, 6> for Input {
    #[inline(always)]
    unsafe fn line<V: Vector>(d: [V; 6]) -> [V; 6] {
        let (even_a, odd_a) = (add_scaled(d[4], -B2, d[2]), add_scaled(d[3], -B2, d[1]));
        let (even_b, odd_b) = (add_scaled(d[4], -A2, d[2]), add_scaled(d[3], -A2, d[1]));
        let (a, b) = (both_signs(even_a, A, odd_a), both_signs(even_b, B, odd_b));
        let zero = add_scaled(even_a, -A2, add_scaled(d[2], -B2, d[0]));
        let infinity = add_scaled(add_scaled(d[5], -B2, d[3]), -A2, odd_a);
        [zero, a.0, a.1, b.0, b.1, infinity]
    }
}

/// Taps to points (G).
pub struct Filter;

impl Transform<3, 6> for Filter {
    #[inline(always)]
    unsafe fn line<V: Vector>(g: [V; 3]) -> [V; 6] {
        let a = both_signs(add_scaled(g[0].mul(V::splat(AT_A)), AT_A * A2, g[2]), AT_A * A, g[1]);
        let b = both_signs(add_scaled(g[0].mul(V::splat(AT_B)), AT_B * B2, g[2]), AT_B * B, g[1]);
        [g[0].mul(V::splat(AT_ZERO)), a.0, a.1, b.0, b.1, g[2]]
    }
}

/// Points to output pixels (Aᵀ).
pub struct Output;

impl Transform<6, 4> for Output {
    #[inline(always)]
    unsafe fn line<V: Vector>(m: [V; 6]) -> [V; 4] {
        let (even_a, odd_a, even_b, odd_b) = (m[1].add(m[2]), m[1].sub(m[2]), m[3].add(m[4]), m[3].sub(m[4]));
        [
            m[0].add(even_a).add(even_b),
            add_scaled(odd_a.mul(V::splat(A)), B, odd_b),
            add_scaled(even_a.mul(V::splat(A2)), B2, even_b),
            add_scaled(add_scaled(m[5], A2 * A, odd_a), B2 * B, odd_b),
        ]
    }
}

/// The gradient at output pixels to that at points (A).
pub struct OutputGradient;

impl Transform<4, 6> for OutputGradient {
    #[inline(always)]
    unsafe fn line<V: Vector>(y: [V; 4]) -> [V; 6] {
        let a = both_signs(add_scaled(y[0], A2, y[2]), A, add_scaled(y[1], A2, y[3]));
        let b = both_signs(add_scaled(y[0], B2, y[2]), B, add_scaled(y[1], B2, y[3]));
        [y[0], a.0, a.1, b.0, b.1, y[3]]
    }
}

/// The gradient at points to that at taps (Gᵀ).
pub struct FilterGradient;

impl Transform<6, 3> for FilterGradient {
    #[inline(always)]
    unsafe fn line<V: Vector>(u: [V; 6]) -> [V; 3] {
        let (even_a, odd_a, even_b, odd_b) = (u[1].add(u[2]), u[1].sub(u[2]), u[3].add(u[4]), u[3].sub(u[4]));
        [
            add_scaled(add_scaled(u[0].mul(V::splat(AT_ZERO)), AT_A, even_a), AT_B, even_b),
            add_scaled(odd_a.mul(V::splat(AT_A * A)), AT_B * B, odd_b),
            add_scaled(add_scaled(u[5], AT_A * A2, even_a), AT_B * B2, even_b),
        ]
    }
}
