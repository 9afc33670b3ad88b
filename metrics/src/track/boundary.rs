//! DAVIS's F-measure, on lists of boundary pixels: nothing is dilated.

use surefoot_data::Size;
use surefoot_data::track::Mask;

/// The tolerance, as a share of the frame's diagonal.
const TOLERANCE: f64 = 0.008;

/// A row and a column.
type Pixel = (i32, i32);

/// For each object, in reading order, the pixels where it differs from the right, lower or lower-right neighbour.
pub(super) fn boundaries(mask: &Mask, objects: usize) -> Vec<Vec<Pixel>> {
    let mut boundaries = vec![Vec::new(); objects];
    let rows: Vec<&[u8]> = mask.ids.chunks_exact(mask.size.width.max(1) as usize).collect();
    for (y, &row) in rows.iter().enumerate() {
        let below = rows.get(y + 1).copied().unwrap_or(row);
        if row == below && row[1..] == row[..row.len() - 1] {
            continue;
        }
        for x in 0..row.len() {
            let right = (x + 1).min(row.len() - 1);
            let block = [row[x], row[right], below[x], below[right]];
            if block == [row[x]; 4] {
                continue;
            }
            for (at, id) in block.iter().enumerate() {
                let boundary = id.checked_sub(1).and_then(|object| boundaries.get_mut(usize::from(object)));
                if let Some(boundary) = boundary.filter(|_| !block[..at].contains(id)) {
                    boundary.push((y as i32, x as i32));
                }
            }
        }
    }
    boundaries
}

/// The harmonic mean of the shares of each boundary that lie near the other.
pub(super) fn f_measure(truth: &[Pixel], predicted: &[Pixel], size: Size) -> f64 {
    if truth.is_empty() || predicted.is_empty() {
        return (truth.len() == predicted.len()).into();
    }
    let radius = (TOLERANCE * f64::from(size.width).hypot(size.height.into())).ceil() as i64;
    // The disc's rows with their half widths, the nearest first since those match most often.
    let mut disc: Vec<Pixel> =
        (-radius..=radius).map(|down| (down as i32, (radius * radius - down * down).isqrt() as i32)).collect();
    disc.sort_by_key(|(down, _)| down.abs());
    let share = |pixels: &[Pixel], others: &[Pixel]| {
        let is_near = |&&(y, x): &&Pixel| {
            disc.iter().any(|&(down, reach)| {
                let next = others.get(others.partition_point(|&other| other < (y + down, x - reach)));
                next.is_some_and(|&other| other <= (y + down, x + reach))
            })
        };
        pixels.iter().filter(is_near).count() as f64 / pixels.len() as f64
    };
    let (precision, recall) = (share(predicted, truth), share(truth, predicted));
    if precision + recall > 0.0 { 2.0 * precision * recall / (precision + recall) } else { 0.0 }
}
