//! Finds NVIDIA's driver, libraries and headers: where the system has them, in a toolkit, or in pip's `nvidia` folders.
//!
//! cudarc panics at a library that it cannot load, so nothing calls it until this has loaded that library.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use cudarc::driver::result as driver;
use cudarc::driver::sys::{CUdevice_attribute, CUresult, cuDriverGetVersion};
use libloading::Library;

/// The CUDA releases that work, newest first.
const MAJORS: [i32; 2] = [13, 12];
/// The oldest driver that has every call that CubeCL makes, as CUDA numbers it.
const OLDEST_DRIVER: i32 = 12_080;

/// What was found of each part, or else a sentence with the remedy.
pub struct Installation {
    pub driver: Result<String, String>,
    pub cards: Vec<Card>,
    pub compiler: Result<String, String>,
    pub headers: Result<String, String>,
    pub cublas: Result<String, String>,
    pub cudnn: Result<String, String>,
}

pub struct Card {
    pub name: String,
    pub bytes: usize,
    /// Whether it is Ampere or later.
    pub has_bf16: bool,
}

impl Installation {
    pub fn get() -> &'static Self {
        static FOUND: OnceLock<Installation> = OnceLock::new();
        FOUND.get_or_init(Self::search)
    }

    /// Why no kernel can run, if so. cuDNN and cuBLAS only add speed.
    pub fn obstacle(&self) -> Option<&String> {
        [&self.driver, &self.compiler, &self.headers].into_iter().find_map(|part| part.as_ref().err())
    }

    fn search() -> Self {
        let started = start_driver();
        // A newer compiler writes code that an older driver cannot load.
        let newest = started.as_ref().map_or(MAJORS[0], |(version, _)| version / 1000);
        let majors = || MAJORS.into_iter().filter(move |major| *major <= newest);
        let pip = |names: [&str; 2]| {
            format!("`pip install {}`, or install the CUDA toolkit", names[usize::from(newest < 13)])
        };

        let compiler = majors().find_map(|major| load("nvrtc", major, &["nvrtc-builtins"])).ok_or_else(|| {
            format!(
                "NVRTC, which compiles the kernels, was not found; {}",
                pip(["nvidia-cuda-nvrtc", "nvidia-cuda-nvrtc-cu12"])
            )
        });
        let headers = find_headers().ok_or_else(|| {
            let remedy = pip(["nvidia-cuda-runtime nvidia-cuda-crt nvidia-cuda-cccl", "nvidia-cuda-runtime-cu12"]);
            format!("CUDA's headers were not found; {remedy}, or set CUDA_PATH to the folder above include/cuda_bf16.h")
        });
        let cublas = majors().find_map(|major| load("cublas", major, &["cublasLt"])).ok_or_else(|| {
            format!("cuBLAS was not found, so training is slower; {}", pip(["nvidia-cublas", "nvidia-cublas-cu12"]))
        });
        // cuDNN ends the process if it misses the cuBLAS of the CUDA release that it was built for.
        let has_its_cublas = |_: &String| {
            // SAFETY: it is loaded, and the call takes nothing.
            let major = unsafe { cudarc::cudnn::sys::cudnnGetCudartVersion() } as i32 / 1000;
            major <= newest && load("cublasLt", major, &[]).is_some()
        };
        let cudnn = load("cudnn", 9, &[]).filter(has_its_cublas).ok_or_else(|| {
            format!("no cuDNN 9 was found that suits the driver and has its cuBLAS, so convolutions are many times slower; `pip install nvidia-cudnn-cu{}`", newest.clamp(12, 13))
        });
        let (driver, cards) = match started {
            Ok((version, cards)) => (Ok(format!("for CUDA {}.{}", version / 1000, version % 1000 / 10)), cards),
            Err(cause) => (Err(cause), Vec::new()),
        };
        Self { driver, cards, compiler, headers, cublas, cudnn }
    }
}

/// The driver's CUDA version, and its cards.
fn start_driver() -> Result<(i32, Vec<Card>), String> {
    let mut version = 0;
    // SAFETY: the driver's library is made to be loaded, and the call only writes the version.
    if !unsafe { cudarc::driver::sys::is_culib_present() && cuDriverGetVersion(&mut version) == CUresult::CUDA_SUCCESS }
    {
        return Err("no NVIDIA driver was found; install one, and in a container pass `--gpus all`".into());
    }
    if version < OLDEST_DRIVER {
        return Err("the NVIDIA driver is too old; install release 570 or later".into());
    }
    let card = |index| {
        let device = driver::device::get(index)?;
        let generation = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
        // SAFETY: the device is the driver's own.
        let (bytes, generation) =
            unsafe { (driver::device::total_mem(device)?, driver::device::get_attribute(device, generation)?) };
        Ok(Card { name: driver::device::get_name(device)?, bytes, has_bf16: generation >= 8 })
    };
    let cards =
        driver::init().and_then(|()| (0..driver::device::get_count()?).map(card).collect::<Result<Vec<_>, _>>());
    match cards {
        Ok(cards) if !cards.is_empty() => Ok((version, cards)),
        other => Err(format!(
            "the NVIDIA driver offers no card{}; check `nvidia-smi` and CUDA_VISIBLE_DEVICES",
            other.err().map(|cause| format!(" ({:?})", cause.0)).unwrap_or_default()
        )),
    }
}

/// The folders that may hold a `lib` or an `include` of CUDA's. Python is asked only if the others do not serve.
fn roots() -> impl Iterator<Item = PathBuf> {
    static FROM_PIP: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let ask =
            |python| Command::new(python).args(["-c", "import sys; print(*sys.path[1:], sep='\\n')"]).output().ok();
        let paths = ["python3", "python"].into_iter().find_map(ask).map(|output| output.stdout).unwrap_or_default();
        let paths = String::from_utf8_lossy(&paths);
        let packages = paths.lines().filter_map(|path| Path::new(path).join("nvidia").read_dir().ok());
        packages.flatten().flatten().map(|entry| entry.path()).collect()
    });
    let named = ["CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    named
        .chain(["/usr/local/cuda", "/opt/cuda", "/usr"].map(PathBuf::from))
        .chain([()].into_iter().flat_map(|()| FROM_PIP.clone()))
}

/// Loads a library for good, after those beside it that it `needs`, and says from where. cudarc then finds it by name.
pub(super) fn load(name: &str, major: i32, needs: &[&str]) -> Option<String> {
    // SAFETY: NVIDIA's libraries are made to be loaded.
    let open = |path: &Path| unsafe { Library::new(path) }.map(std::mem::forget).is_ok();
    let file = if cfg!(windows) {
        format!("{name}64_{major}{}.dll", if name == "nvrtc" { "0_0" } else { "" })
    } else {
        format!("lib{name}.so.{major}")
    };
    if open(Path::new(&file)) {
        return Some(file);
    }
    let folders = roots().flat_map(|root| ["lib64", "lib", "bin"].map(|folder| root.join(folder)));
    let found = folders.filter(|folder| folder.join(&file).is_file()).find(|folder| {
        let beside = folder.read_dir().into_iter().flatten().flatten();
        let is_needed = |file: &str| needs.iter().any(|need| file.starts_with(&format!("lib{need}.so.{major}")));
        beside
            .filter(|entry| is_needed(&entry.file_name().to_string_lossy()))
            .for_each(|entry| _ = open(&entry.path()));
        open(&folder.join(&file))
    });
    found.map(|folder| folder.join(file).display().to_string())
}

fn find_headers() -> Option<String> {
    let root = roots().find(|root| root.join("include/cuda_bf16.h").is_file())?;
    if cubecl_cuda::install::cuda_path().as_ref() != Some(&root) {
        // SAFETY: CubeCL can be told in no other way. Rust's own readers of the environment take a lock, and this runs
        // once, before any library that reads it has been put to work.
        unsafe { env::set_var("CUDA_PATH", &root) };
    }
    Some(root.join("include").display().to_string())
}
