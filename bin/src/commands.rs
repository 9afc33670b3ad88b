//! Each command as a call of the library.

use std::io::{ErrorKind, Write};
use std::path::Path;

use clap::CommandFactory;
use serde::Serialize;
use surefoot::detect::{self, Detector};
use surefoot::segment::{self, Segmenter};
use surefoot::track::{self, Start};
use surefoot::{Error, Family, Recipe, Watch, lidar, pretrain, reid};

use crate::args::{Cli, Command};
use crate::text;

/// What a command has to print, and why it then exits with an error, if it does.
#[derive(Default)]
pub struct Outcome {
    text: String,
    error: Option<Error>,
    /// That of the processes which did the job and have said all, if it started some.
    code: Option<i32>,
}

impl From<String> for Outcome {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Outcome {
    /// Returns the exit code. Of several ranks, only the one that `leads` prints.
    pub fn print(self, leads: bool) -> Result<i32, Error> {
        if self.code.is_some() || !leads {
            return Ok(self.code.unwrap_or(0));
        }
        let mut stdout = std::io::stdout().lock();
        match writeln!(stdout, "{}", self.text.trim_end()).and_then(|()| stdout.flush()) {
            // A reader such as `head` that has seen enough is not an error.
            Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
                Err(Error::Failed(format!("cannot print the result: {cause}")))
            }
            _ => self.error.map_or(Ok(0), Err),
        }
    }
}

/// Does `command` in a process for each card, if it names several and no launcher has started it. Returns their exit code.
fn spread(command: &Command, watch: &Watch) -> Result<Option<i32>, Error> {
    if watch.ranks().is_joined() {
        return match command {
            Command::Train { .. } | Command::Resume { .. } | Command::Eval { .. } => Ok(None),
            _ => Err(Error::refused("ranks share only `train`, `resume` and `eval`; run this command as one process")),
        };
    }
    let Some((device, deadline)) = command.devices().filter(|(device, _)| device.contains(',')) else {
        return Ok(None);
    };
    let program = std::env::current_exe().map_err(Error::refused)?;
    let again = || {
        let mut process = std::process::Command::new(&program);
        process.args(std::env::args_os().skip(1));
        process
    };
    surefoot::learner::launch(&device, again, deadline, watch).map(Some)
}

fn render<T: Serialize>(result: &T, json: bool, text: impl FnOnce(&T) -> String) -> Result<String, Error> {
    match json {
        true => serde_json::to_string_pretty(result)
            .map_err(|cause| Error::Failed(format!("cannot print the result: {cause}"))),
        false => Ok(text(result)),
    }
}

pub fn run(command: Command, watch: &Watch) -> Result<Outcome, Error> {
    if let Some(code) = spread(&command, watch)? {
        return Ok(Outcome { code: Some(code), ..Outcome::default() });
    }
    Ok(match command {
        Command::Demo { recipe, out, flags } => {
            let recipe = Recipe::load(recipe)?;
            let out = out.unwrap_or_else(|| Path::new("runs").join(format!("demo-{}", recipe.name())));
            let adjust = |recipe: &mut Recipe| flags.apply(recipe);
            match recipe.family() {
                Family::Detection => {
                    text::demo(&detect::demo(&recipe, &out, adjust, watch)?, text::detect::predictions)
                }
                Family::Reid => text::demo(&reid::demo(&recipe, &out, adjust, watch)?, text::reid::predictions),
                Family::Segment => {
                    text::demo(&segment::demo(&recipe, &out, adjust, watch)?, text::segment::predictions)
                }
                Family::Track => text::demo(&track::demo(&recipe, &out, adjust, watch)?, text::track::predictions),
                Family::Lidar => text::demo(&lidar::demo(&recipe, &out, adjust, watch)?, text::lidar::predictions),
                Family::Pretrain => {
                    let demo = pretrain::demo(&recipe, &out, adjust, watch)?;
                    text::summary(&demo.summary, &demo.run)
                }
            }
        }
        Command::Train { job, out } => {
            let recipe = job.recipe()?;
            let out = out.map_or_else(|| surefoot::default_folder(&recipe), Ok)?;
            text::summary(&surefoot::train(&recipe, &out, watch)?, &out)
        }
        Command::Resume { run, data, val, length, running } => {
            let adjust = |recipe: &mut Recipe| {
                recipe.move_data(&data, &val)?;
                length.apply(recipe).and_then(|()| running.apply(recipe))
            };
            text::summary(&surefoot::resume(&run, adjust, watch)?, &run)
        }
        Command::Check { job, json } => {
            let recipe = job.recipe()?;
            let inventory = |found: surefoot::Inventory| (render(&found, json, text::inventory), found.refusal);
            let (text, refusal) = match recipe.family() {
                Family::Detection => detect::check(&recipe, watch)
                    .map(|checked| (render(&checked, json, text::detect::checked), checked.refusal))?,
                Family::Reid => reid::check(&recipe, watch)
                    .map(|checked| (render(&checked, json, text::reid::checked), checked.refusal))?,
                Family::Segment => segment::check(&recipe, watch).map(inventory)?,
                Family::Track => track::check(&recipe, watch).map(inventory)?,
                Family::Lidar => lidar::check(&recipe, watch).map(inventory)?,
                Family::Pretrain => pretrain::check(&recipe, watch).map(inventory)?,
            };
            return Ok(Outcome { text: text?, error: refusal.map(Error::Refused), code: None });
        }
        Command::Eval { model, data, split, json, flags } => {
            let (split, adjust) = (split.as_deref(), |recipe: &mut Recipe| flags.apply(recipe));
            match Family::of_model(&model)? {
                Family::Detection => {
                    render(&detect::evaluate(&model, &data, split, adjust, watch)?, json, text::detect::scored)?
                }
                Family::Reid => {
                    render(&reid::evaluate(&model, &data, split, adjust, watch)?, json, text::reid::scored)?
                }
                Family::Segment => {
                    render(&segment::evaluate(&model, &data, split, adjust, watch)?, json, text::segment::scored)?
                }
                Family::Track => {
                    render(&track::evaluate(&model, &data, split, adjust, watch)?, json, text::track::scored)?
                }
                Family::Lidar => {
                    render(&lidar::evaluate(&model, &data, split, adjust, watch)?, json, text::lidar::scored)?
                }
                Family::Pretrain => {
                    render(&pretrain::evaluate(&model, &data, split, adjust, watch)?, json, text::report)?
                }
            }
        }
        Command::Predict { model, inputs, out, threshold, gallery, boxes, mask, json, flags } => {
            let adjust = |recipe: &mut Recipe| flags.apply(recipe);
            match Family::of_model(&model)? {
                family if family != Family::Reid && !gallery.is_empty() => {
                    let kind = match family {
                        Family::Detection | Family::Lidar => "a detector",
                        _ => "this model",
                    };
                    return Err(Error::Refused(format!("{kind} has no use for --gallery; leave it out")));
                }
                family if family != Family::Track && (mask.is_some() || !boxes.is_empty()) => {
                    return Err(Error::refused("only a tracker starts from --box or --mask; leave it out"));
                }
                Family::Track if threshold.is_some() => {
                    return Err(Error::refused("a tracker has no use for --threshold; leave it out"));
                }
                Family::Track => {
                    let start =
                        mask.map_or(if boxes.is_empty() { Start::Labels } else { Start::Boxes(boxes) }, Start::Mask);
                    let predictions = track::predict(&model, &inputs, &start, &out, adjust, watch)?;
                    render(&predictions, json, |predictions| text::track::predictions(predictions, &out))?
                }
                Family::Reid if threshold.is_some() => {
                    return Err(Error::refused("a re-identification model has no use for --threshold; leave it out"));
                }
                Family::Detection => {
                    let threshold = threshold.unwrap_or(Detector::DEFAULT_THRESHOLD);
                    let predictions = detect::predict(&model, &inputs, &out, threshold, adjust, watch)?;
                    render(&predictions, json, |predictions| text::detect::predictions(predictions, &out))?
                }
                Family::Reid => {
                    let predictions = reid::predict(&model, &inputs, &gallery, &out, adjust, watch)?;
                    render(&predictions, json, |predictions| text::reid::predictions(predictions, &out))?
                }
                Family::Segment => {
                    let threshold = threshold.unwrap_or(Segmenter::DEFAULT_THRESHOLD);
                    let predictions = segment::predict(&model, &inputs, &out, threshold, adjust, watch)?;
                    render(&predictions, json, |predictions| text::segment::predictions(predictions, &out))?
                }
                Family::Lidar => {
                    let adjust = |recipe: &mut Recipe| {
                        threshold
                            .map_or(Ok(()), |least| recipe.set("model.threshold", least))
                            .and_then(|()| adjust(recipe))
                    };
                    let predictions = lidar::predict(&model, &inputs, &out, adjust, watch)?;
                    render(&predictions, json, |predictions| text::lidar::predictions(predictions, &out))?
                }
                Family::Pretrain => {
                    return Err(Error::refused(
                        "a pre-trained trunk predicts nothing; give it to `train pvrcnn-plus` as --weights",
                    ));
                }
            }
        }
        Command::Doctor { device, ops, json } => {
            let diagnosis = surefoot::doctor(&device, ops, watch)?;
            let kind = if diagnosis.device.is_some() { Error::Failed } else { Error::Refused };
            return Ok(Outcome {
                text: render(&diagnosis, json, text::diagnosis)?,
                error: diagnosis.fault.map(kind),
                code: None,
            });
        }
        Command::Export { model, format, out } => {
            let format = serde_json::from_value(format.to_lowercase().into()).map_err(Error::refused)?;
            surefoot::export(&model, format, &out, watch)?
                .iter()
                .map(|path| format!("wrote {}\n", path.display()))
                .collect()
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "surefoot", &mut script);
            String::from_utf8_lossy(&script).into_owned()
        }
        Command::Recipes { recipe: Some(recipe) } => Recipe::load(recipe)?.to_string(),
        Command::Recipes { recipe: None } => text::recipes()?,
        Command::Bench { job, json } => render(&surefoot::bench(&job.recipe()?, watch)?, json, text::speed)?,
    }
    .into())
}
