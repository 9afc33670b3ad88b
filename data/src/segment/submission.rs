//! Predictions in the format of the ScanNet benchmark's server.

use std::path::Path;
use std::{fs, io};

use super::Instance;

const MASKS: &str = "predicted_masks";

/// Writes `SCAN.txt`, with a line for each instance, and the masks that it names, with a 0 or a 1 for each of the
/// scan's `points`. Each instance comes with the NYU40 id of its class.
pub fn write_scannet<'a>(
    folder: &Path,
    scan: &str,
    points: usize,
    instances: impl Iterator<Item = (u16, &'a Instance)>,
) -> io::Result<()> {
    let refuse = |message: String| Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    if scan.is_empty() || scan.contains(|letter: char| letter.is_whitespace() || matches!(letter, '/' | '\\')) {
        return refuse(format!("ScanNet's format cannot hold the name {scan:?}; use one without spaces or slashes"));
    }
    fs::create_dir_all(folder.join(MASKS))?;
    let mut list = String::new();
    for (number, (id, instance)) in instances.enumerate() {
        let mut mask = b"0\n".repeat(points);
        for row in &instance.points {
            let Some(digit) = mask.get_mut(2 * *row as usize) else {
                return refuse(format!("instance {number} of {scan} has point {row}, but there are only {points}"));
            };
            *digit = b'1';
        }
        let name = format!("{MASKS}/{scan}_{number:03}.txt");
        fs::write(folder.join(&name), mask)?;
        list += &format!("{name} {id} {}\n", instance.confidence);
    }
    fs::write(folder.join(format!("{scan}.txt")), list)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_names_a_mask_for_each_instance() {
        let folder = tempfile::tempdir().unwrap();
        let [chair, sink] = [(0.75, vec![0, 2]), (0.00125, vec![3])].map(|(confidence, points)| Instance {
            class: 0,
            confidence,
            points,
        });
        let write = |scan, points| write_scannet(folder.path(), scan, points, [(5, &chair), (34, &sink)].into_iter());
        write("scan", 4).unwrap();
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        assert_eq!(read("scan.txt"), "predicted_masks/scan_000.txt 5 0.75\npredicted_masks/scan_001.txt 34 0.00125\n");
        assert_eq!(read("predicted_masks/scan_000.txt"), "1\n0\n1\n0\n");
        assert_eq!(read("predicted_masks/scan_001.txt"), "0\n0\n0\n1\n");
        for (scan, points) in [("my scan", 4), ("a/b", 4), ("scan", 3)] {
            assert_eq!(write(scan, points).unwrap_err().kind(), io::ErrorKind::InvalidInput);
        }
    }
}
