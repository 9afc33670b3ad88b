//! The command line. Flags are short ways to change a recipe's settings.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use surefoot::data::Rect;
use surefoot::{Error, Recipe};

/// Vision training that does not fall over, hang or lie.
///
/// Exit codes: 0 finished; 1 failed; 2 refused before starting; 128 + the signal when stopped and saved.
#[derive(Parser)]
#[command(name = "surefoot", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Draw a small dataset with a few damaged files, train on it, and show the result
    #[command(after_help = "Examples:\n  surefoot demo\n  surefoot demo dimp18")]
    Demo {
        /// A built-in recipe or a TOML file
        #[arg(default_value = "yolov3-tiny")]
        recipe: PathBuf,
        /// Where everything goes [default: runs/demo-<recipe>]
        #[arg(long)]
        out: Option<PathBuf>,
        #[command(flatten)]
        flags: TrainFlags,
    },
    /// Check, train, evaluate and save. Run again, it resumes
    #[command(
        after_help = "Examples:\n  surefoot train yolov3-resnet18 cells --epochs 20\n  surefoot train reid-resnet50 market --device cuda:0,1\n  surefoot train yolov3 cells --weights yolov3.weights"
    )]
    Train {
        #[command(flatten)]
        job: Job,
        /// The run folder [default: runs/<recipe>-<data name>]
        #[arg(long, value_name = "RUN")]
        out: Option<PathBuf>,
    },
    /// Go on with a run, or extend a finished one
    #[command(after_help = "Example:\n  surefoot resume runs/cells --steps 5000")]
    Resume {
        /// The run folder
        run: PathBuf,
        /// Where the data lies now, if it has moved
        data: Vec<PathBuf>,
        /// Likewise for validation data from elsewhere
        #[arg(long, value_name = "DATA")]
        val: Vec<PathBuf>,
        #[command(flatten)]
        length: Length,
        #[command(flatten)]
        running: RunFlags,
    },
    /// Read every file, and report counts, repairs and faults
    #[command(after_help = "Example:\n  surefoot check yolov3 cells --json")]
    Check {
        #[command(flatten)]
        job: Job,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    /// Score a model on labelled data
    #[command(after_help = "Example:\n  surefoot eval runs/cells cells --split test")]
    Eval {
        /// A run folder or a weights file
        model: PathBuf,
        /// A dataset
        data: PathBuf,
        /// The split to score [default: the run's validation data]
        #[arg(long)]
        split: Option<String>,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        flags: ModelFlags,
    },
    /// Find objects in images or point clouds, follow them through a video, or embed people and match them in a gallery
    #[command(
        after_help = "Examples:\n  surefoot predict runs/cells photos/ clip.mp4 --out pictures\n  surefoot predict runs/people queries/ --gallery gallery/\n  surefoot predict runs/tracker clip.mp4 --box 205,151,17,50"
    )]
    Predict {
        /// A run folder or a weights file
        model: PathBuf,
        /// Images or clouds, and folders of them, or videos. For a tracker: a video, a folder of frames, or a dataset
        #[arg(required = true, value_name = "INPUT")]
        inputs: Vec<PathBuf>,
        /// Where predictions.json and the pictures go
        #[arg(long, value_name = "DIR", default_value = "predictions")]
        out: PathBuf,
        /// The least score that is kept [default: 0.25, or a LiDAR model's own]
        #[arg(long, value_name = "X")]
        threshold: Option<f32>,
        /// For people: images, and folders of them, to rank for each input
        #[arg(long, value_name = "DIR")]
        gallery: Vec<PathBuf>,
        /// For a tracker: an object's left, top, width and height in the first frame. Repeat it for more objects
        #[arg(long = "box", value_name = "X,Y,W,H", value_parser = first_box, allow_hyphen_values = true)]
        boxes: Vec<Rect>,
        /// For a tracker: a PNG of the objects in the first frame
        #[arg(long, value_name = "FILE", conflicts_with = "boxes")]
        mask: Option<PathBuf>,
        /// Print the predictions as JSON too
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        flags: ModelFlags,
    },
    /// Write a model as a file for other programs
    #[command(
        after_help = "Examples:\n  surefoot export runs/cells --format onnx --out cells.onnx\n  surefoot export runs/cells --format darknet --out cells.weights"
    )]
    Export {
        /// A run folder or a weights file
        model: PathBuf,
        /// onnx is for YOLOv3 and re-identification, darknet for YOLOv3, and safetensors for all
        #[arg(long, value_parser = ["onnx", "darknet", "safetensors"], ignore_case = true)]
        format: String,
        /// The file to write. Darknet's .cfg and .names go beside it
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Print a shell's completions
    #[command(
        after_help = "Example:\n  surefoot completions bash > ~/.local/share/bash-completion/completions/surefoot"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// List the built-in recipes, or print one as commented TOML
    #[command(after_help = "Example:\n  surefoot recipes yolov3-tiny > mine.toml")]
    Recipes {
        /// A built-in recipe or a TOML file
        recipe: Option<PathBuf>,
    },
    /// Measure training and prediction speed on this device
    #[command(after_help = "Example:\n  surefoot bench yolov3 --batch 8")]
    Bench {
        #[command(flatten)]
        job: Job,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    /// List the devices and libraries that were found, and how to get the missing ones
    #[command(after_help = "Example:\n  surefoot doctor --device cuda --ops")]
    Doctor {
        /// The device to open
        #[arg(long, default_value = "auto")]
        device: String,
        /// Hold every tuned op on that device against its portable body on the CPU
        #[arg(long)]
        ops: bool,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
}

impl Command {
    /// The device and the ranks' deadline of a command that ranks can share. One that is at fault says so when it runs.
    pub fn devices(&self) -> Option<(String, std::time::Duration)> {
        let (mut recipe, flags) = match self {
            Self::Train { job, .. } => return job.recipe().ok()?.devices().ok(),
            Self::Resume { run, running, .. } => (Recipe::load(run.join("recipe.toml")).ok()?, &running.device),
            Self::Eval { flags, .. } => (Recipe::load("yolov3").ok()?, &flags.device),
            _ => return None,
        };
        set_if(&mut recipe, "device.kind", flags.device.as_ref()).ok()?;
        flags.set.iter().for_each(|assignment| _ = recipe.assign(assignment));
        recipe.devices().ok()
    }
}

fn first_box(text: &str) -> Result<Rect, String> {
    let fields = text.split([',', ';', ' ', '\t']).filter(|field| !field.is_empty());
    match fields.map(str::parse).collect::<Result<Vec<f32>, _>>().as_deref() {
        Ok(&[x, y, width, height]) => Ok(Rect::new(x, y, x + width, y + height)),
        _ => Err("write the left, top, width and height in pixels, such as 205,151,17,50".into()),
    }
}

#[derive(Args)]
pub struct Job {
    /// A built-in recipe or a TOML file
    recipe: PathBuf,
    /// Datasets, as their owners or a labelling tool laid them out
    data: Vec<PathBuf>,
    #[command(flatten)]
    flags: TrainFlags,
}

#[derive(Args)]
pub struct TrainFlags {
    /// Validation data from elsewhere
    #[arg(long, value_name = "DATA")]
    val: Vec<PathBuf>,
    /// Where to start: FILE, RUN, hf:OWNER/NAME or none
    #[arg(long)]
    weights: Option<String>,
    #[command(flatten)]
    length: Length,
    /// Samples in a batch, over all ranks. The default learning rate scales with it
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    /// One fixed size in place of multi-scale. For people and trackers it is the height. Not for clouds
    #[arg(long, value_name = "N")]
    image_size: Option<u32>,
    /// The peak learning rate
    #[arg(long, value_name = "X")]
    lr: Option<f64>,
    /// Decides the first weights, the order and the augmentation
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    running: RunFlags,
}

#[derive(Args)]
pub struct Length {
    /// The whole length in steps. Warm-up and milestones scale with it
    #[arg(long, value_name = "N", conflicts_with = "epochs")]
    steps: Option<u64>,
    /// The whole length in epochs
    #[arg(long, value_name = "N")]
    epochs: Option<u64>,
}

#[derive(Args)]
pub struct RunFlags {
    /// Do not score the model
    #[arg(long)]
    no_eval: bool,
    /// Steps between checkpoints [default: every five minutes, and before each evaluation]
    #[arg(long, value_name = "N")]
    checkpoint_every: Option<u64>,
    #[command(flatten)]
    device: DeviceFlags,
}

#[derive(Args)]
pub struct DeviceFlags {
    /// auto, cpu, cuda[:N], tch[:cpu|N] or wgpu[:N]. cuda:0,1 starts a process for each card
    #[arg(long)]
    device: Option<String>,
    /// The format of convolutions. auto is bf16 where the hardware has it
    #[arg(long, value_parser = ["auto", "f32", "bf16"], ignore_case = true)]
    precision: Option<String>,
    /// The loader's threads
    #[arg(long, value_name = "N")]
    workers: Option<usize>,
    /// Any recipe setting, such as train.optimiser.ema=0.999
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

#[derive(Args)]
pub struct ModelFlags {
    /// Another size than the model's own
    #[arg(long, value_name = "N")]
    image_size: Option<u32>,
    #[command(flatten)]
    device: DeviceFlags,
}

impl ModelFlags {
    pub fn apply(&self, recipe: &mut Recipe) -> Result<(), Error> {
        set_if(recipe, "model.image_size", self.image_size)?;
        self.device.apply(recipe)
    }
}

fn set_if(recipe: &mut Recipe, key: &str, value: Option<impl serde::Serialize>) -> Result<(), Error> {
    value.map_or(Ok(()), |value| recipe.set(key, value))
}

impl Job {
    pub fn recipe(&self) -> Result<Recipe, Error> {
        let mut recipe = Recipe::load(&self.recipe)?;
        if !self.data.is_empty() {
            recipe.set_data(&self.data)?;
        }
        self.flags.apply(&mut recipe)?;
        Ok(recipe)
    }
}

impl TrainFlags {
    pub fn apply(&self, recipe: &mut Recipe) -> Result<(), Error> {
        if !self.val.is_empty() {
            recipe.set_validation(&self.val)?;
        }
        self.image_size.map_or(Ok(()), |size| recipe.set_image_size(size))?;
        set_if(recipe, "model.weights", self.weights.as_ref())?;
        set_if(recipe, "train.batch", self.batch)?;
        set_if(recipe, "train.optimiser.lr", self.lr)?;
        set_if(recipe, "train.seed", self.seed)?;
        self.length.apply(recipe)?;
        self.running.apply(recipe)
    }
}

impl Length {
    pub fn apply(&self, recipe: &mut Recipe) -> Result<(), Error> {
        set_if(recipe, "train.epochs", self.epochs)?;
        set_if(recipe, "train.steps", self.epochs.map(|_| "auto"))?;
        set_if(recipe, "train.steps", self.steps)
    }
}

impl RunFlags {
    pub fn apply(&self, recipe: &mut Recipe) -> Result<(), Error> {
        set_if(recipe, "runtime.evaluate", self.no_eval.then_some(false))?;
        set_if(recipe, "runtime.checkpoint_every", self.checkpoint_every)?;
        self.device.apply(recipe)
    }
}

impl DeviceFlags {
    pub fn apply(&self, recipe: &mut Recipe) -> Result<(), Error> {
        set_if(recipe, "device.kind", self.device.as_ref())?;
        set_if(recipe, "device.precision", self.precision.as_ref())?;
        set_if(recipe, "runtime.workers", self.workers)?;
        self.set.iter().try_for_each(|assignment| recipe.assign(assignment))
    }
}
