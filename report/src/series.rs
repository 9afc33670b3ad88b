//! A figure over steps, in bounded memory.

/// About as many points as a chart is pixels wide.
pub(crate) const MAX_POINTS: usize = 400;

/// Means of equally many values in a row. When they grow too many, neighbours merge.
#[derive(Default)]
pub(crate) struct Series {
    /// The sum of the steps, the sum of the values, and their count.
    buckets: Vec<[f64; 3]>,
    merges: u32,
}

impl Series {
    pub fn push(&mut self, step: u64, value: f64) {
        let sum = |a: [f64; 3], b: [f64; 3]| std::array::from_fn(|i| a[i] + b[i]);
        let (new, span) = ([step as f64, value, 1.0], self.span() as f64);
        match self.buckets.last_mut() {
            Some(last) if last[2] < span => *last = sum(*last, new),
            _ => self.buckets.push(new),
        }
        if self.buckets.len() > MAX_POINTS {
            self.buckets = self.buckets.chunks(2).map(|pair| pair.iter().copied().fold([0.0; 3], sum)).collect();
            self.merges += 1;
        }
    }

    /// How many values make a point.
    pub fn span(&self) -> u64 {
        1 << self.merges
    }

    pub fn points(&self) -> Vec<[f64; 2]> {
        self.buckets.iter().map(|[steps, values, count]| [steps / count, values / count]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_steps_of_a_line_stay_on_it_in_few_points() {
        let mut series = Series::default();
        (1..=1_000_000).for_each(|step| series.push(step, 2.0 * step as f64));
        let points = series.points();
        assert_eq!((series.span(), points.len()), (4096, 245));
        assert_eq!((points[0][0], points[244][0]), (2048.5, 999_712.5));
        assert!(points.iter().all(|&[step, value]| value == 2.0 * step));
    }
}
