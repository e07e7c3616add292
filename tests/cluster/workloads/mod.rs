//! The rights of the pods that an install starts.
