//! ONNX files, at opset 13. The input is `images`: `[batch, 3, height, width]` floats, RGB from 0 to 255.

use surefoot_data::Size;
use surefoot_ops::{Activation, PixelScale};

use super::protobuf::Message;
use super::{Convolution, Layer, Plan, RowStep};
use crate::reid::Reid;
use crate::yolo::{FIRST_CLASS, Grid, MAX_LOG_SIZE, OBJECTNESS, Yolo};

const INPUT: &str = "images";
/// ONNX's numbers for the types of values.
const FLOAT: i64 = 1;
const INT64: i64 = 7;

fn message() -> Message {
    Message::default()
}

fn integers(name: &str, values: &[usize]) -> Message {
    message().bytes(1, name).numbers(8, values.iter().map(|value| *value as i64)).number(20, 7)
}

fn integer(name: &str, value: usize) -> Message {
    message().bytes(1, name).number(3, value as i64).number(20, 2)
}

fn text(name: &str, value: &str) -> Message {
    message().bytes(1, name).bytes(4, value).number(20, 3)
}

/// The description of an input or output whose first axis is the batch.
fn batch_of(name: &str, sides: &[usize]) -> Message {
    let axes =
        [message().bytes(2, "batch")].into_iter().chain(sides.iter().map(|side| message().number(1, *side as i64)));
    message()
        .bytes(1, name)
        .bytes(2, message().bytes(1, message().number(1, FLOAT).bytes(2, message().repeated(1, axes))))
}

#[derive(Default)]
struct Graph {
    nodes: Vec<Message>,
    constants: Vec<Message>,
}

impl Graph {
    fn constant(&mut self, kind: i64, shape: &[usize], bytes: Vec<u8>) -> String {
        let name = format!("constant{}", self.constants.len());
        self.constants.push(
            message().numbers(1, shape.iter().map(|side| *side as i64)).number(2, kind).bytes(8, &name).bytes(9, bytes),
        );
        name
    }

    fn floats(&mut self, shape: &[usize], values: &[f32]) -> String {
        self.constant(FLOAT, shape, values.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    fn list(&mut self, values: &[i64]) -> String {
        self.constant(INT64, &[values.len()], values.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    fn named(&mut self, name: String, op: &str, inputs: &[&str], attributes: Vec<Message>) -> String {
        self.nodes.push(message().repeated(1, inputs).bytes(2, &name).bytes(4, op).repeated(5, attributes));
        name
    }

    fn op(&mut self, op: &str, inputs: &[&str], attributes: Vec<Message>) -> String {
        self.named(format!("{op}{}", self.nodes.len()), op, inputs, attributes)
    }

    /// `op` of `input` and constant `values` of this `shape`.
    fn with(&mut self, op: &str, input: &str, shape: &[usize], values: &[f32]) -> String {
        let constant = self.floats(shape, values);
        self.op(op, &[input, &constant], Vec::new())
    }

    fn scaled(&mut self, input: &str, shape: &[usize], [factors, shifts]: [&[f32]; 2]) -> String {
        let product = self.with("Mul", input, shape, factors);
        self.with("Add", &product, shape, shifts)
    }

    fn activated(&mut self, input: String, activation: Activation) -> String {
        match activation {
            Activation::Identity => input,
            Activation::Relu => self.op("Relu", &[&input], Vec::new()),
            Activation::Leaky(slope) => {
                let mut alpha = message().bytes(1, "alpha").number(20, 1);
                // Field 2, as 32 fixed bits.
                alpha.0.extend([2 << 3 | 5].into_iter().chain(slope.to_le_bytes()));
                self.op("LeakyRelu", &[&input], vec![alpha])
            }
        }
    }

    fn convolved(
        &mut self,
        input: &str,
        Convolution { shape, kernel, stride, groups, norm, bias }: &Convolution,
    ) -> String {
        let [factors, shifts] =
            norm.as_ref().map_or_else(|| [vec![1.0; shape[0]], bias.clone()], |norm| norm.folded(bias));
        let kernel: Vec<f32> = kernel
            .chunks(kernel.len() / shape[0])
            .zip(factors)
            .flat_map(|(own, factor)| own.iter().map(move |value| value * factor))
            .collect();
        let (kernel, bias) = (self.floats(shape, &kernel), self.floats(&shape[..1], &shifts));
        let window = [
            integers("kernel_shape", &shape[2..]),
            integers("strides", &[*stride; 2]),
            integers("pads", &[shape[2] / 2; 4]),
            integer("group", *groups),
        ];
        self.op("Conv", &[input, &kernel, &bias], window.into())
    }

    /// The name of each map of `plan`.
    fn maps(&mut self, plan: &Plan, pixels: PixelScale) -> Vec<String> {
        let mut maps: Vec<String> = Vec::new();
        let window = |size, stride, [before, after]: [usize; 2]| {
            vec![
                integers("kernel_shape", &[size; 2]),
                integers("strides", &[stride; 2]),
                integers("pads", &[before, before, after, after]),
            ]
        };
        for layer in &plan.0 {
            let (made, activation) = match layer {
                Layer::Input => (self.scaled(INPUT, &[3, 1, 1], [&pixels.affine().0, &pixels.affine().1]), None),
                Layer::Conv(input, conv, activation) => (self.convolved(&maps[*input], conv), Some(*activation)),
                Layer::Sum([left, right], activation) => {
                    (self.op("Add", &[&maps[*left], &maps[*right]], Vec::new()), Some(*activation))
                }
                Layer::Pool(input, spec) => {
                    (self.op("MaxPool", &[&maps[*input]], window(spec.size, spec.stride, spec.padding)), None)
                }
                Layer::Smooth(input) => {
                    let attributes = window(3, 1, [1, 1]).into_iter().chain([integer("count_include_pad", 1)]);
                    (self.op("AveragePool", &[&maps[*input]], attributes.collect()), None)
                }
                Layer::Upsample(input) => {
                    let (scales, way) = (
                        self.floats(&[4], &[1.0, 1.0, 2.0, 2.0]),
                        [
                            ("mode", "nearest"),
                            ("coordinate_transformation_mode", "asymmetric"),
                            ("nearest_mode", "floor"),
                        ],
                    );
                    (
                        self.op(
                            "Resize",
                            &[&maps[*input], "", &scales],
                            way.map(|(name, value)| text(name, value)).into(),
                        ),
                        None,
                    )
                }
                Layer::Join(parts) => (
                    self.op(
                        "Concat",
                        &Vec::from_iter(parts.iter().map(|part| &maps[*part][..])),
                        vec![integer("axis", 1)],
                    ),
                    None,
                ),
                Layer::Head(input) => {
                    (self.op("Transpose", &[&maps[*input]], vec![integers("perm", &[0, 2, 3, 1])]), None)
                }
            };
            maps.push(self.activated(made, activation.unwrap_or(Activation::Identity)));
        }
        maps
    }

    fn finish(self, size: Size, outputs: Vec<Message>, notes: &[(&str, String)]) -> Vec<u8> {
        let input = batch_of(INPUT, &[3, size.height as usize, size.width as usize]);
        let graph = message()
            .repeated(1, self.nodes)
            .bytes(2, "surefoot")
            .repeated(5, self.constants)
            .bytes(11, input)
            .repeated(12, outputs);
        let notes = notes.iter().map(|(key, value)| message().bytes(1, key).bytes(2, value));
        message()
            .number(1, 7)
            .bytes(2, "surefoot")
            .bytes(3, env!("CARGO_PKG_VERSION"))
            .bytes(7, graph)
            .bytes(8, message().number(2, 13))
            .repeated(14, notes)
            .0
    }
}

fn preprocessing(size: Size, filter: &str) -> (&'static str, String) {
    (
        "preprocessing",
        format!(
            "Turn the picture upright, and stretch it to {} wide and {} high with an antialiased {filter} filter. Give it as RGB floats from 0 to 255, channels first; the model normalises them.",
            size.width, size.height
        ),
    )
}

impl Yolo {
    /// An ONNX file whose outputs are `boxes`, `[batch, slots, 4]` as x1, y1, x2, y2 in the input's pixels, and `scores`,
    /// `[batch, slots, classes]`, before NMS.
    pub fn to_onnx(&self) -> Vec<u8> {
        let (config, plan, mut graph) = (self.config(), self.plan(), Graph::default());
        let (size, maps) = (Size::new(config.image_size, config.image_size), graph.maps(&plan, config.pixels));
        let (grid, rows) = (Grid::new(config, size), graph.list(&[0, -1, config.fields() as i64]));
        let heads = plan.0.iter().zip(&maps).filter(|(layer, _)| matches!(layer, Layer::Head(_)));
        let levels: Vec<String> = heads.map(|(_, head)| graph.op("Reshape", &[head, &rows], Vec::new())).collect();
        let logits = graph.op("Concat", &Vec::from_iter(levels.iter().map(String::as_str)), vec![integer("axis", 1)]);
        let chances = graph.op("Sigmoid", &[&logits], Vec::new());
        let [offsets, sides, objectness, classes] = [
            (&chances, 0, 2),
            (&logits, 2, OBJECTNESS),
            (&chances, OBJECTNESS, FIRST_CLASS),
            (&chances, FIRST_CLASS, config.fields()),
        ]
        .map(|(input, start, end)| {
            let [start, end, axis] = [start, end, 2].map(|number| graph.list(&[number as i64]));
            graph.op("Slice", &[input, &start, &end, &axis], Vec::new())
        });
        let (pairs, strides) =
            ([grid.count(), 2], Vec::from_iter(grid.slots().flat_map(|slot| [slot.stride as f32; 2])));
        let corners: Vec<f32> =
            grid.slots().flat_map(|slot| [slot.column, slot.row].map(|cell| (cell * slot.stride) as f32)).collect();
        let (centres, bounded) =
            (graph.scaled(&offsets, &pairs, [&strides, &corners]), graph.with("Min", &sides, &[], &[MAX_LOG_SIZE]));
        let factors = graph.op("Exp", &[&bounded], Vec::new());
        let halves = graph.with(
            "Mul",
            &factors,
            &pairs,
            &Vec::from_iter(grid.slots().flat_map(|slot| slot.anchor.map(|side| side / 2.0))),
        );
        let [near, far] = ["Sub", "Add"].map(|op| graph.op(op, &[&centres, &halves], Vec::new()));
        let outputs = [
            (graph.named("boxes".into(), "Concat", &[&near, &far], vec![integer("axis", 2)]), 4),
            (graph.named("scores".into(), "Mul", &[&objectness, &classes], Vec::new()), config.classes.len()),
        ];
        let notes = [
            preprocessing(size, &format!("{:?}", config.filter).to_lowercase()),
            ("postprocessing", "Scale the boxes to the picture and clip them, keep scores above a threshold, and suppress within each class at an IoU of 0.45.".into()),
            ("classes", serde_json::json!(config.classes).to_string()),
        ];
        graph.finish(size, outputs.map(|(name, width)| batch_of(&name, &[grid.count(), width])).into(), &notes)
    }
}

impl Reid {
    /// An ONNX file whose output is `embeddings`, `[batch, width]`.
    pub fn to_onnx(&self) -> Vec<u8> {
        let (config, mut plan, mut graph) = (self.config(), Plan::new(), Graph::default());
        self.trunk().describe(&mut plan);
        let mut rows = graph.maps(&plan, config.pixels).pop().unwrap_or_default();
        for step in self.head_steps() {
            rows = match step {
                RowStep::Pool(exponent) => {
                    let mean = |graph: &mut Graph, map: &str| {
                        graph.op("ReduceMean", &[map], vec![integers("axes", &[2, 3]), integer("keepdims", 0)])
                    };
                    let Some(exponent) = exponent else {
                        rows = mean(&mut graph, &rows);
                        continue;
                    };
                    let positive = graph.with("Max", &rows, &[], &[1e-6]);
                    let powers = graph.with("Pow", &positive, &[], &[exponent]);
                    let means = mean(&mut graph, &powers);
                    graph.with("Pow", &means, &[], &[exponent.recip()])
                }
                RowStep::Linear(shape, weights, bias) => {
                    let (weights, bias) = (graph.floats(&shape, &weights), graph.floats(&shape[..1], &bias));
                    graph.op("Gemm", &[&rows, &weights, &bias], vec![integer("transB", 1)])
                }
                RowStep::Scale([factors, shifts]) => graph.scaled(&rows, &[factors.len()], [&factors, &shifts]),
                RowStep::Relu => graph.activated(rows, Activation::Relu),
                RowStep::UnitLength => graph.op("LpNormalization", &[&rows], vec![integer("axis", 1)]),
            };
        }
        let output = batch_of(&graph.named("embeddings".into(), "Identity", &[&rows], Vec::new()), &[self.width()]);
        let distance = if config.is_angular() { "cosine" } else { "euclidean" };
        graph.finish(
            config.size(),
            vec![output],
            &[preprocessing(config.size(), "bilinear"), ("distance", distance.into())],
        )
    }
}
