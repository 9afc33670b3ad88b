//! Each rule of the protocols, on a scene small enough to score on paper.

use surefoot_data::{Detection, Object};

use crate::scenes::{assert_close, cell, detection, evaluate, object, score};

#[test]
fn right_wrong_right_gives_each_protocol_its_own_figure() {
    let ranked = [detection(cell(0), 0.9), detection(cell(7), 0.8), detection(cell(1), 0.7)];
    let scores = score(&[object(cell(0)), object(cell(1))], &ranked);
    assert_close(scores.voc.eleven_point, 28.0 / 33.0); // 0.84848
    assert_close(scores.voc.all_point, 5.0 / 6.0); // 0.83333
    assert_close(scores.coco.ap, 253.0 / 303.0); // 0.83498
    assert_close(scores.coco.ar1, 0.5);
    assert_close(scores.coco.ar10, 1.0);

    let named = scores.named();
    let keys: Vec<_> = named.iter().map(|&(key, _)| key).collect();
    assert_eq!(keys, ["ap", "ap50", "ap75", "ap_small", "ar1", "ar10", "ar100", "ar_small", "voc07_ap50", "voc_ap50"]);
    assert_close(Some(named[8].1), 28.0 / 33.0);
    assert_close(Some(named[9].1), 5.0 / 6.0);
}

#[test]
fn precision_is_read_from_its_envelope() {
    let ranked = [detection(cell(7), 0.9), detection(cell(0), 0.8), detection(cell(1), 0.7)];
    let scores = score(&[object(cell(0)), object(cell(1))], &ranked);
    for figure in [scores.coco.ap, scores.voc.eleven_point, scores.voc.all_point] {
        assert_close(figure, 2.0 / 3.0);
    }
}

#[test]
fn a_recall_of_three_tenths_reaches_the_fourth_of_eleven_points() {
    let truth: Vec<_> = (0..10).map(|index| object(cell(index))).collect();
    let found: Vec<_> = (0..3).map(|index| detection(cell(index), 0.9)).collect();
    assert_close(score(&truth, &found).voc.eleven_point, 4.0 / 11.0);
}

#[test]
fn coco_falls_back_on_a_free_box_and_voc_does_not() {
    let truth = [object([0.0, 0.0, 20.0, 20.0]), object([2.0, 0.0, 22.0, 20.0])];
    let scores = score(&truth, &[detection(cell(0), 0.9), detection(cell(0), 0.8)]);
    assert_close(scores.coco.ap50, 1.0);
    assert_close(scores.voc.all_point, 0.5);
}

#[test]
fn a_tie_goes_to_the_later_box_in_coco_and_the_earlier_in_voc() {
    let (left, between, right) = ([0.0, 0.0, 20.0, 20.0], [5.0, 0.0, 25.0, 20.0], [10.0, 0.0, 30.0, 20.0]);
    let scores = score(&[object(left), object(right)], &[detection(between, 0.9), detection(left, 0.8)]);
    assert_close(scores.coco.ap50, 1.0);
    assert_close(scores.voc.all_point, 0.5);
}

#[test]
fn voc_adds_a_pixel_to_each_side_and_needs_more_than_half() {
    let truth = [object(cell(0))];
    // An IoU of 9.75 / 20, or 10.75 / 21 with the added pixel.
    let scores = score(&truth, &[detection([0.0, 0.0, 9.75, 20.0], 0.9)]);
    assert_close(scores.coco.ap50, 0.0);
    assert_close(scores.voc.all_point, 1.0);
    assert_close(score(&truth, &[detection([0.0, 0.0, 9.5, 20.0], 0.9)]).voc.all_point, 0.0);
}

#[test]
fn a_difficult_box_is_ignored_by_voc_alone() {
    let truth = [Object { difficult: true, ..object(cell(0)) }, object(cell(1))];
    let scores = score(&truth, &[detection(cell(0), 0.9), detection(cell(0), 0.8), detection(cell(1), 0.7)]);
    assert_close(scores.voc.all_point, 1.0);
    assert_close(scores.coco.ap, 253.0 / 303.0);
}

#[test]
fn a_crowd_absorbs_any_number_of_detections() {
    let crowd = [40.0, 0.0, 400.0, 100.0];
    let truth = [object(cell(0)), Object { crowd: true, ..object(crowd) }];
    let scores = score(&truth, &[detection(cell(1), 0.9), detection(cell(2), 0.8), detection(cell(0), 0.7)]);
    assert_close(scores.coco.ap, 1.0);
    assert_eq!(scores.per_class[0].truths, 1);
    assert_close(score(&truth, &[detection(crowd, 0.9), detection(cell(0), 0.7)]).voc.all_point, 1.0);
}

#[test]
fn the_annotated_area_picks_the_range_and_a_border_is_in_both() {
    let scores = score(&[Object { area: 96.0 * 96.0, ..object(cell(0)) }], &[detection(cell(0), 0.9)]);
    assert_eq!((scores.coco.ap_small, scores.coco.ap_medium, scores.coco.ap_large), (None, Some(1.0), Some(1.0)));
}

#[test]
fn coco_alone_stops_at_a_hundred_detections() {
    let found_after = |strays| {
        let mut ranked = vec![detection(cell(7), 0.9); strays];
        ranked.push(detection(cell(0), 0.1));
        score(&[object(cell(0))], &ranked)
    };
    assert_close(found_after(99).coco.ap, 0.01);
    assert_close(found_after(100).coco.ap, 0.0);
    assert_close(found_after(299).voc.all_point, 1.0 / 300.0);
}

#[test]
fn equal_scores_rank_in_image_order() {
    let right = (vec![object(cell(0))], vec![detection(cell(0), -0.0)]);
    let wrong = (vec![], vec![detection(cell(0), 0.0)]);
    assert_close(evaluate(1, &[right.clone(), wrong.clone()]).unwrap().coco.ap, 1.0);
    assert_close(evaluate(1, &[wrong, right]).unwrap().coco.ap, 0.5);
}

#[test]
fn a_class_without_truth_is_left_out_and_one_without_detections_scores_zero() {
    let truth = vec![object(cell(0)), Object { class: 1, ..object(cell(1)) }];
    let detections = vec![detection(cell(0), 0.5), Detection { class: 2, ..detection(cell(1), 0.9) }];
    let scores = evaluate(3, &[(truth, detections)]).unwrap();
    let classes: Vec<_> = scores.per_class.iter().map(|class| (class.truths, class.detections, class.ap)).collect();
    assert_eq!(classes, [(1, 1, Some(1.0)), (1, 0, Some(0.0)), (0, 1, None)]);
    for figure in [scores.coco.ap, scores.voc.eleven_point, scores.voc.all_point] {
        assert_close(figure, 0.5);
    }
}
