//! Sizes of instances, and wrong units.

use surefoot_data::cloud::Cloud;
use surefoot_data::segment::{ClassCounts, IGNORED, NO_INSTANCE, PointLabels, Statistics};

use super::assert_refused;

/// A floor of 100 × 100 points.
fn floor(spacing: f32) -> Cloud {
    let positions = (0..10_000).map(|at| [(at % 100) as f32 * spacing, (at / 100) as f32 * spacing, 0.0]).collect();
    Cloud { positions, ..Cloud::default() }
}

fn of(cloud: &Cloud) -> Statistics {
    let mut statistics = Statistics::default();
    statistics.add(cloud, &PointLabels::default());
    statistics
}

#[test]
fn counts_add_up_over_scenes() {
    let cloud = Cloud { positions: vec![[0.0; 3]; 5], colours: vec![[0; 3]; 5], ..Cloud::default() };
    let (classes, instances) = (vec![1, 1, 1, 1, IGNORED], vec![0, 0, 1, NO_INSTANCE, 2]);
    let mut statistics = of(&Cloud::default());
    statistics.add(&cloud, &PointLabels { classes, instances, instance_classes: vec![1, 1, IGNORED] });
    statistics.merge(&statistics.clone());
    assert_eq!(statistics.class(1), ClassCounts { points: 8, instances: 4, instance_points: 6 });
    assert_eq!([0, 1, 2].map(|class| statistics.class(class).mean_instance_size()), [None, Some(1.5), None]);
    assert!(statistics.has_colours() && !statistics.has_intensities());
    statistics.merge(&of(&floor(1.0)));
    assert_eq!((statistics.has_colours(), statistics.most_points()), (false, 10_000));
    assert_eq!((statistics.median_extent(), statistics.largest_extent()), (0.0, 99.0));
}

#[test]
fn a_wrong_unit_is_refused_with_one_that_fits() {
    assert_eq!(of(&floor(0.01)).check_units(1.0, 0.02), Ok(()));
    let millimetres = of(&floor(10.0));
    assert_refused(
        millimetres.check_units(1.0, 0.02),
        &["10 m apart", "`data.unit` to 0.001", "`model.voxel` to about 10"],
    );
    assert_eq!((millimetres.check_units(0.001, 0.02), millimetres.check_units(1.0, 10.0)), (Ok(()), Ok(())));
    assert_refused(of(&floor(1.0)).check_units(1.0, 0.02), &["`data.unit` to 0.01 "]);
    assert_refused(of(&floor(0.01)).check_units(0.001, 0.02), &["only 0.00099 m", "`data.unit` to 1 "]);
    assert_refused(millimetres.check_units(f64::NAN, 0.02), &["`data.unit` is NaN"]);
    let mut stray = floor(0.01);
    stray.positions.push([1e6, 0.0, 0.0]);
    assert_refused(of(&stray).check_units(1.0, 0.02), &["stray points"]);
}
