//! One run of a real installer, with the requests that it sent.

use super::tally::Repeat;
use crate::installs::grant::Permission;
use crate::installs::scenario::Stage;
use crate::support::{Cluster, Request, Run};

/// Some refusals show only as a wait that never ends, so a command that should fail gets this many seconds.
pub const IMPATIENT: u64 = 4;

pub struct Real {
    pub run: Run,
    pub requests: Vec<Request>,
}

impl Real {
    pub fn run(cluster: &Cluster, stage: &Stage, seconds: u64, repeats: &mut Vec<Repeat>) -> Self {
        let mark = cluster.audit_mark();
        let finished = stage.operation().finish(cluster, &stage.account, seconds);
        if finished.outran_its_crds {
            repeats.push(Repeat::CrdRace);
        }
        let mut requests = cluster.requests_since(mark, &stage.account.username);
        // The check's last events may be written after the mark.
        requests.retain(|request| !request.is_the_checks());
        let run = finished.run;
        Self { run, requests }
    }

    /// Whether it timed out with no sign of a refusal. A slow machine must not pass for one.
    pub fn may_only_be_slow(&self, taken: &Permission) -> bool {
        let says = |words| self.run.stderr.contains(words);
        let is_refusal = |request: &Request| request.status == 403 && taken.serves(request);
        let timed_out = self.run.code != 0 && (says("timed out") || says("deadline"));
        timed_out && !says("is forbidden") && !self.requests.iter().any(is_refusal)
    }
}
