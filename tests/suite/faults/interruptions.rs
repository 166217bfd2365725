//! However an import ends, its archive is sound, and a rerun ends as an uninterrupted run does.

use crate::support::{IMPORT, Scratch, export, read_chain};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::{
    collections::BTreeSet,
    fs,
    io::Write,
    os::unix::process::ExitStatusExt,
    process::Stdio,
    time::{Duration, Instant},
};

const TRANSACTIONS: u64 = 1500;

/// An uninterrupted import, to compare others with.
struct Reference {
    scratch: Scratch,
    blocks: u64,
    duration: Duration,
}

impl Reference {
    fn new() -> Self {
        let scratch = Scratch::with_chain_files(TRANSACTIONS);
        let start = Instant::now();
        let blocks = scratch.json(IMPORT)["blocks"].as_u64().unwrap();
        Self { scratch, blocks, duration: start.elapsed() }
    }

    /// A folder with the same input files, and no archive.
    fn twin(&self) -> Scratch {
        let twin = self.scratch.with_same_genesis();
        fs::copy(self.scratch.path("chain.rlp"), twin.path("chain.rlp")).unwrap();
        twin
    }

    /// Requires that a rerun records just what is missing, and ends with the same archive.
    #[track_caller]
    fn resumes(&self, twin: &Scratch) {
        let held = sound_height(twin).unwrap_or(0);
        let rerun = twin.json(IMPORT);
        assert_eq!([&rerun["skipped"], &rerun["blocks"]], [held, self.blocks - held]);
        assert_eq!(sound_height(twin), Some(self.blocks));
        assert!(twin.records() == self.scratch.records(), "the records differ");
        let state = |scratch: &Scratch| -> Vec<_> {
            scratch.archive().state_rows(Vec::new()).map(Result::unwrap).collect()
        };
        assert!(state(twin) == state(&self.scratch), "the stored world states differ");
    }
}

/// Requires that the archive passes `verify`, and returns its last block.
#[track_caller]
fn sound_height(scratch: &Scratch) -> Option<u64> {
    if !scratch.path("substate-data/FORMAT").exists() {
        return None;
    }
    assert_eq!(scratch.json(&["verify"])["fault_count"], 0);
    scratch.archive().ranges().unwrap().last()
}

#[test]
fn an_import_survives_a_hundred_kills() {
    const SIGKILL: i32 = 9;
    let reference = Reference::new();
    let mut twin = reference.twin();
    let mut rng = ChaCha8Rng::seed_from_u64(9);
    let mut kills = 0;
    let mut heights = BTreeSet::new();
    let mut window = reference.duration;
    while kills < 100 {
        let mut import = twin.command(IMPORT).stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(window.mul_f64(rng.random_range(0.0..1.0)));
        import.kill().unwrap();
        let status = import.wait().unwrap();
        assert!(status.success() || status.signal() == Some(SIGKILL), "{status}");
        kills += u32::from(!status.success());

        // An archive takes kill after kill, also while it recovers, until it is whole. The window
        // follows the machine's load, so that most kills fall inside a run.
        let height = sound_height(&twin);
        let has_advanced = heights.insert(height);
        if height == Some(reference.blocks) {
            reference.resumes(&twin);
            (twin, window) = (reference.twin(), window.mul_f64(0.8));
        } else if !has_advanced {
            window = window.mul_f64(1.05);
        }
    }
    reference.resumes(&twin);
    assert!(heights.len() > 10, "the kills should fall all over the import: {heights:?}");
}

#[test]
#[cfg_attr(not(private_mounts), ignore = "needs `unshare --map-root-user --mount`")]
fn an_import_survives_a_full_disk() {
    // The disk exists only for this script, which therefore checks it, and copies the archive out.
    let script = r#"mkdir disk && mount -t tmpfs -o "size=$KIB"k none disk || exit 9
        "$@" --archive disk/archive; status=$?
        "$1" verify --archive disk/archive >/dev/null && cp -r disk/archive substate-data || exit 8
        exit $status"#;
    let reference = Reference::new();
    let mut heights = BTreeSet::new();
    // From too little to create the database, to enough for everything but the last flush.
    for kib in [4, 32, 128, 256, 384, 512, 640, 768, 896] {
        let twin = reference.twin();
        let mut import = twin.script(&["unshare", "--map-root-user", "--mount"], script, IMPORT);
        let output = import.env("KIB", kib.to_string()).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{kib} KiB: {message}");
        assert!(message.contains("No space left on device"), "{kib} KiB: {message}");
        heights.insert(sound_height(&twin));
        reference.resumes(&twin);
    }
    assert!(heights.len() > 3 && heights.contains(&Some(reference.blocks)), "{heights:?}");
}

#[test]
fn an_import_survives_a_file_that_is_cut_short() {
    let reference = Reference::new();
    let blocks = read_chain(&reference.scratch.path("chain.rlp"));
    let whole = export(&blocks);
    let twenty = export(&blocks[..20]).len();
    let import_cut = |bytes: &[u8], phrase: &str| {
        let twin = reference.twin();
        twin.write("cut", bytes);
        twin.refuses(&[&IMPORT[..3], &["cut"]].concat(), &["cut: at byte ", phrase]);
        let height = sound_height(&twin);
        reference.resumes(&twin);
        height
    };

    // Inside the length of a block, inside its header, and one byte short of the end.
    for (length, height) in
        [(twenty + 1, 20), (twenty + 100, 20), (whole.len() - 1, reference.blocks - 1)]
    {
        let phrase = format!("{length}: the file is cut short");
        assert_eq!(import_cut(&whole[..length], &phrase), Some(height));
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&whole).unwrap();
    for packed in [gzip.finish().unwrap(), zstd::encode_all(&whole[..], 1).unwrap()] {
        let height = import_cut(&packed[..packed.len() * 3 / 4], "incomplete").unwrap();
        assert!((1..reference.blocks).contains(&height));
    }
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn an_era1_file_is_whole_only_with_its_index() {
    let sepolia = |name: &str| crate::support::shared(&format!("chains/sepolia/{name}"));
    let [genesis, era1] = ["genesis.json", "sepolia-00000-643a00f7.era1"].map(sepolia);
    let scratch = Scratch::new();
    let bytes = fs::read(&era1).unwrap();
    // The index is a record's header, the first block's number, 8,192 offsets and their count.
    for length in [bytes.len() / 2, bytes.len() - 8 * (1 + 1 + 8192 + 1)] {
        scratch.write("cut.era1", &bytes[..length]);
        let place = format!("cut.era1: at byte {length}: the file is cut short");
        scratch.refuses(&["record", "--genesis", &genesis, "cut.era1"], &[&place]);
        assert!(sound_height(&scratch) > Some(4000));
    }
    assert_eq!(scratch.json(&["record", "--genesis", &genesis, &era1])["skipped"], 8191);
}
