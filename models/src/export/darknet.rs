//! Darknet's `.cfg`, `.weights` and `.names`.

use surefoot_ops::{Activation, PixelScale};

use super::{Convolution, Layer};
use crate::yolo::{ANCHORS_PER_LEVEL, Yolo};

/// Darknet's readers disagree on a norm's epsilon, so a channel of less variance than this is scaled up to it.
const LEAST_VARIANCE: f32 = 0.1;

/// The content of a detector's three files.
#[derive(Default)]
pub struct Darknet {
    /// The network.
    pub cfg: String,
    /// Its parameters.
    pub weights: Vec<u8>,
    /// A line for each class.
    pub names: String,
    sections: usize,
}

fn activation_name(activation: Activation) -> Result<&'static str, String> {
    match activation {
        Activation::Identity => Ok("linear"),
        Activation::Relu => Ok("relu"),
        Activation::Leaky(0.1) => Ok("leaky"),
        Activation::Leaky(slope) => Err(format!("its leaky ReLU has a slope of {slope}, and Darknet's only 0.1")),
    }
}

impl Darknet {
    fn section(&mut self, kind: &str, settings: String) {
        self.cfg += &format!("\n[{kind}]\n{}\n", settings.replace(' ', "\n"));
        self.sections += 1;
    }

    fn route(&mut self, sections: &[usize]) {
        self.section(
            "route",
            format!("layers={}", sections.iter().map(usize::to_string).collect::<Vec<_>>().join(",")),
        );
    }

    /// A section takes the one before it as its input.
    fn go_on_from(&mut self, section: Option<usize>) {
        section.filter(|section| section + 1 != self.sections).into_iter().for_each(|section| self.route(&[section]));
    }

    fn convolve(&mut self, Convolution { shape, kernel, stride, groups, norm, bias }: &Convolution, activation: &str) {
        let (normed, [outputs, _, size, _]) = (u8::from(norm.is_some()), shape);
        self.section("convolutional", format!("batch_normalize={normed} filters={outputs} groups={groups} size={size} stride={stride} pad=1 activation={activation}"));
        let factor = |channel: usize| {
            norm.as_ref().map_or(1.0, |norm| (LEAST_VARIANCE / norm.variance[channel]).max(1.0).sqrt())
        };
        let mut values = bias.clone();
        if let Some(norm) = norm {
            values.extend(&norm.gain);
            values.extend(norm.mean.iter().enumerate().map(|(channel, mean)| mean * factor(channel)));
            values.extend(norm.variance.iter().map(|variance| variance.max(LEAST_VARIANCE) - 1e-5));
        }
        values.extend(kernel.iter().enumerate().map(|(place, value)| value * factor(place / (kernel.len() / outputs))));
        self.weights.extend(values.into_iter().flat_map(f32::to_le_bytes));
    }
}

impl Yolo {
    /// Its files for Darknet, which gives RGB from 0 to 1. Any other scale becomes a first layer. An error says what Darknet lacks.
    pub fn to_darknet(&self) -> Result<Darknet, String> {
        let (config, side) = (self.config(), self.config().image_size);
        let mut files = Darknet {
            cfg: format!("[net]\nbatch=1\nsubdivisions=1\nwidth={side}\nheight={side}\nchannels=3\n"),
            // Version 0.2.0, and no images seen.
            weights: [0, 2, 0, 0, 0].into_iter().flat_map(i32::to_le_bytes).collect(),
            names: config.classes.iter().map(|name| name.replace(['\r', '\n'], " ") + "\n").collect(),
            sections: 0,
        };
        let anchors = config.anchors.as_flattened().iter().map(f32::to_string).collect::<Vec<_>>().join(",");
        let (mut sections, mut levels): (Vec<Option<usize>>, _) = (Vec::new(), config.levels());
        for layer in &self.plan().0 {
            if let Layer::Conv(input, ..)
            | Layer::Sum([input, _], _)
            | Layer::Pool(input, _)
            | Layer::Upsample(input)
            | Layer::Head(input) = layer
            {
                files.go_on_from(sections[*input]);
            }
            match layer {
                Layer::Input if config.pixels == PixelScale::UNIT => {}
                Layer::Input => {
                    let (factors, shifts) = config.pixels.affine();
                    let kernel =
                        (0..9).map(|place| if place % 4 == 0 { 255.0 * factors[place / 4] } else { 0.0 }).collect();
                    files.convolve(
                        &Convolution {
                            shape: [3, 3, 1, 1],
                            kernel,
                            stride: 1,
                            groups: 1,
                            norm: None,
                            bias: shifts.into(),
                        },
                        "linear",
                    );
                }
                Layer::Conv(_, conv, activation) => files.convolve(conv, activation_name(*activation)?),
                Layer::Sum([_, other], activation) => files.section(
                    "shortcut",
                    format!("from={} activation={}", sections[*other].unwrap_or(0), activation_name(*activation)?),
                ),
                Layer::Pool(_, spec) => files.section("maxpool", format!("size={} stride={}", spec.size, spec.stride)),
                Layer::Upsample(_) => files.section("upsample", "stride=2".into()),
                Layer::Join(parts) => files.route(&Vec::from_iter(parts.iter().filter_map(|part| sections[*part]))),
                Layer::Head(_) => {
                    levels -= 1;
                    let (first, classes, count) =
                        (levels * ANCHORS_PER_LEVEL, config.classes.len(), config.anchors.len());
                    files.section(
                        "yolo",
                        format!(
                            "mask={first},{},{} anchors={anchors} classes={classes} num={count}",
                            first + 1,
                            first + 2
                        ),
                    );
                }
                Layer::Smooth(_) => return Err("Darknet has no local average".into()),
            }
            sections.push(files.sections.checked_sub(1));
        }
        Ok(files)
    }
}
