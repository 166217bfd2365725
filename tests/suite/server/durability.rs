use super::{endless, progressing, untimed};
use crate::support::{Scratch, nodes::wait_for, signal};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use std::{
    io,
    num::NonZeroUsize,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};
use substate_archive::EncodedBlock;
use substate_jobs::{
    JobError, Monitor, Progress, Run, StudyJob, Workspace, studies::replay::Replay,
};
use substate_model::{Selection, TxKind};
use substate_tests::Service;

const EAGER: &str = "workers = 1\ncheckpoint_every = '1ms'\n";

fn outcome(server: &Service, id: u64) -> (Value, String) {
    let mut job = server.finished(id);
    assert_eq!(job["status"], "succeeded", "{job}");
    (untimed(job["result"].take()), server.text(&format!("/v1/jobs/{id}/rows.jsonl")))
}

#[test]
fn twenty_kills_change_neither_results_nor_rows() {
    let scratch = Scratch::with_sample(20_000);
    for number in [3, 30, 60] {
        scratch.alter(number, |block| block.transactions[0].output.gas_used = 1);
    }
    let request = json!({ "type": "replay" });
    let mut server = scratch.serve(EAGER);
    let expected = outcome(&server, server.submit(&request));
    assert_eq!((&expected.0["mismatched"], expected.1.lines().count()), (&3.into(), 20_000));

    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(4);
    let mut id = server.submit(&request);
    let mut kills = 0;
    let mut after_checkpoint = 0;
    while kills < 20 || after_checkpoint < 10 {
        // Three kills in a row without a checkpoint between them would fail the job.
        if kills % 2 == 0 {
            let stored = server.job(id)["rows"]["stored"].take();
            wait_for("a checkpoint", || {
                let job = server.job(id);
                (job["rows"]["stored"] != stored || job["finished_at"].is_string()).then_some(())
            });
        }
        std::thread::sleep(Duration::from_micros(random.random_range(0..30_000)));
        let job = server.job(id);
        if job["finished_at"].is_string() {
            assert!(outcome(&server, id) == expected, "job {id} differs");
            id = server.submit(&request);
        } else {
            after_checkpoint += usize::from(job["rows"]["stored"] != 0);
        }
        drop(server);
        kills += 1;
        server = scratch.serve(EAGER);
        let resumed = server.job(id);
        assert!(
            job["id"] != id || resumed["rows"]["stored"].as_u64() >= job["rows"]["stored"].as_u64()
        );
    }
    assert!(outcome(&server, id) == expected);
    assert_eq!(server.job(id)["restarts"], 0);
}

#[test]
fn a_killed_recording_reports_what_an_unbroken_one_does() {
    let scratch = Scratch::with_chain_files(10_000);
    let expected = scratch.json(&[crate::support::IMPORT, &["--archive", "other"]].concat());
    let settings = "[sources.files]\ngenesis = 'genesis.json'\npaths = ['chain.rlp']";
    let server = scratch.serve(settings);
    let id = server.submit(&json!({ "type": "record", "source": "files" }));
    progressing(&server, id);
    drop(server);
    assert_eq!(outcome(&scratch.serve(settings), id).0, untimed(expected));
}

/// Leaves a job of many passes unfinished, with its first pass behind it.
fn interrupted(scratch: &Scratch, server: Service, request: &Value) -> u64 {
    let id = server.submit(request);
    let passes = request["repeat"].as_f64().unwrap();
    wait_for("a pass", || {
        (server.job(id)["progress"]["fraction"].as_f64()? * passes > 1.0).then_some(())
    });
    let Service(mut node) = server;
    signal(&node.process, "TERM");
    assert!(
        node.process.wait().unwrap().success(),
        "{:?}",
        std::fs::read_to_string(scratch.path("substate-under-test.log"))
    );
    id
}

#[test]
fn sigterm_saves_a_checkpoint() {
    let scratch = Scratch::with_sample(1000);
    let never = "checkpoint_every = '1h'";
    let id = interrupted(&scratch, scratch.serve(never), &endless());
    let job = scratch.serve(never).job(id);
    assert_eq!((&job["status"], &job["rows"]["stored"]), (&"processing".into(), &1000.into()));
}

#[test]
fn an_interruption_between_passes_saves_a_checkpoint() {
    struct Interrupter<'a>(&'a AtomicBool, usize);
    impl Monitor for Interrupter<'_> {
        fn progress(&mut self, progress: Progress) {
            self.0.store(progress.fraction == Some(0.5), SeqCst);
        }

        fn checkpoint(&mut self, _: Vec<u8>) -> io::Result<()> {
            self.1 += 1;
            Ok(())
        }
    }

    let scratch = Scratch::with_sample(100);
    let cancel = &std::sync::Arc::new(AtomicBool::new(false));
    let workspace = &Workspace::new(scratch.path("substate-data"), NonZeroUsize::MIN);
    let monitor = &mut Interrupter(cancel, 0);
    let job = StudyJob {
        options: Replay { repeat: Some(2), ..Replay::default() },
        ..StudyJob::default()
    };
    let ending = Run { workspace, scope: None, resume: None, cancel, monitor }.job(&job);
    assert!(matches!(ending, Err(JobError::Interrupted)));
    assert_eq!(monitor.1, 1);
}

#[test]
fn a_sample_is_drawn_on_from_its_checkpoint() {
    /// Keeps the checkpoints that come before any transaction has run.
    #[derive(Default)]
    struct Keeper {
        is_running: bool,
        checkpoints: Vec<Vec<u8>>,
    }
    impl Monitor for Keeper {
        fn progress(&mut self, _: Progress) {
            self.is_running = true;
        }

        fn wants_checkpoint(&mut self) -> bool {
            !self.is_running
        }

        fn checkpoint(&mut self, bytes: Vec<u8>) -> io::Result<()> {
            self.checkpoints.push(bytes);
            Ok(())
        }
    }

    let scratch = Scratch::with_sample(10_000);
    let cancel = &std::sync::Arc::new(AtomicBool::new(false));
    let job = StudyJob::<Replay> {
        selection: Selection { sample: Some(5), kind: vec![TxKind::Call], ..Selection::default() },
        ..StudyJob::default()
    };
    let run = |workers: usize, resume: Option<&[u8]>| {
        let workspace = &Workspace::new(scratch.path("substate-data"), workers.try_into().unwrap());
        let mut keeper = Keeper::default();
        let report = Run { workspace, scope: None, resume, cancel, monitor: &mut keeper }.job(&job);
        let mut report = serde_json::to_value(report.unwrap()).unwrap();
        (report["seconds"], report["passes"]) = Default::default();
        (report, keeper.checkpoints)
    };
    let (whole, checkpoints) = run(1, None);
    assert!(whole["transactions"] == 5 && checkpoints.len() > 2);
    for (done, checkpoint) in (1..).zip(&checkpoints) {
        let (resumed, later) = run(4, Some(checkpoint));
        assert_eq!(resumed, whole);
        assert_eq!(later.len(), checkpoints.len() - done);
    }
}

#[test]
fn another_engine_starts_a_job_over() {
    let scratch = Scratch::with_sample(1000);
    let id = interrupted(&scratch, scratch.serve(""), &endless());
    let server = scratch.serve_with_engine("mispriced", "");
    let resumed = outcome(&server, id);
    assert_eq!(server.job(id)["restarts"], 1);
    assert!(resumed.0["mismatched"] != 0 && resumed == outcome(&server, server.submit(&endless())));
}

#[test]
fn a_job_keeps_its_range_and_starts_over_only_if_that_is_reorganised() {
    let scratch = Scratch::with_sample(2000);
    let blocks = scratch.records();
    let last = blocks.len() as u64 - 1;
    let late = blocks.last().unwrap();
    let reorganise = |number: u64, new: Option<&substate_model::BlockRecord>| {
        let mut writer = scratch.writer();
        let mut write = writer.begin().unwrap();
        if scratch.archive().summary(number).unwrap().is_some() {
            write.remove_block(number).unwrap();
        }
        if let Some(block) = new {
            write.put_block(&EncodedBlock::new(block).unwrap(), |_| None).unwrap();
        }
        write.commit().unwrap();
    };
    reorganise(last, None);
    let server = scratch.serve(EAGER);
    let [whole, early] =
        [endless(), json!({ "type": "replay", "repeat": 10_000, "blocks": "1-30" })]
            .map(|job| server.submit(&job));
    let held = 2000 - late.transactions.len();
    wait_for("a pass", || (server.job(whole)["rows"]["stored"] == held).then_some(()));

    // A faulty block after the range is none of the job's business, but one inside it ends the job.
    for number in [last, last - 1] {
        let mut block = blocks[number as usize].clone();
        block.transactions[0].output.gas_used = 1;
        reorganise(number, Some(&block));
    }
    let (result, rows) = outcome(&server, whole);
    assert_eq!((&result["transactions"], &result["mismatched"]), (&held.into(), &1.into()));
    assert_eq!((rows.lines().count(), rows.matches("false").count()), (held, 1));
    assert_eq!([whole, early].map(|id| server.job(id)["restarts"].take()), [1, 0]);
}
