//! Prints what a trained detector finds: `predict MODEL IMAGE`.

use surefoot::{data::picture::Picture, detect::Detector, ops::devices};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, model, image] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: predict MODEL IMAGE".into());
    };
    let detector = Detector::load(model, &devices::open("auto")?)?;
    for found in detector.detect(&Picture::open(image).map_err(|fault| format!("{image}: {fault}"))?) {
        println!("{} {:.2} {:?}", detector.classes()[found.class as usize], found.score, found.rect);
    }
    Ok(())
}
