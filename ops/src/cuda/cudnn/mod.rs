//! Convolutions through cuDNN. Each shape is planned once.

mod descriptor;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ptr::null_mut;
use std::rc::Rc;

use burn::tensor::DType;
use cudarc::cudnn::sys::cudnnBackendAttributeName_t::*;
use cudarc::cudnn::sys::cudnnBackendDescriptorType_t::*;
use cudarc::cudnn::sys::cudnnBackendNumericalNote_t::*;
use cudarc::cudnn::sys::{self, cudnnBackendHeurMode_t, cudnnDataType_t};

use super::queue::Address;
use super::scratch::{Lane, Scratch};
use crate::cube::conv::{Geometry, Product};
use descriptor::{Behaviour, Descriptor, Note, Pointer, check};

/// How many of cuDNN's suggestions are looked at.
const SUGGESTIONS: usize = 24;
/// An engine that wants more working memory than this is passed over.
const MAX_SCRATCH: usize = 1 << 30;
/// The names of a call's two factors and its result.
const IDS: [i64; 3] = [1, 2, 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub product: Product,
    pub geometry: Geometry,
    pub dtype: DType,
}

struct Plan {
    descriptor: Descriptor,
    scratch: usize,
    /// cuDNN does not promise that a plan outlives what it was made from.
    _sources: Rc<Vec<Descriptor>>,
}

pub struct Dnn {
    handle: sys::cudnnHandle_t,
    plans: HashMap<Call, Plan>,
}

impl Dnn {
    pub fn new() -> Result<Self, String> {
        let mut handle = null_mut();
        // SAFETY: it only writes the handle.
        check(unsafe { sys::cudnnCreate(&mut handle) }).map(|()| Self { handle, plans: HashMap::new() })
    }

    pub fn convolve(
        &mut self,
        call: Call,
        buffers: [Address; 3],
        lane: Lane,
        scratch: &mut Scratch,
    ) -> Result<(), String> {
        let handle = self.handle;
        // SAFETY: both are live.
        check(unsafe { sys::cudnnSetStream(handle, lane.0.cast()) })?;
        let plan = match self.plans.entry(call) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(choose(handle, call)?),
        };
        plan.execute(handle, buffers, scratch.of(lane, plan.scratch)?)
    }
}

impl Plan {
    fn new(handle: sys::cudnnHandle_t, config: &Descriptor, sources: &Rc<Vec<Descriptor>>) -> Result<Self, String> {
        let descriptor = Descriptor::new(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)?
            .with(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, &[handle])?
            .with(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, &[config.raw()])?
            .finish()?;
        let mut scratch = [0i64];
        descriptor.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, &mut scratch)?;
        Ok(Self { descriptor, scratch: scratch[0] as usize, _sources: sources.clone() })
    }

    fn execute(&self, handle: sys::cudnnHandle_t, buffers: [Address; 3], workspace: Address) -> Result<(), String> {
        let arguments = Descriptor::new(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)?
            .with(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, &buffers.map(Pointer))?
            .with(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, &IDS)?
            .with(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, &[Pointer(workspace)])?
            .finish()?;
        // SAFETY: the buffers have the plan's sizes, and stay in place until the stream has passed this call.
        check(unsafe { sys::cudnnBackendExecute(handle, self.descriptor.raw(), arguments.raw()) })
    }
}

/// The first of cuDNN's suggestions that suits. They are not timed, so that every run makes the same choice.
fn choose(handle: sys::cudnnHandle_t, call: Call) -> Result<Plan, String> {
    use cudnnBackendHeurMode_t::{CUDNN_HEUR_MODE_A as FASTEST, CUDNN_HEUR_MODE_FALLBACK as GENERAL};
    let mut cause = "it suggests none".to_owned();
    for (mode, is_strict) in [(FASTEST, true), (GENERAL, true), (FASTEST, false), (GENERAL, false)] {
        let Ok((sources, found)) = suggest(handle, call, mode).map_err(|error| cause = error) else { continue };
        let plan = |config| match is_strict && !is_sound(config)? {
            true => Ok(None),
            false => Plan::new(handle, config, &sources).map(Some),
        };
        let mut plans =
            sources[..found].iter().filter_map(|config| plan(config).map_err(|error| cause = error).ok()?);
        if let Some(plan) = plans.find(|plan| plan.scratch <= MAX_SCRATCH) {
            if !is_strict {
                tracing::debug!("cuDNN has no exact and repeatable engine for {call:?}: {cause}");
            }
            return Ok(plan);
        }
    }
    Err(format!("cuDNN has no engine for {call:?}: {cause}"))
}

/// This many configurations of engines, best first, followed by the descriptors that they refer to.
fn suggest(
    handle: sys::cudnnHandle_t,
    call: Call,
    mode: cudnnBackendHeurMode_t,
) -> Result<(Rc<Vec<Descriptor>>, usize), String> {
    let (graph, parts) = describe(handle, call)?;
    let heuristic = Descriptor::new(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)?
        .with(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, &[graph.raw()])?
        .with(CUDNN_ATTR_ENGINEHEUR_MODE, &[mode])?
        .finish()?;
    let configs: Vec<_> =
        (0..SUGGESTIONS).map(|_| Descriptor::new(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)).collect::<Result<_, _>>()?;
    let found = heuristic
        .get(CUDNN_ATTR_ENGINEHEUR_RESULTS, &mut configs.iter().map(Descriptor::raw).collect::<Vec<_>>())?
        .len();
    Ok((Rc::new(configs.into_iter().chain([heuristic, graph]).chain(parts).collect()), found))
}

/// Whether an engine sums in f32, gives the same result each time, and need not be compiled first.
fn is_sound(config: &Descriptor) -> Result<bool, String> {
    let engine = Descriptor::new(CUDNN_BACKEND_ENGINE_DESCRIPTOR)?;
    config.get(CUDNN_ATTR_ENGINECFG_ENGINE, &mut [engine.raw()])?;
    let unwanted = [
        CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
        CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION,
        CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS,
    ]
    .map(|note| Note(note as u32));

    let compiled = Behaviour(sys::cudnnBackendBehaviorNote_t::CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION as u32);
    let is_exact =
        !engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, &mut [Note(0); 32])?.iter().any(|note| unwanted.contains(note));

    Ok(is_exact && !engine.get(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, &mut [Behaviour(0); 32])?.contains(&compiled))
}

/// A channels-last tensor.
fn tensor(shape: [usize; 4], dtype: DType, id: i64) -> Result<Descriptor, String> {
    let [batch, height, width, channels] = shape.map(|size| size as i64);
    let format =
        if dtype == DType::BF16 { cudnnDataType_t::CUDNN_DATA_BFLOAT16 } else { cudnnDataType_t::CUDNN_DATA_FLOAT };
    Descriptor::new(CUDNN_BACKEND_TENSOR_DESCRIPTOR)?
        .with(CUDNN_ATTR_TENSOR_DATA_TYPE, &[format])?
        .with(CUDNN_ATTR_TENSOR_DIMENSIONS, &[batch, channels, height, width])?
        .with(CUDNN_ATTR_TENSOR_STRIDES, &[height * width * channels, 1, width * channels, channels])?
        .with(CUDNN_ATTR_TENSOR_UNIQUE_ID, &[id])?
        .with(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, &[16i64])?
        .finish()
}

/// The graph of the one operation, and the descriptors that it refers to.
fn describe(
    handle: sys::cudnnHandle_t,
    Call { product, geometry, dtype }: Call,
) -> Result<(Descriptor, [Descriptor; 5]), String> {
    let (input, kernel, output) = (geometry.input.array(), geometry.kernel, geometry.output().array());
    let (kind, shapes, names) = match product {
        Product::Forward => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
            [input, kernel, output],
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
            ],
        ),
        Product::InputGradient => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
            [output, kernel, input],
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
            ],
        ),
        Product::WeightGradient => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
            [output, input, kernel],
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
            ],
        ),
    };
    let [left, right, result] = [0, 1, 2].map(|which| tensor(shapes[which], dtype, IDS[which]));
    let (left, right, result) = (left?, right?, result?);
    let (padding, stride) = ([geometry.padding as i64; 2], [geometry.stride as i64; 2]);
    let convolution = Descriptor::new(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)?
        .with(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, &[cudnnDataType_t::CUDNN_DATA_FLOAT])?
        .with(CUDNN_ATTR_CONVOLUTION_CONV_MODE, &[sys::cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION])?
        .with(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, &[2i64])?
        .with(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, &padding)?
        .with(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, &padding)?
        .with(CUDNN_ATTR_CONVOLUTION_DILATIONS, &[1i64; 2])?
        .with(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, &stride)?
        .finish()?;
    let operation = Descriptor::new(kind)?
        .with(names[0], &[left.raw()])?
        .with(names[1], &[right.raw()])?
        .with(names[2], &[result.raw()])?
        .with(names[3], &[convolution.raw()])?
        .with(names[4], &[1f32])?
        .with(names[5], &[0f32])?
        .finish()?;
    let graph = Descriptor::new(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)?
        .with(CUDNN_ATTR_OPERATIONGRAPH_OPS, &[operation.raw()])?
        .with(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, &[handle])?
        .finish()?;
    Ok((graph, [operation, convolution, left, right, result]))
}
