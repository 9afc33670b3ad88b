//! Pictures of a standing figure whose clothes tell who it is.

use rand::RngExt;

use crate::Size;
use crate::draw::bright_colour;
use crate::picture::Picture;
use crate::random::Random;

const SIZE: Size = Size::new(64, 128);
/// How each camera scales red, green and blue: daylight, a warm lamp, blue shade.
pub(super) const LIGHTING: [[f32; 3]; 3] = [[1.0, 1.0, 1.0], [1.05, 0.93, 0.8], [0.75, 0.8, 0.92]];
const SKINS: [[u8; 3]; 3] = [[236, 196, 164], [190, 136, 96], [116, 78, 54]];

/// What stays the same in all pictures of one person.
pub(super) struct Figure {
    skin: [u8; 3],
    hair: [u8; 3],
    shirt: [u8; 3],
    band: [u8; 3],
    trousers: [u8; 3],
    /// The height at which the band crosses the shirt, as a share of the figure's.
    band_top: f32,
    /// The height at which the trousers end, likewise.
    hem: f32,
}

impl Figure {
    pub fn random(random: &mut Random) -> Self {
        let [hair, shirt, band, trousers] = [0.1..0.5, 0.6..1.0, 0.3..1.0, 0.4..1.0].map(|values| {
            let value: f32 = random.random_range(values);
            bright_colour(random.random(), random.random_range(0.5..1.0)).map(|full| (f32::from(full) * value) as u8)
        });
        let skin = SKINS[random.random_range(0..SKINS.len())];
        let (band_top, hem) = (random.random_range(0.22..0.42), if random.random() { 0.95 } else { 0.76 });
        Self { skin, hair, shirt, band, trousers, band_top, hem }
    }

    /// The figure at a random place, size and stride before a dull wall, in the light of `camera`.
    pub fn photograph(&self, camera: usize, random: &mut Random) -> Picture {
        let grey: u8 = random.random_range(90..150);
        let mut picture = Picture::filled(SIZE, [(); 3].map(|()| grey + random.random_range(0..20)));
        let height: f32 = random.random_range(108.0..124.0);
        let (centre, top) = (random.random_range(27.0..37.0), random.random_range(0.0..128.0 - height));
        let (stride, exposure): (f32, f32) = (random.random_range(0.0..0.15), random.random_range(0.9..1.1));
        for y in 0..SIZE.height as usize {
            for (x, pixel) in picture.row_mut(y).iter_mut().enumerate() {
                let colour = self.colour_at((x as f32 - centre).abs() / height, (y as f32 - top) / height, stride);
                let (colour, grain) = (colour.unwrap_or(*pixel), random.random_range(-6.0..6.0));
                *pixel = [0, 1, 2].map(|c| (f32::from(colour[c]) * LIGHTING[camera][c] * exposure + grain) as u8);
            }
        }
        picture
    }

    /// The colour at a distance from the figure's axis and below its top, both as shares of its height.
    fn colour_at(&self, aside: f32, down: f32, stride: f32) -> Option<[u8; 3]> {
        match down {
            0.0..0.16 if aside.hypot(down - 0.08) < 0.08 => Some(if down < 0.06 { self.hair } else { self.skin }),
            0.16..0.54 if aside < 0.17 => {
                Some(if (0.0..0.07).contains(&(down - self.band_top)) { self.band } else { self.shirt })
            }
            0.54..1.0 if (aside - 0.06 - stride * (down - 0.54)).abs() < 0.06 => {
                Some(if down < self.hem { self.trousers } else { self.skin })
            }
            _ => None,
        }
    }
}
