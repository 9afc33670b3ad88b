//! Writing clouds as PLY, which every point cloud viewer opens.

use std::io::{self, BufWriter, Write};

use super::Point;

/// Writes binary little-endian PLY, with an `int` property for each of `fields`. `colours` may be empty.
///
/// The coordinates are `origin` plus `positions`: doubles, unless `origin` is zero.
pub fn write_ply(
    writer: impl Write,
    origin: [f64; 3],
    positions: &[Point],
    colours: &[[u8; 3]],
    fields: &[(&str, &[i32])],
) -> io::Result<()> {
    check(positions.len(), colours, fields).map_err(|message| io::Error::new(io::ErrorKind::InvalidInput, message))?;
    let (mut writer, doubles) = (BufWriter::with_capacity(1 << 16, writer), origin != [0.0; 3]);
    writeln!(writer, "ply\nformat binary_little_endian 1.0\nelement vertex {}", positions.len())?;
    for axis in ["x", "y", "z"] {
        writeln!(writer, "property {} {axis}", if doubles { "double" } else { "float" })?;
    }
    if !colours.is_empty() {
        writeln!(writer, "property uchar red\nproperty uchar green\nproperty uchar blue")?;
    }
    fields.iter().try_for_each(|(name, _)| writeln!(writer, "property int {name}"))?;
    writeln!(writer, "end_header")?;

    for (row, point) in positions.iter().enumerate() {
        if doubles {
            writer.write_all([0, 1, 2].map(|at| (origin[at] + f64::from(point[at])).to_le_bytes()).as_flattened())?;
        } else {
            writer.write_all(point.map(f32::to_le_bytes).as_flattened())?;
        }
        if let Some(colour) = colours.get(row) {
            writer.write_all(colour)?;
        }
        fields.iter().try_for_each(|(_, values)| writer.write_all(&values[row].to_le_bytes()))?;
    }
    writer.flush()
}

fn check(points: usize, colours: &[[u8; 3]], fields: &[(&str, &[i32])]) -> Result<(), String> {
    if !colours.is_empty() && colours.len() != points {
        return Err(format!("there are {} colours for {points} points", colours.len()));
    }
    for (name, values) in fields {
        if name.is_empty() || !name.bytes().all(|letter| letter.is_ascii_graphic()) {
            return Err(format!("a PLY property is named by one ASCII word, not {name:?}"));
        }
        if values.len() != points {
            return Err(format!("there are {} values of {name} for {points} points", values.len()));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str = "ply\nformat binary_little_endian 1.0\nelement vertex 1\n";

    #[test]
    fn a_row_holds_floats_then_colour_then_fields() {
        let mut bytes = Vec::new();
        write_ply(&mut bytes, [0.0; 3], &[[1.0, 0.0, -2.0]], &[[7, 8, 9]], &[("label", &[-2])]).unwrap();
        let header = "property float x\nproperty float y\nproperty float z\nproperty uchar red\nproperty uchar green\n\
                      property uchar blue\nproperty int label\nend_header\n";
        let row = [0, 0, 128, 63, 0, 0, 0, 0, 0, 0, 0, 192, 7, 8, 9, 254, 255, 255, 255];
        assert_eq!(bytes, [START.as_bytes(), header.as_bytes(), &row].concat());
    }

    #[test]
    fn map_coordinates_keep_their_precision() {
        let mut bytes = Vec::new();
        write_ply(&mut bytes, [5e6, 0.0, 0.0], &[[0.125, 1.0, 2.0]], &[], &[]).unwrap();
        let header = "property double x\nproperty double y\nproperty double z\nend_header\n";
        let row = [5_000_000.125, 1.0, 2.0].map(f64::to_le_bytes);
        assert_eq!(bytes, [START.as_bytes(), header.as_bytes(), row.as_flattened()].concat());
    }

    #[test]
    fn uneven_columns_bad_names_and_a_full_disk_are_errors() {
        let write = |colours, fields| write_ply(io::sink(), [0.0; 3], &[[0.0; 3]], colours, fields);
        assert!(write(&[[0; 3]; 2], &[]).is_err());
        assert!(write(&[], &[("label", &[])]).is_err());
        assert!(write(&[], &[("my label", &[0])]).is_err());
        assert!(write_ply(&mut [0; 10][..], [0.0; 3], &[], &[], &[]).is_err());
    }
}
