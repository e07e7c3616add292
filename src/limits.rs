//! The stated limits on input. Each is far above real inputs, and is set for a run with 512 MiB. Past one, it exits 2.

/// All manifests of one flag together.
pub const MANIFEST_BYTES: u64 = 100_000_000;
/// One values file or one template.
pub const TEXT_BYTES: u64 = 16_000_000;
/// The documents and list items of one values file, with those of the texts inside it.
pub const VALUES_DOCUMENTS: usize = 10_000;
/// The nodes of all values files and `--set` flags together. A run holds about eight copies of them.
pub const VALUES_NODES: usize = 500_000;
/// What a map counts as in values and in what a template prints. Even the smallest has room for eleven entries.
pub const NODES_PER_MAP: usize = 10;
/// The objects of one flag together.
pub const OBJECTS: usize = 100_000;
pub const NESTING: usize = 128;
/// A little less, so that serde_json reads a document back.
pub const DOCUMENT_NESTING: usize = NESTING - 2;
pub const NODES_PER_DOCUMENT: usize = 1_000_000;
/// What aliases may add to one file.
pub const ALIASED_NODES: usize = 250_000;
/// All `%TAG` lines of one document.
pub const TAG_DIRECTIVE_BYTES: usize = 4_000;
pub const TEMPLATE_STEPS: u64 = 3_000_000;
/// All values that a template prints, and any one that it keeps in a `mutable` or gives to one of our filters.
pub const PRINTED_NODES: usize = 1_000_000;
/// What one use of `interpolate` may add: more than the API server takes for one object.
pub const INTERPOLATED_BYTES: usize = 2_000_000;
/// Counted before duplicates are removed.
pub const PERMISSIONS: usize = 1_000_000;
/// One line of an audit log. An event has at most two bodies of 3 MB, or the answer to a list.
pub const AUDIT_EVENT_BYTES: u64 = 32_000_000;
/// The different requests of the identity in an audit log.
pub const AUDIT_REQUESTS: usize = 50_000;
/// The names kept for one verb, resource and namespace. Past that, the need is for any name.
pub const AUDIT_NAMES: usize = 500;
/// The different roles and bindings that the identity wrote, and their size.
pub const AUDIT_WRITES: usize = 10_000;
pub const AUDIT_WRITE_BYTES: usize = 16_000_000;
/// The highest list index of `--set`, as in Helm.
pub const SET_INDEX: usize = 65_536;
