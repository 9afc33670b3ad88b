//! The definitions, followed to the letter with whole matrices and sorted rows.

use surefoot_metrics::reid::{CMC_RANKS, Label, Protocol, RerankConfig};

use crate::cases::Case;

/// The squared Euclidean distances between two sets of rows.
pub fn distances(from: &[f32], to: &[f32], width: usize) -> Vec<Vec<f64>> {
    let between = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum();
    from.chunks(width).map(|a| to.chunks(width).map(|b| between(a, b)).collect()).collect()
}

pub fn stable_order(distances: &[f64]) -> Vec<usize> {
    let mut order: Vec<_> = (0..distances.len()).collect();
    order.sort_by(|&a, &b| distances[a].total_cmp(&distances[b]));
    order
}

/// For each query that counts: its CMC curve, then its AP, then its INP. For cuhk03 there must be nothing to draw.
pub fn figures(case: &Case, orders: &[Vec<usize>], protocol: Protocol) -> Vec<Vec<f64>> {
    let orders = orders.iter().map(Vec::as_slice).chain(std::iter::repeat(&[][..]));
    let queries = case.query.labels.iter().chain(&case.query.lost).zip(orders);
    queries.filter_map(|(&query, order)| query_figures(case, query, order, protocol)).collect()
}

fn query_figures(case: &Case, query: Label, order: &[usize], protocol: Protocol) -> Option<Vec<f64>> {
    let is_right = |label: &Label| label.identity == query.identity && label.camera != query.camera;
    let truths = case.gallery.labels.iter().chain(&case.gallery.lost).filter(|label| is_right(label)).count();
    let hits = |keep: &dyn Fn(&Label) -> bool| -> Vec<usize> {
        let kept = order.iter().map(|&index| case.gallery.labels[index]).filter(keep);
        kept.enumerate().filter(|(_, label)| is_right(label)).map(|(position, _)| position).collect()
    };
    let (basic, other_cameras) = (hits(&|&label| label != query), hits(&|label| label.camera != query.camera));
    let cmc = (0..CMC_RANKS).map(|rank| match protocol {
        Protocol::Market1501 => f64::from(basic.iter().any(|&hit| hit <= rank)),
        Protocol::Allshots => (0..basic.len()).filter(|&j| basic[j] - j <= rank).count() as f64 / truths as f64,
        Protocol::Cuhk03 => f64::from(other_cameras.iter().any(|&hit| hit <= rank)),
    });
    let ap = (0..basic.len()).map(|j| (j + 1) as f64 / (basic[j] + 1) as f64).sum::<f64>() / truths as f64;
    let inp = basic.get(truths.checked_sub(1)?).map_or(0.0, |last| truths as f64 / (last + 1) as f64);
    Some(cmc.chain([ap, inp]).collect())
}

/// The re-ranked matrix `[queries, gallery]`.
pub fn reranked(case: &Case, RerankConfig { k1, k2, lambda }: RerankConfig) -> Vec<f64> {
    let pool = [case.query.values.as_slice(), &case.gallery.values].concat();
    let mut d = distances(&pool, &pool, case.width);
    for row in &mut d {
        let largest = row.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        row.iter_mut().for_each(|distance| *distance /= largest);
    }
    let (n, queries) = (d.len(), case.query.labels.len());
    let others = |i: usize| stable_order(&d[i]).into_iter().filter(move |&j| j != i);
    let orders: Vec<Vec<_>> = (0..n).map(|i| [i].into_iter().chain(others(i)).collect()).collect();
    let near = |i: usize, k: usize| &orders[i][..n.min(k + 1)];
    let reciprocal = |i, k| near(i, k).iter().copied().filter(|&j| near(j, k).contains(&i)).collect::<Vec<_>>();
    let half = k1 / 2 + usize::from(k1 % 4 == 3);
    let weights = |i: usize| {
        let original = reciprocal(i, k1);
        let mostly_in = |set: &Vec<usize>| 3 * set.iter().filter(|t| original.contains(t)).count() > 2 * set.len();
        let added: Vec<_> = original.iter().map(|&j| reciprocal(j, half)).filter(mostly_in).flatten().collect();
        let row: Vec<_> =
            (0..n).map(|j| if original.contains(&j) || added.contains(&j) { (-d[i][j]).exp() } else { 0.0 }).collect();
        row.iter().map(|weight| weight / row.iter().sum::<f64>()).collect::<Vec<_>>()
    };
    let v: Vec<_> = (0..n).map(weights).collect();
    let averaged = |i, t: usize| near(i, k2 - 1).iter().map(|&j| v[j][t]).sum::<f64>() / k2.min(n) as f64;
    let blend = |(q, g): (usize, usize)| {
        let overlap: f64 = (0..n).map(|t| averaged(q, t).min(averaged(g, t))).sum();
        (1.0 - f64::from(lambda)) * (1.0 - overlap / (2.0 - overlap)) + f64::from(lambda) * d[q][g]
    };
    (0..queries).flat_map(|q| (queries..n).map(move |g| (q, g))).map(blend).collect()
}
