use std::fs;
use std::io::Cursor;

use image::{DynamicImage, GrayImage, ImageBuffer, Luma, Rgb, Rgba, RgbaImage};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;

use super::*;
use crate::random::keyed;

fn noise(width: u32, height: u32) -> Picture {
    let mut picture = Picture::filled(Size::new(width, height), [0; 3]);
    keyed(&[7]).fill(picture.pixels_mut());
    picture
}

fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

fn position_of(marker: u8, jpeg: &[u8]) -> usize {
    jpeg.windows(2).position(|pair| pair == [0xFF, marker]).unwrap()
}

fn with_orientation(picture: &Picture, mut encoder: impl ImageEncoder, orientation: u8) {
    let exif = [b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0".as_slice(), &[orientation], &[0; 7]].concat();
    encoder.set_exif_metadata(exif).unwrap();
    picture.encode_with(encoder).unwrap();
}

#[test]
fn a_picture_is_never_empty_or_ragged() {
    assert!(Picture::new(Size::new(2, 1), vec![0; 6]).is_some());
    assert!(Picture::new(Size::new(2, 1), vec![0; 5]).is_none());
    assert!(Picture::new(Size::new(0, 1), vec![]).is_none());
    assert!(Picture::new(Size::new(u32::MAX, u32::MAX), vec![0; 3]).is_none());
    assert_eq!(noise(3, 3).resized(Size::new(0, 2), Filter::Area).size(), Size::new(1, 2));
}

#[test]
fn all_eight_orientations_are_applied() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("turned");
    // Where the upright pixel (x, y) lies among 5x3 stored pixels, for orientations 1 to 8.
    let sources = |x: usize, y: usize| {
        let (flip_x, flip_y) = (|x| 4usize.wrapping_sub(x), |y| 2usize.wrapping_sub(y));
        let level = [(x, y), (flip_x(x), y), (flip_x(x), flip_y(y)), (x, flip_y(y))];
        [level, [(y, x), (y, flip_y(x)), (flip_x(y), flip_y(x)), (flip_x(y), x)]].concat()
    };
    for orientation in 1..=8 {
        let (mut jpeg, mut png) = (Vec::new(), Vec::new());
        with_orientation(&noise(5, 3), JpegEncoder::new(&mut jpeg), orientation);
        with_orientation(&noise(5, 3), PngEncoder::new(&mut png), orientation);
        for bytes in [jpeg, png] {
            fs::write(&path, bytes).unwrap();
            let (stored, upright) = (read(&path).unwrap().into_stored(), Picture::open(&path).unwrap());
            assert_eq!(upright.size(), if orientation > 4 { Size::new(3, 5) } else { Size::new(5, 3) });
            assert_eq!(measure(&path).unwrap(), Header { stored: Size::new(5, 3), upright: upright.size() });
            for y in 0..upright.size().height as usize {
                for (x, pixel) in upright.row(y).iter().enumerate() {
                    let (from_x, from_y) = sources(x, y)[usize::from(orientation) - 1];
                    assert_eq!(*pixel, stored.row(from_y)[from_x], "orientation {orientation}");
                }
            }
        }
    }
}

#[test]
fn other_layouts_and_formats_become_rgb() {
    let grey = GrayImage::from_pixel(9, 4, Luma([90]));
    let alpha = RgbaImage::from_pixel(9, 4, Rgba([1, 2, 3, 100]));
    let deep = ImageBuffer::from_pixel(9, 4, Rgb([0u16, 0x8080, 0xFFFF]));
    for (bytes, colour) in [
        (encoded(grey.clone(), ImageFormat::Jpeg), [90; 3]),
        (encoded(grey.clone(), ImageFormat::Png), [90; 3]),
        (encoded(grey, ImageFormat::Bmp), [90; 3]),
        (encoded(alpha.clone(), ImageFormat::Png), [1, 2, 3]),
        (encoded(alpha, ImageFormat::WebP), [1, 2, 3]),
        (encoded(deep.clone(), ImageFormat::Png), [0, 128, 255]),
        (encoded(deep, ImageFormat::Tiff), [0, 128, 255]),
    ] {
        assert_eq!(Picture::decode(&bytes).unwrap(), Picture::filled(Size::new(9, 4), colour));
    }
}

#[test]
fn a_cut_file_fails_unless_every_pixel_is_there() {
    for (format, trailer) in [(ImageFormat::Jpeg, 2), (ImageFormat::Png, 20)] {
        let bytes = noise(24, 20).encoded(format).unwrap();
        let whole = Picture::decode(&bytes).unwrap();
        for length in 0..bytes.len() {
            if let Ok(picture) = Picture::decode(&bytes[..length]) {
                assert!(length >= bytes.len() - trailer, "{format:?} cut to {length} of {}", bytes.len());
                assert_eq!(picture, whole);
            }
        }
        assert!(matches!(Picture::decode(&bytes[..bytes.len() / 2]), Err(PictureError::Cut)));
    }
}

#[test]
fn a_jpeg_whose_end_was_never_written_is_cut() {
    let mut bytes = noise(24, 20).encoded(ImageFormat::Jpeg).unwrap();
    bytes.truncate(bytes.len() - 200);
    bytes.extend([0; 5000]);
    assert!(matches!(Picture::decode(&bytes), Err(PictureError::Cut)));
}

#[test]
fn harmless_oddities_in_a_jpeg_change_nothing() {
    let bytes = noise(24, 20).encoded(ImageFormat::Jpeg).unwrap();
    let inserted = |at: usize, extra: &[u8]| [&bytes[..at], extra, &bytes[at..]].concat();
    let (tables, end) = (position_of(0xDB, &bytes), bytes.len() - 2);
    for (oddity, odd) in [
        ("trailing bytes", inserted(bytes.len(), b"\xFF\xD8 a vendor's trailer")),
        ("padding between markers", inserted(tables, &[0; 16])),
        ("fill bytes", inserted(tables, &[0xFF; 5])),
        ("padding before the end marker", inserted(end, &[0; 40])),
        ("no end marker", bytes[..end].to_vec()),
    ] {
        let picture = Picture::decode(&odd).unwrap_or_else(|error| panic!("{oddity}: {error}"));
        assert_eq!(picture, Picture::decode(&bytes).unwrap(), "{oddity}");
    }
}

#[test]
fn unusable_files_are_refused_with_their_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("image.jpg");
    let assert_refused = |cause: &str| {
        assert_eq!(measure(&path).unwrap_err().to_string(), cause);
        assert_eq!(read(&path).unwrap_err().to_string(), cause);
    };
    let mut huge = noise(8, 8).encoded(ImageFormat::Jpeg).unwrap();
    let sides = position_of(0xC0, &huge) + 5;
    huge[sides..sides + 4].fill(0xEA);
    for (bytes, cause) in [
        (b"".as_slice(), "the file is empty"),
        (b"<html>Not found</html>", "not a JPEG, PNG, BMP, WebP or TIFF image"),
        (&huge[..30], "the file is cut short"),
        (&huge, "the image is 60138x60138, over the limit of 250 megapixels"),
    ] {
        fs::write(&path, bytes).unwrap();
        assert_refused(cause);
    }
    fs::File::create(&path).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
    assert_refused("the file is larger than the limit of 1024 MiB");
    assert!(matches!(measure(folder.path()), Err(PictureError::NotAFile)));
}

#[test]
fn saving_goes_by_the_extension() {
    let folder = tempfile::tempdir().unwrap();
    let (picture, path) = (noise(7, 5), |name| folder.path().join(name));
    picture.save(path("a.PNG")).unwrap();
    picture.save(path("a.jpeg")).unwrap();
    assert_eq!(Picture::open(path("a.PNG")).unwrap(), picture);
    assert!(fs::read(path("a.jpeg")).unwrap().starts_with(&[0xFF, 0xD8]));
    assert!(matches!(picture.save(path("a.gif")), Err(PictureError::UnknownExtension)));
}

#[test]
fn listing_is_recursive_sorted_and_skips_hidden_files() {
    let folder = tempfile::Builder::new().prefix(".hidden-root").tempdir().unwrap();
    let path = |name| folder.path().join(name);
    for name in ["b.JPG", "a/c.png", "a/._c.png", ".cache/d.jpg", "notes.txt", "e.jpg/f.webp"] {
        fs::create_dir_all(path(name).parent().unwrap()).unwrap();
        fs::write(path(name), "").unwrap();
    }
    assert_eq!(list(folder.path()).unwrap(), ["a/c.png", "b.JPG", "e.jpg/f.webp"].map(path));
    assert!(list(&path("absent")).is_err() && list(&path("b.JPG")).is_err());
}

#[cfg(unix)]
#[test]
fn listing_keeps_dangling_links_and_survives_loops() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("gone.jpg", folder.path().join("link.jpg")).unwrap();
    std::os::unix::fs::symlink(".", folder.path().join("loop")).unwrap();
    assert_eq!(list(folder.path()).unwrap(), [folder.path().join("link.jpg")]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn resizing_keeps_a_flat_colour(sides in [1..70u32, 1..70, 1..70, 1..70], colour: [u8; 3]) {
        let (from, to) = (Size::new(sides[0], sides[1]), Size::new(sides[2], sides[3]));
        for filter in Filter::ALL {
            prop_assert_eq!(Picture::filled(from, colour).resized(to, filter), Picture::filled(to, colour));
        }
    }

    #[test]
    fn a_damaged_file_gives_a_whole_picture_or_a_reason(png: bool, at: prop::sample::Index, value: u8) {
        let mut bytes = noise(16, 16).encoded(if png { ImageFormat::Png } else { ImageFormat::Jpeg }).unwrap();
        *at.get_mut(&mut bytes) = value;
        match Picture::decode(&bytes) {
            Ok(picture) => prop_assert_eq!(picture.pixels().len() as u64, 3 * pixel_count(picture.size())),
            Err(error) => prop_assert_eq!(error.to_string().lines().count(), 1),
        }
    }
}

#[test]
fn resizing_in_bands_agrees_with_resizing_whole() {
    for (from, to) in [([64, 48], [61, 608]), ([50, 997], [33, 161]), ([7, 3], [5, 417]), ([20, 240], [20, 240])] {
        let pixels = (0..from[0] * from[1] * 3).map(|index: u32| (index * 37 % 251) as u8).collect();
        let (picture, size) = (Picture::new(Size::new(from[0], from[1]), pixels).unwrap(), Size::new(to[0], to[1]));
        for filter in [Filter::Bilinear, Filter::Bicubic, Filter::Lanczos] {
            let (whole, banded) = (picture.resized(size, filter), picture.resized_in_parallel(size, filter));
            assert!(whole.pixels().iter().zip(banded.pixels()).all(|(a, b)| a.abs_diff(*b) <= 1), "{from:?} {to:?}");
        }
    }
}
