use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use surefoot_data::detection::{Dataset, Finding, OpenOptions};
use surefoot_data::{Rect, shape_iou};

use crate::folder::{Folder, boxes};
use crate::{coco, cvat, labelme, voc};

fn rect() -> impl Strategy<Value = Rect> {
    (-50f32..50., -50f32..50., 1f32..80., 1f32..80.).prop_map(|(x, y, w, h)| Rect::from_centre(x, y, w, h))
}

/// Whole-pixel corners inside a 64×32 image.
fn corners() -> impl Strategy<Value = [f32; 4]> {
    (0u8..32, 0u8..16, 32u8..=64, 16u8..=32).prop_map(|(x1, y1, x2, y2)| [x1, y1, x2, y2].map(f32::from))
}

fn sound_files() -> Vec<(&'static str, String)> {
    vec![
        ("a.xml", voc::xml((64, 32), &[("cat", [1.0, 2.0, 30.0, 20.0])])),
        ("instances_a.json", coco::PETS.into()),
        ("a.txt", "0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.9 0.1 0.5 0.8\n".into()),
        ("data.yaml", "path: .\ntrain: [.]\nnc: 2\nnames:\n  0: &a cat\n  1: 'dog'\n".into()),
        ("a.json", labelme::one("a.jpg")),
        (
            "annotations.xml",
            cvat::one(
                &(cvat::rectangle("cat", [1.0, 2.0, 30.0, 20.0]) + "<polygon label='dog' points='1,2;9,3;4,8'/>"),
            ),
        ),
        ("train.txt", "./a.jpg\na\n".into()),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn iou_is_a_symmetric_ratio(a in rect(), b in rect()) {
        prop_assert!((0.0..=1.0).contains(&a.iou(&b)));
        prop_assert_eq!((a.iou(&b), a.iou(&a)), (b.iou(&a), 1.0));
        prop_assert!(a.iou(&b) <= shape_iou([a.width(), a.height()], [b.width(), b.height()]) + 1e-5);
        prop_assert!((a.iou(&b) - a.scaled(2.0, 3.0).iou(&b.scaled(2.0, 3.0))).abs() < 1e-4);
    }

    #[test]
    fn clipping_is_intersecting_with_the_image(a in rect()) {
        let clipped = a.clipped(40.0, 30.0);
        prop_assert_eq!(clipped.area(), a.intersection_area(&Rect::new(0.0, 0.0, 40.0, 30.0)));
        prop_assert_eq!(clipped.iou(&clipped), if clipped.area() > 0.0 { 1.0 } else { 0.0 });
    }

    #[test]
    fn all_formats_agree(written in vec(corners(), 1..5)) {
        let xml = voc::xml((64, 32), &written.iter().map(|&corners| ("cat", corners)).collect::<Vec<_>>());
        let row = |[l, t, r, b]: &[f32; 4]| format!("0 {} {} {} {}\n", (l + r) / 128., (t + b) / 64., (r - l) / 64., (b - t) / 32.);
        let annotation = |[l, t, r, b]: &[f32; 4]| serde_json::json!({"image_id": 1, "category_id": 1, "bbox": [l, t, r - l, b - t]});
        let json = serde_json::json!({
            "images": [{"id": 1, "file_name": "a.jpg"}],
            "categories": [{"id": 1, "name": "cat"}],
            "annotations": written.iter().map(annotation).collect::<Vec<_>>(),
        });
        let first_of_each = written.iter().enumerate().filter(|(n, corners)| !written[..*n].contains(corners));
        let expected: Vec<_> = first_of_each.map(|(_, &corners)| (0, corners)).collect();
        let polygon = |&[l, t, r, b]: &[f32; 4]| labelme::shape("cat", "polygon", &[[r, t], [l, b], [l, t]]);
        let shapes: String = written.iter().map(|&corners| cvat::rectangle("dog", corners)).collect();
        let files = [
            ("a.xml", xml),
            ("a.txt", written.iter().map(row).collect()),
            ("a.json", json.to_string()),
            ("a.json", labelme::document("a.jpg", (64, 32), written.iter().map(polygon).collect())),
            ("annotations.xml", cvat::one(&shapes)),
        ];
        for (name, content) in files {
            prop_assert_eq!(&boxes(&Folder::new().image("a.jpg").write(name, content).open().splits[0]), &expected);
        }
    }

    #[test]
    fn any_labelme_shape_gives_a_box_in_the_image_or_is_accounted_for(
        kind in select(&["rectangle", "polygon", "circle", "mask", "line", "point"][..]),
        points in vec([-20f32..80., -20f32..50.], 0..5),
    ) {
        let sound = (0..20u8).map(|x| labelme::shape("cat", "rectangle", &[[x.into(), 0.], [64., 32.]]));
        let shapes = sound.chain([labelme::shape("dog", kind, &points)]).collect();
        let folder = Folder::new();
        folder.write("a.json", labelme::document("a.jpg", (64, 32), shapes));
        if kind == "circle" && points.len() != 2 {
            folder.assert_refused(&["a.json, shapes[20]"]);
            return Ok(());
        }
        let dataset = folder.open();
        let objects = dataset.splits[0].objects();
        prop_assert_eq!(objects.len() + dataset.report.dropped() + dataset.report.count(Finding::NotABox), 21);
        prop_assert!(objects.iter().all(|object| object.rect == object.rect.clipped(64., 32.)));
    }

    #[test]
    fn a_turned_cvat_box_keeps_its_centre_and_holds_its_ellipse(degrees in 0f32..360., rx in 1f32..9., ry in 1f32..9.) {
        let (l, t, r, b) = (32. - rx, 16. - ry, 32. + rx, 16. + ry);
        let shapes = format!(
            "<box label='cat' xtl='{l}' ytl='{t}' xbr='{r}' ybr='{b}' rotation='{degrees}'/>\
             <ellipse label='dog' cx='32' cy='16' rx='{rx}' ry='{ry}' rotation='{degrees}'/>"
        );
        let dataset = Folder::new().write("annotations.xml", cvat::one(&shapes)).open();
        let [outer, inner] = [0, 1].map(|at| dataset.splits[0].objects()[at].rect);
        prop_assert!((outer.centre().0 - 32.).hypot(outer.centre().1 - 16.) < 1e-3);
        prop_assert!(outer.intersection_area(&inner) > inner.area() - 1e-2 && inner.area() > 4. * rx * ry - 1e-2);
    }

    #[test]
    fn a_garbled_file_gives_sound_boxes_or_an_error_with_a_path(
        (name, content) in select(sound_files()),
        edits in vec((any::<Index>(), 0..4usize, select(&["", "-", "9", "e99", "\n", "\"", "<", "[", ",", "\0", "é"][..])), 1..3),
    ) {
        let mut bytes = content.into_bytes();
        for (at, length, insertion) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..(at + length).min(bytes.len()), insertion.bytes());
        }
        let folder = Folder::new();
        folder.image("a.jpg").write("a.txt", "0 .5 .5 .1 .1").write(name, bytes);
        match Dataset::open(&folder.path(""), &OpenOptions::default()) {
            Ok(dataset) => for object in dataset.splits.iter().flat_map(|split| split.objects()) {
                prop_assert!(object.rect.is_finite() && object.rect.area() > 0.0 && object.rect.x1 >= 0.0);
                prop_assert!((object.class as usize) < dataset.classes.len());
            },
            Err(error) => {
                let scratch = folder.path("").file_name().unwrap().to_string_lossy().into_owned();
                prop_assert!(error.to_string().contains(&scratch), "{}", error);
            }
        }
    }
}
