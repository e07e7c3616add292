//! Manifests are read as their installer reads them.
