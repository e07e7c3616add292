//! Wall time, requests and peak memory of one command line.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::Bench;
use crate::delay::ROUND_TRIP;
use crate::support::proxy::{Action, Proxy};
use crate::support::{Cmd, Folder, Helm, Identity, file};

/// A cell takes up to this many runs while this much time lasts. The slowest cells are a single run.
type Runs = [(usize, Duration); 2];

const FEW: Runs = [
    (3, Duration::from_secs(4)),
    (15, Duration::from_millis(400)),
];
/// For the figures that a ratio is made of, which has the noise of both.
pub const MANY: Runs = [(3, Duration::from_secs(15)), (100, Duration::from_secs(5))];

pub struct Figures {
    pub near_ms: f64,
    /// None for a command that sends no request.
    pub far_ms: Option<f64>,
    requests: usize,
    peak_mib: f64,
}

impl Figures {
    pub const HEADS: [&str; 5] = ["loopback", "50 ms", "round trips", "requests", "peak MiB"];

    pub fn cells(&self) -> Vec<String> {
        let round_trips = self
            .far_ms
            .map(|far| (far - self.near_ms).max(0.0) / milliseconds(ROUND_TRIP));
        vec![
            format!("{:.0}", self.near_ms),
            self.far_ms
                .map_or_else(String::new, |far| format!("{far:.0}")),
            round_trips.map_or_else(String::new, |count| format!("{count:.1}")),
            self.requests.to_string(),
            format!("{:.0}", self.peak_mib),
        ]
    }
}

impl Bench {
    pub fn measure(&self, identity: &Identity, line: &[String], code: i32) -> Figures {
        self.measure_with(FEW, identity, line, code)
    }

    /// Every run must exit with `code`, so that no figure is that of an early failure.
    pub fn measure_with(
        &self,
        runs: Runs,
        identity: &Identity,
        line: &[String],
        code: i32,
    ) -> Figures {
        // One home for all runs: kubectl keeps its discovery cache there, as it does for a user.
        let home = Folder::new();
        let run = |wrapper: &[&str], kubeconfig: &Path| {
            let mut words = wrapper
                .iter()
                .copied()
                .chain(line.iter().map(String::as_str));
            let command = Cmd::new(words.next().unwrap())
                .args(words)
                .env("HELM_BIN", Helm::V4.path());
            let command = command
                .env("RBAC_PREFLIGHT_TIMEOUT", "10m")
                .env("HOME", home.path())
                .env("KUBECONFIG", kubeconfig);
            let started = Instant::now();
            command.exits(code);
            started.elapsed()
        };

        let proxy = Proxy::start(&identity.kubeconfig, |_| Action::Forward);
        let peak = file("");
        run(
            &[
                "time",
                "--quiet",
                "--format=%M",
                "--output",
                peak.path().to_str().unwrap(),
            ],
            &proxy.kubeconfig(),
        );
        let peak_kib: f64 = std::fs::read_to_string(peak.path())
            .unwrap()
            .trim()
            .parse()
            .expect("GNU time prints KiB");
        let requests = proxy.calls().len();

        let far = file(
            std::fs::read_to_string(&identity.kubeconfig)
                .unwrap()
                .replace(&self.cluster.server, &self.delay.url),
        );
        Figures {
            near_ms: median_ms(runs, || run(&[], &identity.kubeconfig)),
            far_ms: (requests > 0).then(|| median_ms(runs, || run(&[], far.path()))),
            requests,
            peak_mib: peak_kib / 1024.0,
        }
    }
}

fn median_ms(runs: Runs, run: impl Fn() -> Duration) -> f64 {
    let mut times = Vec::new();
    while runs
        .iter()
        .any(|(count, time)| times.len() < *count && times.iter().sum::<Duration>() < *time)
    {
        times.push(run());
    }
    times.sort();
    milliseconds(times[times.len() / 2])
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
