//! Literal kubectl commands, judged by the real kubectl.
