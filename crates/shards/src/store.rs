use crate::{ShardError, credentials};
use alloy_primitives::Bytes;
use object_store::{
    Error, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, RetryConfig, UpdateVersion,
    local::LocalFileSystem, path::Path,
};
use std::{
    collections::HashMap,
    env, fmt,
    fs::{self, File},
    path::PathBuf,
    sync::{Arc, LazyLock},
    time::Duration,
};
use tokio::runtime::{Builder, Runtime};
use url::Url;

/// S3 repeats parts of a request in its refusal.
const SECRETS: [&str; 3] = ["AWS_SESSION_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"];
/// The library's 30 seconds cover a whole transfer, which is too little for a shard.
const TRANSFER_TIMEOUT: &str = "30min";
const RETRY_TIMEOUT: Duration = Duration::from_secs(60);

/// Never dropped, so that a store may be dropped in async code.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("store").enable_all().build().expect("a thread starts")
});

/// A folder, or a prefix in a bucket.
#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    prefix: Path,
    /// Set if it is a folder.
    folder: Option<PathBuf>,
    address: String,
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}

impl Store {
    /// Takes a path, a `file://` URL or an `s3://` URL, and touches nothing yet.
    pub fn open(address: &str) -> Result<Self, ShardError> {
        if !address.contains("://") {
            return Self::folder(address.as_ref());
        }
        let url = Url::parse(address).map_err(|_| ShardError::Address)?;
        let is_plain =
            url.username().is_empty() && url.password().is_none() && url.query().is_none();
        match url.scheme() {
            "file" if is_plain => {
                Self::folder(&url.to_file_path().map_err(|()| ShardError::Address)?)
            }
            "s3" if is_plain => Self::bucket(&url),
            _ => Err(ShardError::Address),
        }
    }

    fn folder(path: &std::path::Path) -> Result<Self, ShardError> {
        let address = path.display().to_string();
        let unusable = |error: &dyn fmt::Display| failure(address.clone(), error);
        let path = std::path::absolute(path).map_err(|error| unusable(&error))?;
        // Object names cannot have `..`, so the part that exists is resolved first.
        let resolved = path
            .ancestors()
            .find_map(|base| Some(base.canonicalize().ok()?.join(path.strip_prefix(base).ok()?)));
        let prefix = Path::from_absolute_path(resolved.as_ref().unwrap_or(&path))
            .map_err(|error| unusable(&error))?;
        Ok(Self {
            objects: Arc::new(LocalFileSystem::new().with_fsync(true)),
            prefix,
            folder: Some(path),
            address,
        })
    }

    fn bucket(url: &Url) -> Result<Self, ShardError> {
        let address = url.to_string();
        let mut builder = credentials::builder(env::vars_os())
            .map_err(|problem| failure(address.clone(), &problem))?
            .with_bucket_name(url.host_str().ok_or(ShardError::Address)?)
            .with_retry(RetryConfig { retry_timeout: RETRY_TIMEOUT, ..RetryConfig::default() });
        if env::var_os("AWS_TIMEOUT").is_none() {
            let key = object_store::ClientConfigKey::Timeout;
            let key = object_store::aws::AmazonS3ConfigKey::Client(key);
            builder = builder.with_config(key, TRANSFER_TIMEOUT);
        }
        let objects = Arc::new(builder.build().map_err(|error| failure(address.clone(), &error))?);
        let prefix = Path::from_url_path(url.path()).map_err(|_| ShardError::Address)?;
        Ok(Self { objects, prefix, folder: None, address })
    }

    /// Its folder, unless it is in a bucket.
    pub fn local_folder(&self) -> Option<&std::path::Path> {
        self.folder.as_deref()
    }

    /// Where it is, for people.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Where an object is, for people.
    pub fn place(&self, name: &str) -> String {
        format!("{}/{name}", self.address.trim_end_matches('/'))
    }

    fn path(&self, name: &str) -> Path {
        self.prefix.parts().chain(Path::from(name).parts()).collect()
    }

    /// An object's content, if it exists.
    pub fn get(&self, name: &str) -> Result<Option<Bytes>, ShardError> {
        Ok(self.get_versioned(name)?.map(|(bytes, _)| bytes))
    }

    pub(crate) fn get_versioned(
        &self,
        name: &str,
    ) -> Result<Option<(Bytes, UpdateVersion)>, ShardError> {
        let read = RUNTIME.block_on(async {
            let found = self.objects.get(&self.path(name)).await?;
            let e_tag = found.meta.e_tag.clone();
            let version = found.meta.version.clone();
            Ok((Bytes(found.bytes().await?), UpdateVersion { e_tag, version }))
        });
        match read {
            Err(Error::NotFound { .. }) => Ok(None),
            read => read.map(Some).map_err(|error| failure(self.place(name), &error)),
        }
    }

    /// Whether an object exists.
    pub fn has(&self, name: &str) -> Result<bool, ShardError> {
        match RUNTIME.block_on(self.objects.head(&self.path(name))) {
            Err(Error::NotFound { .. }) => Ok(false),
            found => found.map(|_| true).map_err(|error| failure(self.place(name), &error)),
        }
    }

    /// The objects directly under `folder`, by their names from the top.
    pub(crate) fn list(&self, folder: &str) -> Result<HashMap<String, ObjectMeta>, ShardError> {
        let listed = RUNTIME.block_on(self.objects.list_with_delimiter(Some(&self.path(folder))));
        let objects = listed.map_err(|error| failure(self.place(folder), &error))?.objects;
        let name = |object: &ObjectMeta| {
            let file = object.location.filename().unwrap_or_default();
            if folder.is_empty() { file.to_owned() } else { format!("{folder}/{file}") }
        };
        Ok(objects.into_iter().map(|object| (name(&object), object)).collect())
    }

    /// Keeps other publishers out of a folder, which has no conditional write to do that.
    ///
    /// It also removes what a publisher that was killed had begun to write.
    pub(crate) fn lock(&self) -> Result<Option<File>, ShardError> {
        let Some(folder) = &self.folder else { return Ok(None) };
        let opened = fs::create_dir_all(folder).and_then(|()| File::open(folder));
        let lock = opened.map_err(|error| failure(self.address.clone(), &error))?;
        lock.try_lock().map_err(|error| match error {
            fs::TryLockError::WouldBlock => ShardError::Locked(self.address.clone()),
            fs::TryLockError::Error(error) => failure(self.address.clone(), &error),
        })?;
        for file in fs::read_dir(folder.join("shards")).into_iter().flatten().flatten() {
            if file.file_name().to_string_lossy().contains(".shard#") {
                fs::remove_file(file.path())
                    .map_err(|error| failure(self.place("shards"), &error))?;
            }
        }
        Ok(Some(lock))
    }

    /// Writes an object, which appears whole or not at all.
    pub fn put(&self, name: &str, bytes: Vec<u8>) -> Result<(), ShardError> {
        let written = RUNTIME.block_on(self.objects.put(&self.path(name), bytes.into()));
        written.map(drop).map_err(|error| failure(self.place(name), &error))
    }

    /// Writes an object unless it has changed since it was `seen`, or seen to be absent.
    pub(crate) fn replace(
        &self,
        name: &str,
        bytes: Vec<u8>,
        seen: Option<UpdateVersion>,
    ) -> Result<UpdateVersion, ShardError> {
        let path = self.path(name);
        let payload = object_store::PutPayload::from(bytes);
        let put = |mode: PutMode| {
            RUNTIME.block_on(self.objects.put_opts(&path, payload.clone(), mode.into()))
        };
        let written = match put(seen.map_or(PutMode::Create, PutMode::Update)) {
            // A folder has no conditional write, and is locked instead.
            Err(Error::NotImplemented { .. }) => put(PutMode::Overwrite),
            written => written,
        };
        written.map(UpdateVersion::from).map_err(|error| match error {
            Error::AlreadyExists { .. } | Error::Precondition { .. } => {
                ShardError::Overtaken(self.place(name))
            }
            error => failure(self.place(name), &error),
        })
    }

    /// Removes an object, if it exists.
    pub fn delete(&self, name: &str) -> Result<(), ShardError> {
        match RUNTIME.block_on(self.objects.delete(&self.path(name))) {
            Ok(()) | Err(Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(failure(self.place(name), &error)),
        }
    }
}

fn failure(place: String, error: &dyn fmt::Display) -> ShardError {
    let secrets = SECRETS.iter().filter_map(|name| env::var(name).ok());
    let problem = (secrets.filter(|secret| !secret.is_empty()))
        .fold(error.to_string(), |text, secret| text.replace(&secret, "[hidden]"));
    ShardError::Store { place, problem }
}
