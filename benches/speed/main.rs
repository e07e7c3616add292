//! Times the whole process against a real API server, and prints Markdown tables.
//!
//! `cargo bench -- WORD...` runs the rows whose table or name holds one of the words. `RBAC_PREFLIGHT_CORPUS` names the
//! folder of real charts, and `RBAC_PREFLIGHT_BENCH_BINARY` another build to time.

#[path = "../../tests/support/mod.rs"]
mod support;

mod charts;
mod delay;
mod growth;
mod helm;
mod interfaces;
mod measure;
mod namespaces;
mod shapes;
mod table;

use std::path::PathBuf;

use delay::Delay;
use support::{Cluster, Identity};

struct Bench {
    cluster: Cluster,
    delay: Delay,
    binary: PathBuf,
    has_corpus: bool,
}

impl Bench {
    fn on(cluster: Cluster) -> Self {
        let built = env!("CARGO_BIN_EXE_rbac-preflight").into();
        let binary = std::env::var_os("RBAC_PREFLIGHT_BENCH_BINARY").unwrap_or(built);
        Self {
            delay: Delay::start(&cluster.server),
            cluster,
            binary: std::path::absolute(binary).unwrap(),
            has_corpus: std::env::var_os("RBAC_PREFLIGHT_CORPUS").is_some(),
        }
    }

    /// The program under test with these arguments, split at white space.
    fn preflight(&self, words: &str) -> Vec<String> {
        command_line(self.binary.clone(), words)
    }

    /// A new account that has been granted what the check `words` finds missing, and nothing else.
    fn account_that_passes(&self, namespace: &str, words: &str) -> Identity {
        self.cluster.request(
            "POST",
            "/api/v1/namespaces",
            &serde_json::json!({"metadata": {"name": namespace}}),
        );
        let account = self.cluster.account(namespace, &support::unique("bench"));
        let fix = support::Cmd::new(&self.binary)
            .words(words)
            .words("--timeout 10m -o fix")
            .env("KUBECONFIG", &account.kubeconfig);
        self.cluster
            .admin
            .kubectl("apply --server-side -f -")
            .stdin(fix.exits(1).stdout)
            .succeeds();
        self.cluster.await_authorizer();
        account
    }
}

fn command_line(program: PathBuf, words: &str) -> Vec<String> {
    std::iter::once(program.display().to_string())
        .chain(words.split_whitespace().map(str::to_owned))
        .collect()
}

/// Most managed clusters have one.
fn behind_a_webhook_authorizer() {
    const TITLE: &str = "Behind a webhook authorizer";
    if charts::COMPARED
        .iter()
        .any(|chart| table::Table::new(TITLE).wants(chart))
    {
        let cluster = support::webhook::behind_it(Cluster::private().without_audit());
        charts::beside_kubectl(&Bench::on(cluster), TITLE);
    }
}

fn main() {
    let bench = Bench::on(Cluster::private().without_audit().start());
    println!(
        "Times are medians, in ms, of the whole process. Requests and peak memory are those of a first run."
    );
    println!(
        "Round trips are the time that the 50 ms path adds, divided by 50 ms; those that parsing hides are free."
    );
    if bench.has_corpus {
        charts::beside_kubectl(&bench, "Beside kubectl's server-side dry run");
        behind_a_webhook_authorizer();
        charts::whole_corpus(&bench);
        interfaces::installers(&bench);
    } else {
        println!("\nRBAC_PREFLIGHT_CORPUS is not set, so real charts and bundles are left out.");
    }
    helm::beside_its_dry_run(&bench);
    interfaces::templates(&bench);
    interfaces::commands(&bench);
    interfaces::formats(&bench);
    interfaces::past_the_limits(&bench);
    growth::with_size(&bench);
    namespaces::many(&bench);
}
