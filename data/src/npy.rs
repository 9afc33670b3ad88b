//! Matrices of `f32` as NumPy's `.npy` files, which `numpy.load` reads.

use std::io::{self, Write};

/// The format's mark and its version, 1.0.
const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
/// The values start at a multiple of this, so that the file can be mapped into memory.
const ALIGNMENT: usize = 64;
const VALUES_PER_WRITE: usize = 16 << 10;

/// Writes a whole matrix, given row by row. Nothing is written if `values` does not fill the shape.
pub fn write(mut writer: impl Write, rows: usize, columns: usize, values: &[f32]) -> io::Result<()> {
    if rows.checked_mul(columns) != Some(values.len()) {
        let message = format!("{} values do not make {rows} rows of {columns}", values.len());
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    write_header(&mut writer, rows, columns)?;
    write_rows(writer, values)
}

/// Starts a file that [`write_rows`] then fills with `rows` × `columns` values.
///
/// The header is 128 bytes whatever the shape, so it can be written again once the number of rows is known.
pub fn write_header(mut writer: impl Write, rows: usize, columns: usize) -> io::Result<()> {
    let length = 2 * ALIGNMENT - MAGIC.len() - size_of::<u16>();
    let fields = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {columns}), }}");
    let padded = format!("{fields:<width$}\n", width = length - 1);
    writer.write_all(&[MAGIC, &(length as u16).to_le_bytes(), padded.as_bytes()].concat())
}

/// Appends values after the header.
pub fn write_rows(mut writer: impl Write, values: &[f32]) -> io::Result<()> {
    values.chunks(VALUES_PER_WRITE).try_for_each(|chunk| {
        let bytes: Vec<[u8; 4]> = chunk.iter().map(|value| value.to_le_bytes()).collect();
        writer.write_all(bytes.as_flattened())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_streamed_file_equals_a_whole_one() {
        let values = [1.0, -2.0, 0.5, 4.0, 5.0, 6.0];
        let (mut whole, mut streamed) = (Vec::new(), Vec::new());
        write(&mut whole, 2, 3, &values).unwrap();
        write_header(&mut streamed, 2, 3).unwrap();
        values.chunks(3).for_each(|row| write_rows(&mut streamed, row).unwrap());
        assert_eq!(whole, streamed);
        assert!(
            whole.starts_with(b"\x93NUMPY\x01\x00v\x00{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }")
        );
        assert_eq!((whole.len(), &whole[126..132]), (152, &b" \n\x00\x00\x80\x3f"[..]));
    }

    #[test]
    fn the_header_has_one_length() {
        let mut header = Vec::new();
        write_header(&mut header, usize::MAX, usize::MAX).unwrap();
        assert_eq!(header.len(), 128);
    }

    #[test]
    fn values_that_do_not_fill_the_shape_are_refused() {
        let mut bytes = Vec::new();
        assert!(write(&mut bytes, 2, 2, &[0.0; 3]).is_err() && write(&mut bytes, usize::MAX, 2, &[]).is_err());
        assert!(bytes.is_empty());
    }
}
