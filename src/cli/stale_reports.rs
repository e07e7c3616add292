//! A run that writes no report removes the files that it was to write, or an earlier run's pass would stand for it.
//!
//! It reads the raw command line, because that may be the very thing that could not be parsed.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::args::Cli;
use crate::source::kube_folder;

const OUTPUT_VARIABLE: &str = "RBAC_PREFLIGHT_OUTPUT";
/// How reports begin, in the formats that no input resembles.
const REPORT_OPENINGS: [&str; 10] = [
    "PASS  ",
    "FAIL  ",
    "UNKNOWN  ",
    "PASS: ",
    "FAIL: ",
    "UNKNOWN: ",
    "{\n  \"schemaVersion\": ",
    "{\n  \"conditions\": [",
    "{\n  \"$schema\": \"https://schemastore.azurewebsites.net/schemas/json/sarif",
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"rbac-preflight\"",
];

pub fn remove(command_line: &[OsString]) {
    let text = |word: &OsString| word.to_string_lossy().into_owned();
    // An installer's own -o names no report, and may name an input, as in `-o jsonpath-file=FILE`.
    let (ours, installers) = Cli::split_at_installer(command_line);
    let words: Vec<String> = ours.iter().skip(1).map(text).collect();
    let (mut outputs, mut others) = split_outputs(&words);
    others.extend(installers.iter().map(text));
    if outputs.is_empty() {
        outputs.extend(env::var(OUTPUT_VARIABLE));
    }
    let inputs = possible_inputs(others);
    for output in outputs {
        if let Some((_format, file)) = output.split_once('=') {
            remove_unless_input(Path::new(file), &inputs);
        }
    }
}

/// The values of `-o`, and all other words.
fn split_outputs(words: &[String]) -> (Vec<String>, Vec<String>) {
    let (mut outputs, mut others) = (Vec::new(), Vec::new());
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let rest = ["--output", "-o", "-vo"]
            .into_iter()
            .find_map(|flag| word.strip_prefix(flag));
        match rest {
            Some("") => outputs.extend(words.next().cloned()),
            Some(rest) if rest.starts_with('=') => outputs.push(rest[1..].to_owned()),
            Some(rest) if !word.starts_with("--") => outputs.push(rest.to_owned()),
            _ => others.push(word.clone()),
        }
    }
    (outputs, others)
}

/// Every file and folder that another word or a variable could name, as in `-fFILE` or `--set-file a=FILE,b=FILE`.
fn possible_inputs(mut words: Vec<String>) -> Vec<PathBuf> {
    for (name, value) in env::vars_os() {
        let name = name.to_string_lossy();
        let is_ours = name.starts_with("RBAC_PREFLIGHT_") && name != OUTPUT_VARIABLE;
        if is_ours || ["KUBECONFIG", "KUBERC", "HELM_KUBECAFILE"].contains(&name.as_ref()) {
            words.push(value.to_string_lossy().into_owned());
        }
    }
    let mut paths = vec![PathBuf::from("/dev/stdin")];
    paths.extend(kube_folder().map(|folder| folder.join("config")));
    for word in &words {
        paths.push(word.into());
        let attached = ["-f", "-Rf", "-k"].map(|flag| word.strip_prefix(flag));
        paths.extend(attached.into_iter().flatten().map(PathBuf::from));
        paths.extend(word.split_once('=').map(|(_, value)| PathBuf::from(value)));
        paths.extend(word.split(['=', ',', ':']).map(PathBuf::from));
        paths.extend(env::split_paths(word));
    }
    // The root is a value such as `--set path=/`, and no input.
    paths.retain(|path| path.parent().is_some());
    paths
        .iter()
        .filter_map(|path| path.canonicalize().ok())
        .collect()
}

fn remove_unless_input(named: &Path, inputs: &[PathBuf]) {
    let Ok(file) = named.canonicalize() else {
        return;
    };
    if !file.is_file()
        || is_a_stream(named, &file)
        || inputs.iter().any(|input| is_read_from(input, &file))
    {
        return;
    }
    // A link stays, and a file that is mounted by itself cannot go. Either is emptied.
    if named.is_symlink() || fs::remove_file(&file).is_err() {
        _ = File::create(&file);
    }
}

/// `/dev/stdout` leads to a plain file where the shell has redirected it.
fn is_a_stream(named: &Path, file: &Path) -> bool {
    let is_standard = |stream: &&str| {
        Path::new(stream)
            .canonicalize()
            .is_ok_and(|target| target == file)
    };
    named.starts_with("/dev/fd")
        || named.starts_with("/proc")
        || ["/dev/stdout", "/dev/stderr"].iter().any(is_standard)
}

/// A chart or a folder of manifests often has reports in it too.
fn is_read_from(input: &Path, file: &Path) -> bool {
    file == input || (file.starts_with(input) && !opens_as_a_report(file))
}

fn opens_as_a_report(file: &Path) -> bool {
    let mut opening = Vec::new();
    let read = File::open(file).and_then(|file| file.take(128).read_to_end(&mut opening));
    read.is_ok()
        && REPORT_OPENINGS
            .iter()
            .any(|known| opening.starts_with(known.as_bytes()))
}
