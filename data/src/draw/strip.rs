//! A query and its nearest gallery images, side by side.

use super::{Area, FONT, outline, write};
use crate::Size;
use crate::picture::{Filter, Picture};

/// The most matches that a strip shows.
pub const MAX_MATCHES: usize = 100;

const TILE_WIDTH: usize = 64;
const TILE_HEIGHT: usize = 128;
const FRAME: usize = 3;
const GAP: usize = 4;
/// The further space that sets the query apart.
const QUERY_GAP: usize = 12;
const CELL_WIDTH: usize = TILE_WIDTH + 2 * FRAME;
const CELL_HEIGHT: usize = TILE_HEIGHT + 2 * FRAME;

const WHITE: [u8; 3] = [255; 3];
const BLACK: [u8; 3] = [0; 3];
const GREY: [u8; 3] = [170; 3];
const GREEN: [u8; 3] = [0, 190, 70];
const RED: [u8; 3] = [220, 30, 30];

/// A gallery image that was found for a query.
#[derive(Clone, Debug)]
pub struct Match {
    /// The image, of any size.
    pub picture: Picture,
    /// Its distance from the query.
    pub distance: f32,
    /// Whether it shows the query's identity, if that is known.
    pub correct: Option<bool>,
}

/// The query and then the first [`MAX_MATCHES`] matches, each stretched to 64×128 with its distance below it.
///
/// A match's frame is green if it is correct, red if it is wrong and grey if that is unknown.
pub fn ranked_strip(query: &Picture, matches: &[Match]) -> Picture {
    let matches = &matches[..matches.len().min(MAX_MATCHES)];
    let left_of = |rank: usize| GAP + QUERY_GAP + (rank + 1) * (CELL_WIDTH + GAP);
    let height = CELL_HEIGHT + FONT.character_size.height as usize + 3 * GAP;
    let mut strip = Picture::filled(Size::new(left_of(matches.len()) as u32, height as u32), WHITE);
    cell(&mut strip, GAP, query, BLACK, "query");
    for (rank, Match { picture, distance, correct }) in matches.iter().enumerate() {
        let frame = correct.map_or(GREY, |correct| if correct { GREEN } else { RED });
        let caption = if distance.abs() < 1e4 { format!("{distance:.3}") } else { format!("{distance:.2e}") };
        cell(&mut strip, left_of(rank), picture, frame, &caption);
    }
    strip
}

fn cell(strip: &mut Picture, left: usize, picture: &Picture, frame: [u8; 3], caption: &str) {
    outline(strip, Area::sized(left, GAP, CELL_WIDTH, CELL_HEIGHT), FRAME, frame);
    let tile = picture.resized(Size::new(TILE_WIDTH as u32, TILE_HEIGHT as u32), Filter::Bilinear);
    for y in 0..TILE_HEIGHT {
        strip.row_mut(GAP + FRAME + y)[left + FRAME..][..TILE_WIDTH].copy_from_slice(tile.row(y));
    }
    let indent = CELL_WIDTH.saturating_sub(caption.len() * FONT.character_size.width as usize) / 2;
    write(strip, caption, left + indent, CELL_HEIGHT + 2 * GAP, 1, BLACK);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(shade: u8, distance: f32, correct: Option<bool>) -> Match {
        Match { picture: Picture::filled(Size::new(5, 9), [shade; 3]), distance, correct }
    }

    #[test]
    fn matches_follow_the_query_in_frames_that_tell_their_correctness() {
        let matches = [found(1, 0.25, Some(true)), found(2, f32::NAN, Some(false)), found(3, f32::MAX, None)];
        let strip = ranked_strip(&Picture::filled(Size::new(1, 1), [9; 3]), &matches);
        let mut colours = strip.row(60).to_vec();
        colours.dedup();
        colours.retain(|&colour| colour != WHITE);
        assert_eq!(colours, [BLACK, [9; 3], BLACK, GREEN, [1; 3], GREEN, RED, [2; 3], RED, GREY, [3; 3], GREY]);
        assert!(strip.row(CELL_HEIGHT + 2 * GAP + 6)[90..160].contains(&BLACK));
    }

    #[test]
    fn the_number_of_matches_is_limited() {
        let width = |count| ranked_strip(&found(0, 0.0, None).picture, &vec![found(1, 1.0, None); count]).size().width;
        assert!(width(0) < width(1) && width(MAX_MATCHES) == width(MAX_MATCHES + 1));
    }
}
