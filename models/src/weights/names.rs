//! What other frameworks call our parameters.

use std::sync::LazyLock;

use regex::Regex;

/// A family of names.
#[derive(Clone, Copy, Debug)]
pub enum Scheme {
    /// torchvision's and timm's ResNets.
    TorchResnet,
    /// timm's Darknet-53.
    TimmDarknet,
    PaddleResnet,
    PaddleDarknet,
    PaddleMobilenet,
    OpenReidInception,
}

/// A convolution's place in a trunk.
struct Place {
    stage: usize,
    block: usize,
    /// `None` is the shortcut.
    conv: Option<usize>,
    branch: Option<usize>,
}

impl Scheme {
    /// Each scheme with the name of its first kernel, which tells it from the others.
    pub const FIRST_KERNELS: [(Self, &'static str); 6] = [
        (Self::PaddleMobilenet, "conv2_1._depthwise_conv._conv.weight"),
        (Self::OpenReidInception, "inception4a.branches.0.0.0.weight"),
        (Self::PaddleResnet, "conv1.conv1.conv.weight"),
        (Self::PaddleDarknet, "downsample0.conv_bn_layer.conv.weight"),
        (Self::TimmDarknet, "stem.conv1.conv.weight"),
        (Self::TorchResnet, "layer1.0.conv1.weight"),
    ];

    /// The name of the trunk's parameter at `path`, or `None` if `path` is not in the trunk.
    pub fn trunk_name(self, path: &str) -> Option<String> {
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^trunk\.stages\.(\d+)\.(\d+)\.(?:branches\.(\d+)\.)?(?:convs\.(\d+)|shortcut)\.(\w+)$")
                .expect("the pattern is valid")
        });
        let parts = PATH.captures(path)?;
        let number = |index| parts.get(index)?.as_str().parse().ok();
        let (place, leaf) =
            (Place { stage: number(1)?, block: number(2)?, branch: number(3), conv: number(4) }, &parts[5]);
        match self {
            Self::TorchResnet => torch_leaf(torch_resnet(place), leaf),
            Self::TimmDarknet => {
                let layer = timm_darknet(place);
                torch_leaf([format!("{layer}.conv"), format!("{layer}.bn")], leaf)
            }
            Self::OpenReidInception => {
                let unit = open_reid_inception(place);
                torch_leaf([format!("{unit}.0"), format!("{unit}.1")], leaf)
            }
            Self::PaddleMobilenet => {
                let name = paddle_leaf(&paddle_mobilenet(place)?, "_batch_norm", leaf)?;
                Some(name.replace(".conv.weight", "._conv.weight"))
            }
            Self::PaddleResnet => paddle_leaf(&paddle_resnet(place), "norm", leaf),
            Self::PaddleDarknet => paddle_leaf(&paddle_darknet(place), "batch_norm", leaf),
        }
    }
}

/// torchvision's name for the parameter at `path`. One outside the trunk keeps its own, which no such file has.
pub fn resnet_name(path: &str) -> String {
    Scheme::TorchResnet.trunk_name(path).unwrap_or_else(|| path.to_owned())
}

/// PaddleDetection's name for the parameter of a YOLOv3 neck or head at `path`.
pub fn paddle_neck_name(path: &str) -> Option<String> {
    let parts: Vec<&str> = path.strip_prefix("levels.")?.split('.').collect();
    let (level, leaf) = (parts[0].parse::<usize>().ok()?, parts.last()?);
    let layer = match parts[1..] {
        ["head", _] => return Some(format!("yolo_head.yolo_output.{level}.{leaf}")),
        ["lateral", _] => format!("neck.yolo_transition.{}", level - 1),
        ["route", "4", _] => format!("neck.yolo_block.{level}.conv_module.route"),
        ["route", index, _] => format!("neck.yolo_block.{level}.conv_module.conv{index}"),
        _ => format!("neck.yolo_block.{level}.tip"),
    };
    paddle_leaf(&layer, "batch_norm", leaf)
}

fn norm_leaf(leaf: &str, statistics: [&'static str; 2]) -> Option<&'static str> {
    let index = ["gain", "bias", "mean", "variance"].iter().position(|ours| *ours == leaf)?;
    Some(["weight", "bias", statistics[0], statistics[1]][index])
}

fn torch_leaf([conv, norm]: [String; 2], leaf: &str) -> Option<String> {
    match leaf {
        "weight" => Some(format!("{conv}.weight")),
        _ => Some(format!("{norm}.{}", norm_leaf(leaf, ["running_mean", "running_var"])?)),
    }
}

fn paddle_leaf(layer: &str, norm: &str, leaf: &str) -> Option<String> {
    match leaf {
        "weight" => Some(format!("{layer}.conv.weight")),
        _ => Some(format!("{layer}.{norm}.{}", norm_leaf(leaf, ["_mean", "_variance"])?)),
    }
}

fn torch_resnet(Place { stage, block, conv, .. }: Place) -> [String; 2] {
    match (stage, conv) {
        (0, _) => ["conv1".into(), "bn1".into()],
        (_, Some(conv)) => ["conv", "bn"].map(|kind| format!("layer{stage}.{block}.{kind}{}", conv + 1)),
        (_, None) => [0, 1].map(|index| format!("layer{stage}.{block}.downsample.{index}")),
    }
}

fn open_reid_inception(Place { stage, block, branch, conv }: Place) -> String {
    let (Some(branch), conv) = (branch, conv.unwrap_or(0)) else { return format!("conv{}", conv.unwrap_or(0) + 1) };
    let branches = format!("inception{}{}.branches", stage + 3, if block == 0 { 'a' } else { 'b' });
    match (block, branch) {
        // The lone convolution is its branch, and the one after the pooling comes second in its own.
        (0, 2) => format!("{branches}.2"),
        (0, 3) => format!("{branches}.3.1"),
        _ => format!("{branches}.{branch}.{conv}"),
    }
}

/// open-reid's name for the parameter of its head at `path`.
pub fn open_reid_head_name(path: &str) -> Option<String> {
    match path.strip_prefix("head.")?.split_once('.')? {
        ("embedding", leaf) => Some(format!("feat.{leaf}")),
        ("norm", leaf) => torch_leaf([String::new(), "feat_bn".into()], leaf),
        // Its triplet model's last layer goes by this name too.
        ("classifier" | "projection", leaf) => Some(format!("classifier.{leaf}")),
        _ => None,
    }
}

fn timm_darknet(Place { stage, block, conv, .. }: Place) -> String {
    match (stage, block) {
        (0, _) => "stem.conv1".into(),
        (_, 0) => format!("stages.{}.conv_down", stage - 1),
        _ => format!("stages.{}.blocks.{}.conv{}", stage - 1, block - 1, conv.unwrap_or(0) + 1),
    }
}

fn paddle_resnet(Place { stage, block, conv, .. }: Place) -> String {
    let letter = |index: usize| char::from(b'a' + index as u8);
    let layer = conv.map_or("short".into(), |conv| format!("branch2{}", letter(conv)));
    if stage == 0 { "conv1.conv1".into() } else { format!("res{0}.res{0}{1}.{layer}", stage + 1, letter(block)) }
}

fn paddle_mobilenet(Place { stage, block, conv, .. }: Place) -> Option<String> {
    let Some(stage) = stage.checked_sub(1) else { return Some("conv1".into()) };
    let (.., name) = crate::trunk::mobilenet::STAGES.get(stage)?.get(block)?;
    Some(format!("conv{name}._{}wise_conv", if conv == Some(0) { "depth" } else { "point" }))
}

fn paddle_darknet(Place { stage, block, conv, .. }: Place) -> String {
    let conv = conv.unwrap_or(0) + 1;
    match (stage, block) {
        (0, _) => "conv0".into(),
        (1, 0) => "downsample0.conv_bn_layer".into(),
        // Paddle files a stage's first convolution under the stage before.
        (_, 0) => format!("stage.{}.downsample.conv_bn_layer", stage - 2),
        (_, 1) => format!("stage.{}.basicblock0.conv{conv}", stage - 1),
        _ => format!("stage.{0}.stage.{0}.{1}.conv{conv}", stage - 1, block - 1),
    }
}
