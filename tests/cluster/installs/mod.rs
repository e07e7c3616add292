//! The check of an install, judged by the real installers.

mod cases;
mod corpus;
mod flux_helm;
mod flux_kustomize;
mod helm_front;
mod lasting;
mod obstacles;
mod own_rights;
mod read_only;
mod reading;
mod rollbacks;
mod take_away;

mod grant;
mod operation;
mod package;
mod random;
mod scenario;
mod scenarios;
mod stand_in;

use std::sync::Mutex;

/// `RBAC_PREFLIGHT_TEST_ONLY=REGEX` keeps the cases, charts and scenarios whose name matches.
fn selected(name: &str) -> bool {
    std::env::var("RBAC_PREFLIGHT_TEST_ONLY").map_or(true, |pattern| {
        regex::Regex::new(&pattern).unwrap().is_match(name)
    })
}

/// Judges every job on a few threads, and returns the results in order. A job that panics does not hide the others:
/// the test fails at the end, with the names of all that did.
fn judge_all<Job: Sync, Row: Send>(
    jobs: &[Job],
    threads: usize,
    name: impl Fn(&Job) -> String + Sync,
    judge: impl Fn(&Job) -> Row + Sync,
) -> Vec<Row> {
    let queue = Mutex::new(jobs.iter().filter(|job| selected(&name(job))).enumerate());
    let next = || queue.lock().unwrap().next();
    let results = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while let Some((index, job)) = next() {
                    // A thread of its own puts the job's name in the panic message.
                    let thread = std::thread::Builder::new().name(name(job));
                    let row = std::thread::scope(|own| {
                        thread.spawn_scoped(own, || judge(job)).unwrap().join()
                    });
                    let row = row.map_err(|_| name(job));
                    results.lock().unwrap().push((index, row));
                }
            });
        }
    });
    let mut results = results.into_inner().unwrap();
    results.sort_by_key(|(index, _)| *index);
    let failed: Vec<_> = results
        .iter()
        .filter_map(|(_, row)| row.as_ref().err())
        .collect();
    assert!(
        failed.is_empty(),
        "{} of {} failed: {failed:#?}",
        failed.len(),
        results.len()
    );
    assert!(!results.is_empty(), "nothing was selected");
    results.into_iter().flat_map(|(_, row)| row).collect()
}
