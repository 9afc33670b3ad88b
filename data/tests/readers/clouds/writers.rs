//! The same labelled points in every format.

/// Coordinates are in eighths, which every format holds exactly.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub position: [f32; 3],
    pub colour: [u8; 3],
    pub class: u8,
    pub instance: u8,
}

impl Row {
    fn values(&self) -> [f64; 8] {
        let ([x, y, z], [r, g, b]) = (self.position.map(f64::from), self.colour.map(f64::from));
        [x, y, z, r, g, b, self.class.into(), self.instance.into()]
    }

    fn packed(&self) -> u32 {
        u32::from_be_bytes([255, self.colour[0], self.colour[1], self.colour[2]])
    }
}

/// File names and contents. The class is the field `label` or `classification`, unless the name starts with `bare`.
pub fn all(rows: &[Row]) -> Vec<(&'static str, Vec<u8>)> {
    vec![
        (
            "ascii.ply",
            [ply_header("ascii", rows), "3 0 1 2\n".into(), lines(rows, " "), "0 1\n".into()].concat().into(),
        ),
        ("little.ply", ply(rows, false)),
        ("big.PLY", ply(rows, true)),
        ("ascii.pcd", pcd(rows, "ascii")),
        ("binary.pcd", pcd(rows, "binary")),
        ("packed.pcd", pcd(rows, "binary_compressed")),
        ("old.las", las(rows, false)),
        ("new.las", las(rows, true)),
        ("records.npy", records(rows)),
        ("bare.npy", matrix(rows, false)),
        ("bare_fortran.npy", matrix(rows, true)),
        ("named.csv", format!("X,Y,Z,Red,Green,Blue,Label,Instance ID\n{}", lines(rows, ",")).into()),
        ("bare.xyz", lines(rows, " ").into()),
    ]
}

fn lines(rows: &[Row], separator: &str) -> String {
    rows.iter().map(|row| row.values().map(|value| value.to_string()).join(separator) + "\n").collect()
}

fn ply_header(format: &str, rows: &[Row]) -> String {
    format!(
        "ply\nformat {format} 1.0\ncomment no end_header yet\nelement face 1\nproperty list uchar int vertex_indices\n\
         element vertex {}\nproperty float x\nproperty double y\nproperty float32 z\nproperty uchar red\n\
         property uchar green\nproperty uchar blue\nproperty short label\nproperty float scalar_Instance\n\
         element edge 1\nproperty int a\nproperty int b\nend_header\n",
        rows.len()
    )
}

fn ply(rows: &[Row], big_endian: bool) -> Vec<u8> {
    let mut bytes =
        ply_header(if big_endian { "binary_big_endian" } else { "binary_little_endian" }, rows).into_bytes();
    bytes.extend([3].iter().chain(&[0; 12]));
    let mut put = |value: &[u8]| if big_endian { bytes.extend(value.iter().rev()) } else { bytes.extend(value) };
    for &Row { position: [x, y, z], colour, class, instance } in rows {
        put(&x.to_le_bytes());
        put(&f64::from(y).to_le_bytes());
        put(&z.to_le_bytes());
        colour.iter().for_each(|channel| put(&[*channel]));
        put(&i16::from(class).to_le_bytes());
        put(&f32::from(instance).to_le_bytes());
    }
    [bytes, vec![0; 8]].concat()
}

fn pcd(rows: &[Row], data: &str) -> Vec<u8> {
    let header = format!(
        "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z pair rgb label instance\nSIZE 4 4 4 1 4 1 2\nTYPE F F F I {} U U\n\
         COUNT 1 1 1 2 1 1 1\nWIDTH {count}\nHEIGHT 1\nPOINTS {count}\nDATA {data}\n",
        if data == "ascii" { "U" } else { "F" },
        count = rows.len()
    );
    let fields = |row: &Row| -> [Vec<u8>; 7] {
        let [x, y, z] = row.position.map(|value| value.to_le_bytes().into());
        [x, y, z, vec![7, 7], row.packed().to_le_bytes().into(), vec![row.class], vec![row.instance, 0]]
    };
    let line = |row: &Row| {
        let [x, y, z] = row.position;
        format!("{x} {y} {z} 7 7 {} {} {}\n", row.packed(), row.class, row.instance).into_bytes()
    };
    let body: Vec<u8> = match data {
        "ascii" => rows.iter().flat_map(line).collect(),
        "binary" => rows.iter().flat_map(fields).flatten().collect(),
        _ => {
            let plain: Vec<u8> =
                (0..7).flat_map(|at| rows.iter().flat_map(move |row| fields(row)[at].clone())).collect();
            let packed: Vec<u8> = plain.chunks(32).flat_map(|run| [&[run.len() as u8 - 1], run].concat()).collect();
            [&(packed.len() as u32).to_le_bytes()[..], &(plain.len() as u32).to_le_bytes(), &packed, &[0; 9]].concat()
        }
    };
    [header.into(), body].concat()
}

/// LAS 1.2 with point format 2, or 1.4 with format 7. The instance is an extra byte.
pub fn las(rows: &[Row], is_new: bool) -> Vec<u8> {
    let (header, format, size, colour_at) = if is_new { (375, 7, 37, 30) } else { (227, 2, 27, 20) };
    let start = header + 54 + 192;
    let mut bytes = vec![0; start + rows.len() * size];
    let mut put = |at: usize, value: &[u8]| bytes[at..at + value.len()].copy_from_slice(value);
    put(0, b"LASF");
    put(24, &[1, if is_new { 4 } else { 2 }]);
    put(94, &(header as u16).to_le_bytes());
    put(96, &(start as u32).to_le_bytes());
    put(100, &[1, 0, 0, 0, format, size as u8]);
    put(if is_new { 247 } else { 107 }, &(rows.len() as u32).to_le_bytes());
    put(131, [0.125, 0.125, 0.125, 1.0, 1.0, 1.0].map(f64::to_le_bytes).as_flattened());
    put(header + 2, b"LASF_Spec");
    put(header + 18, &[4, 0, 192]);
    put(header + 56, b"\x01\x00treeID");
    for (row, at) in rows.iter().zip((start..).step_by(size)) {
        put(at, row.position.map(|value| ((value * 8.0) as i32 - 8).to_le_bytes()).as_flattened());
        put(at + 15, &if is_new { [0xff, row.class] } else { [row.class | 0x40, 0xff] });
        put(at + colour_at, row.colour.map(|channel| [channel; 2]).as_flattened());
        put(at + size - 1, &[row.instance]);
    }
    bytes
}

pub fn npy(descr: &str, is_fortran: bool, shape: &str, body: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}  \n");
    b"\x93NUMPY\x01\x00"
        .iter()
        .copied()
        .chain((header.len() as u16).to_le_bytes())
        .chain(header.bytes())
        .chain(body)
        .collect()
}

fn matrix(rows: &[Row], is_fortran: bool) -> Vec<u8> {
    let shape = format!("({}, 8)", rows.len());
    if is_fortran {
        let values = (0..8).flat_map(|at| rows.iter().map(move |row| row.values()[at] as f32));
        npy("'>f4'", true, &shape, values.flat_map(f32::to_be_bytes))
    } else {
        npy("'<f8'", false, &shape, rows.iter().flat_map(Row::values).flat_map(f64::to_le_bytes))
    }
}

fn records(rows: &[Row]) -> Vec<u8> {
    let descr = "[('xyz', '<f4', (3,)), ('note', '<U1'), ('rgb', '<f4', (3,)), ('label', '<i8'), ('instance', '|u1')]";
    let record = |row: &Row| {
        let [position, colour] = [row.position, row.colour.map(|channel| f32::from(channel) / 255.0)]
            .map(|values| values.map(f32::to_le_bytes).concat());
        [position, vec![65; 4], colour, i64::from(row.class).to_le_bytes().into(), vec![row.instance]].concat()
    };
    npy(descr, false, &format!("({},)", rows.len()), rows.iter().flat_map(record))
}
