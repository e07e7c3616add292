//! The literal kubectl commands of a pod, and the requests that they send.
