//! The identity and camera in an image's name. Each parser takes a path, and gives `None` if it does not fit.

/// Market-1501's identity for a crop that shows no one.
pub(super) const JUNK: &str = "-1";

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Ends at the first dot, as some of Market-1501's names end in `.jpg.jpg`.
fn stem(path: &str) -> &str {
    let name = file_name(path);
    name.split_once('.').map_or(name, |(stem, _)| stem)
}

fn fields(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
}

pub(super) fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn number(text: &str) -> Option<u16> {
    text.parse().ok().filter(|_| is_number(text))
}

fn after<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

/// What follows the word in `camera_2`, `cam_a` or `cam3`.
fn after_camera_word(text: &str) -> Option<&str> {
    after(text, "camera").or_else(|| after(text, "cam")).map(|rest| rest.trim_start_matches(['_', '-', ' ']))
}

/// `c1`, `cam1`, `camera_1`, or Market-1501's `c1s3`, whose second number is a sequence.
pub(super) fn camera_number(text: &str) -> Option<u16> {
    let digits = after_camera_word(text).or_else(|| after(text, "c"))?;
    let camera = digits.split_once(['s', 'S']).filter(|(_, sequence)| is_number(sequence));
    number(camera.map_or(digits, |(camera, _)| camera))
}

/// Whether a folder is plainly a camera's (`cam1`, `cam_a`). A person may be called `c1` or `Cami`.
pub(super) fn is_camera_folder(name: &str) -> bool {
    after_camera_word(name).is_some_and(|rest| is_number(rest) || rest.len() == 1 && name.contains(['_', '-', ' ']))
}

/// The first field of the name that is a camera.
pub(super) fn camera_field(path: &str) -> Option<u16> {
    fields(file_name(path)).find_map(camera_number)
}

/// `0002_c1s1_000451_03.jpg`, `0005_c2_f0046985.jpg` or `0001_c1_1.png`.
pub(super) fn market(path: &str) -> Option<(&str, u16)> {
    let (identity, rest) = stem(path).split_once('_')?;
    let camera = camera_number(fields(rest).next()?)?;
    (is_number(identity) || identity == JUNK).then_some((identity, camera))
}

/// Whether a name of Market-1501's kind has DukeMTMC-reID's frame field.
pub(super) fn is_duke(path: &str) -> bool {
    stem(path).split('_').nth(2).and_then(|field| after(field, "f")).is_some_and(is_number)
}

/// `000_45.bmp`: the person, then the angle of view.
pub(super) fn viper(path: &str) -> Option<&str> {
    let (identity, angle) = stem(path).split_once('_')?;
    (is_number(identity) && is_number(angle)).then_some(identity)
}

/// `0001003.png`: four digits for the person and three for the shot, two shots to a camera.
pub(super) fn cuhk01(path: &str) -> Option<(&str, u16)> {
    let (identity, shot) = stem(path).split_at_checked(4).filter(|(_, shot)| shot.len() == 3)?;
    let shot = number(shot).filter(|shot| (1..=4).contains(shot))?;
    is_number(identity).then_some((identity, shot.div_ceil(2)))
}

/// `1_001_2_06.png`: the camera pair and the person within it, which together are the identity, then view and shot.
pub(super) fn cuhk03(path: &str) -> Option<(&str, u16)> {
    let mut fields = stem(path).rsplitn(3, '_');
    let (shot, view, identity) = (fields.next()?, fields.next()?, fields.next()?);
    let (pair, person) = identity.split_once('_')?;
    let view = number(view).filter(|view| (1..=2).contains(view))?;
    [pair, person, shot].into_iter().all(is_number).then_some((identity, view))
}

/// The camera in `0000_000_01_0303morning_0015_0.jpg`, which is the third field.
pub(super) fn msmt17_camera(path: &str) -> Option<u16> {
    number(stem(path).split('_').nth(2)?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn near_misses_are_not_parsed() {
        for name in ["0002.jpg", "_c1.jpg", "x2_c1.jpg", "2_c.jpg", "2_c1x.jpg", "2_c99999.jpg", "-2_c1.jpg"] {
            assert_eq!(market(name), None, "{name}");
        }
        assert_eq!([cuhk01("0001005.png"), cuhk01("001001.png"), cuhk03("1_001_3_01.png")], [None; 3]);
        assert_eq!(["cat1.jpg", "abc1.jpg", "x-Cam07.jpg"].map(camera_field), [None, None, Some(7)]);
        assert_eq!(["cam_a", "Camera 2", "Cami", "c1"].map(is_camera_folder), [true, true, false, false]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn written_names_are_read_back(
            (person, camera, shot) in (0..10_000u32, 1..100u16, 1..=4u16),
            folder in "([a-z._0-9]{1,6}[/\\\\]){0,2}",
            end in "\\.(jpg|JPG|png|jpg\\.jpg)",
        ) {
            let (id, view) = (format!("{person:04}"), if shot <= 2 { 1 } else { 2 });
            for rest in [format!("c{camera}s1_000451_03"), format!("C{camera}_f0046985"), format!("c{camera:03}")] {
                let name = format!("{folder}{id}_{rest}{end}");
                prop_assert_eq!((market(&name), camera_field(&name)), (Some((&*id, camera)), Some(camera)));
            }
            let names = ["_45".into(), format!("{shot:03}"), format!("_7_{view}_01"), format!("_0_{camera:02}_noon")];
            let [a, b, c, d] = names.map(|rest| format!("{folder}{id}{rest}{end}"));
            prop_assert_eq!((viper(&a), cuhk01(&b)), (Some(&*id), Some((&*id, view))));
            let in_pair = format!("{id}_7");
            prop_assert_eq!((cuhk03(&c), msmt17_camera(&d)), (Some((&*in_pair, view)), Some(camera)));
        }

        #[test]
        fn any_identity_found_starts_the_file_name(name in "[0-2]{0,7}[-_cCsam0-2é猫./]{0,10}") {
            let with_camera = [market(&name), cuhk01(&name), cuhk03(&name)].into_iter().flatten();
            for identity in with_camera.map(|(identity, _)| identity).chain(viper(&name)) {
                prop_assert!(!identity.is_empty() && file_name(&name).starts_with(identity));
            }
            let has_camera = camera_field(&name).or(msmt17_camera(&name)).is_some() || is_duke(&name);
            prop_assert!(!has_camera || name.contains(['0', '1', '2']));
        }
    }
}
