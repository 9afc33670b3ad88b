//! Weights from Hugging Face, by name.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use surefoot_models::weights::WeightsFile;
use ureq::tls::{RootCerts, TlsConfig};

use crate::{Error, Watch};

const FILE: &str = "model.safetensors";
const MEGABYTE: u64 = 1_000_000;
const MAX_BYTES: u64 = 20_000 * MEGABYTE;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The weights of the model `OWNER/NAME`, which are downloaded unless a cache has them.
pub fn fetch(model: &str, watch: &Watch) -> Result<PathBuf, Error> {
    let plain = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let Some((owner, name)) = model.split_once('/').filter(|(owner, name)| plain(owner) && plain(name)) else {
        return Err(Error::Refused(format!("`hf:{model}` is not a model's name; write it as hf:OWNER/NAME")));
    };
    let cache = surefoot_ops::devices::cache_folder();
    let cache = cache.ok_or_else(|| Error::refused("there is no folder for downloads; name one in SUREFOOT_CACHE"))?;
    let path = cache.join("hub").join(owner).join(name).join(FILE);
    if let Some(found) = [path.clone()].into_iter().chain(in_hub_cache(owner, name)).find(|path| path.is_file()) {
        return Ok(found);
    }
    let url = format!(
        "{}/{model}/resolve/main/{FILE}",
        variable("HF_ENDPOINT").as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/')
    );
    let outcome = download(&url, &path, watch);
    watch.check_stop()?;
    outcome.map(|()| path).map_err(|cause| {
        Error::Refused(format!("cannot get the weights at {url}: {cause}. Fetch that file elsewhere and give it as --weights FILE, or start from scratch with --weights none"))
    })
}

/// Where Hugging Face's own tools would have put the file.
fn in_hub_cache(owner: &str, name: &str) -> Option<PathBuf> {
    let home = || variable("HF_HOME").map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".cache/huggingface")));
    let folder = variable("HF_HUB_CACHE")
        .map(PathBuf::from)
        .or_else(|| Some(home()?.join("hub")))?
        .join(format!("models--{owner}--{name}"));
    let revision = fs::read_to_string(folder.join("refs/main")).ok()?;
    Some(folder.join("snapshots").join(revision.trim()).join(FILE))
}

fn download(url: &str, path: &Path, watch: &Watch) -> io::Result<()> {
    if variable("HF_HUB_OFFLINE")
        .is_some_and(|value| !["0", "false", "no", "off"].contains(&value.to_lowercase().as_str()))
    {
        return Err(io::Error::other("HF_HUB_OFFLINE is set"));
    }
    watch.begin(format!("asking for {url}"), 0);
    let mut request = ureq::get(url)
        .config()
        // The system's certificates, so that a company's proxy works as it does for other tools.
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .timeout_resolve(Some(Duration::from_secs(20)))
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_recv_response(Some(Duration::from_secs(300)))
        .build();
    if let Some(token) = variable("HF_TOKEN") {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let body = request.call().map_err(io::Error::other)?.into_body();
    watch.begin(format!("downloading {url}, in MB"), body.content_length().unwrap_or(0).div_ceil(MEGABYTE));
    let mut reader = body.into_with_config().limit(MAX_BYTES).reader();

    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut partial = tempfile::NamedTempFile::new_in(folder)?;
    for megabytes in 1.. {
        watch.check_stop().map_err(io::Error::other)?;
        if io::copy(&mut reader.by_ref().take(MEGABYTE), &mut partial)? == 0 {
            break;
        }
        watch.advance(megabytes);
    }
    partial.flush()?;
    partial.as_file().sync_all()?;
    // A proxy's error page must not be kept as the model.
    WeightsFile::open(partial.path()).map_err(|_| io::Error::other("what came is not a whole weights file"))?;
    partial.persist(path).map(drop).map_err(|error| error.error)
}
