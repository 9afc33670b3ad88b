//! The fault policy, as tests that any recipe can be put through.
//!
//! A model family describes itself in a [`Subject`], and joins with one call of [`suite!`].

pub mod exit;
pub mod folder;
pub mod limits;
pub mod resume;
pub mod samples;
pub mod signals;
pub mod storage;
mod trial;
mod unbroken;

use std::fs;
use std::path::Path;

use surefoot_data::picture::Picture;

use self::trial::{BATCH, Trial};
use crate::support::datasets::{self, Samples};
use crate::support::{clouds, people, videos};

/// A recipe with a tiny dataset.
#[derive(Clone, Copy)]
pub struct Subject {
    pub recipe: &'static str,
    /// Flags that make a step as cheap as it can be.
    pub small: &'static str,
    /// Further flags that turn on every random choice, all of which a resumed run has to repeat.
    pub varied: &'static str,
    /// Writes a dataset with this many training and validation samples. The same numbers give the same files.
    pub write_data: fn(&Path, usize, usize) -> Samples,
    /// Stores a sample in another format than its name says, but in one that can be read.
    pub mislabel: fn(&Path),
}

/// A detection recipe on pictures of shapes.
pub fn detection(recipe: &'static str) -> Subject {
    Subject {
        recipe,
        small: "--weights none --image-size 32",
        varied: "--set model.image_size=64 --set augment.sizes=[32,64] --set augment.chain.mixup=0.5",
        write_data: datasets::shapes,
        mislabel: store_as_png,
    }
}

/// A re-identification recipe on pictures of figures.
pub fn reid(recipe: &'static str) -> Subject {
    Subject {
        recipe,
        small: "--weights none --image-size 16",
        // OIM's table and the centres are state that the optimiser knows nothing of.
        varied: "--set model.image_size=32 --set augment.crop=0.5 --set model.head.dropout=0.5 \
                 --set loss.oim=1 --set loss.centre=0.0005",
        write_data: people::listed,
        mislabel: store_as_png,
    }
}

/// A narrow DiMP on short videos.
pub fn dimp() -> Subject {
    Subject {
        recipe: "dimp18",
        small: "--weights none --image-size 32 --set model.features=4 --set model.width=8 --set model.inner_steps=1 \
                --set data.epoch=auto --set augment.train_frames=1 --set augment.test_frames=1 \
                --set model.boxes.first_steps=1 --set model.boxes.refine_steps=1 --set score.frames=3",
        varied: "--set augment.flip=0.5 --set augment.colour=1 --set augment.random_targets=0.5",
        write_data: videos::stills,
        mislabel: store_as_png,
    }
}

/// Likewise for RTS, in one stage.
pub fn rts() -> Subject {
    Subject {
        recipe: "rts50",
        small: "--weights none --image-size 32 --set model.trunk=resnet18 --set model.features=4 --set model.width=8 \
                --set model.inner_steps=1 --set data.epoch=auto --set augment.test_frames=1 --set train.stages=[] \
                --set model.masks.mask_first_steps=1 --set model.masks.instance_first_steps=1 --set score.frames=3",
        ..dimp()
    }
}

/// A narrow SoftGroup on small rooms. Nothing is left to be measured, so that a file is first met in training.
pub fn segment() -> Subject {
    Subject {
        recipe: "softgroup",
        small: "--set model.channels=4 --set model.levels=2 --set model.voxel=0.1 --set train.stages=[] \
                --set model.mean_sizes=[0,40,40,40] --set model.inputs={colours=true,intensities=false,positions=true} \
                --set data.labels.classes=[{name='floor',role='background',values=[0]},{name='a',values=[1]},{name='b',values=[2]},{name='c',values=[3]}]",
        varied: "--set model.parts=2 --set augment.max_points=300 --set augment.paste=2 --set model.grouping.min_points=1",
        write_data: clouds::linked_rooms,
        mislabel: clouds::store_as_pcd,
    }
}

/// A narrow PV-RCNN on small streets. As above, nothing is left to be measured.
pub fn lidar() -> Subject {
    Subject {
        recipe: "pvrcnn",
        small: "--set model.trunk.width=1 --set model.trunk.range=[0,-6.4,-2.7,12.8,6.4,1.3] --set model.trunk.voxel=[0.4,0.4,0.16] \
                --set model.trunk.voxel_cap=[400,4000] --set model.keypoints=16 --set model.trained_proposals=2 --set augment.paste=false",
        varied: "--set augment.paste=true",
        write_data: clouds::streets,
        mislabel: clouds::store_as_npy,
    }
}

/// Likewise for its trunk alone, but wide enough for a signal to arrive while its checkpoint is written.
pub fn pretrain() -> Subject {
    Subject {
        recipe: "pointcontrast",
        small: "--set model.trunk.width=16 --set model.trunk.range=[0,-6.4,-2.7,12.8,6.4,1.3] --set model.trunk.voxel=[0.4,0.4,0.16] \
                --set model.trunk.voxel_cap=[400,4000]",
        varied: "",
        ..lidar()
    }
}

fn store_as_png(image: &Path) {
    let png = image.with_extension("png");
    Picture::open(image).unwrap().save(&png).unwrap();
    fs::rename(png, image).unwrap();
}

/// Makes the module `$name`, with every test of the suite for `$subject`.
macro_rules! suite {
    ($name:ident: $subject:expr) => {
        $crate::conformance::suite! { @tests $name, $subject;
            resume::a_stop_after_every_step_changes_no_bit,
            resume::fifty_kills_change_no_bit,
            resume::an_unclean_death_is_reported,
            resume::moved_data_resumes,
            resume::a_finished_run_can_be_extended,
            signals::each_signal_saves_and_stops,
            signals::a_second_ctrl_c_leaves_at_once,
            #[cfg(target_os = "linux")]
            signals::a_hangup_saves_and_stops_unless_it_is_ignored,
            samples::bad_files_are_named_once_and_replaced,
            samples::a_mended_file_is_tried_again,
            samples::too_many_bad_files_fail_the_run,
            samples::an_unreadable_validation_sample_makes_the_score_incomplete,
            storage::a_damaged_checkpoint_gives_way_to_an_older_one,
            storage::a_run_with_no_whole_checkpoint_is_refused,
            storage::a_failed_write_loses_nothing,
            storage::a_checkpoint_comes_before_each_evaluation,
            folder::a_second_process_is_locked_out,
            folder::a_finished_run_is_left_as_it_is,
            folder::another_job_is_refused,
            limits::a_diverging_run_fails_with_finite_weights,
            limits::the_watchdog_names_the_stalled_stage,
            limits::too_little_memory_is_refused_or_shrinks_the_prefetch,
            exit::closed_streams_lose_no_run,
            exit::twenty_short_runs_exit_promptly,
            #[ignore = "takes minutes; twenty of these runs are tested by default"]
            exit::two_hundred_short_runs_exit_promptly,
        }
    };
    (@tests $name:ident, $subject:expr; $($(#[$attribute:meta])* $module:ident::$test:ident,)*) => {
        mod $name {
            use super::*;
            $(
                #[test]
                $(#[$attribute])*
                fn $test() {
                    $crate::conformance::$module::$test($subject);
                }
            )*
        }
    };
}
pub(crate) use suite;
