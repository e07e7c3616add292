//! Table tests of the judge, the rights and the timeline, which need no server.

mod cluster;
mod judge;
mod rights;
mod survival;
mod timeline;
