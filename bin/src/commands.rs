//! Each command as a call of the library.

use std::io::{ErrorKind, Write};
use std::path::Path;

use serde::Serialize;
use surefoot::{Error, Recipe, Watch};

use crate::args::Command;
use crate::text;

/// What a command has to print, and why it then exits with an error, if it does.
pub struct Outcome {
    text: String,
    error: Option<Error>,
}

impl From<String> for Outcome {
    fn from(text: String) -> Self {
        Self { text, error: None }
    }
}

impl Outcome {
    pub fn print(self) -> Result<(), Error> {
        let mut stdout = std::io::stdout().lock();
        match writeln!(stdout, "{}", self.text.trim_end()).and_then(|()| stdout.flush()) {
            // A reader such as `head` that has seen enough is not an error.
            Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
                Err(Error::Failed(format!("cannot print the result: {cause}")))
            }
            _ => self.error.map_or(Ok(()), Err),
        }
    }
}

fn render<T: Serialize>(result: &T, json: bool, text: impl FnOnce(&T) -> String) -> Result<String, Error> {
    match json {
        true => serde_json::to_string_pretty(result)
            .map_err(|cause| Error::Failed(format!("cannot print the result: {cause}"))),
        false => Ok(text(result)),
    }
}

pub fn run(command: Command, watch: &Watch) -> Result<Outcome, Error> {
    Ok(match command {
        Command::Demo { recipe, out, flags } => {
            let recipe = Recipe::load(recipe)?;
            let out = out.unwrap_or_else(|| Path::new("runs").join(format!("demo-{}", recipe.name())));
            text::demo(&surefoot::demo(&recipe, &out, |recipe| flags.apply(recipe), watch)?)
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
            let checked = surefoot::check(&job.recipe()?, watch)?;
            return Ok(Outcome {
                text: render(&checked, json, text::checked)?,
                error: checked.refusal.map(Error::Refused),
            });
        }
        Command::Eval { model, data, split, json, flags } => render(
            &surefoot::evaluate(&model, &data, split.as_deref(), |recipe| flags.apply(recipe), watch)?,
            json,
            text::scored,
        )?,
        Command::Predict { model, inputs, out, threshold, json, flags } => {
            let predictions = surefoot::predict(&model, &inputs, &out, threshold, |recipe| flags.apply(recipe), watch)?;
            render(&predictions, json, |predictions| text::predictions(predictions, &out))?
        }
        Command::Doctor { device, ops, json } => {
            let diagnosis = surefoot::doctor(&device, ops, watch)?;
            let kind = if diagnosis.device.is_some() { Error::Failed } else { Error::Refused };
            return Ok(Outcome { text: render(&diagnosis, json, text::diagnosis)?, error: diagnosis.fault.map(kind) });
        }
        Command::Recipes { recipe: Some(recipe) } => Recipe::load(recipe)?.to_string(),
        Command::Recipes { recipe: None } => text::recipes()?,
        Command::Bench { job, json } => render(&surefoot::bench(&job.recipe()?, watch)?, json, text::speed)?,
    }
    .into())
}
