# Alpine's Rust links musl, and statically. A static glibc can crash when it looks up a name.
ARG RUST_IMAGE=rust:1.95-alpine
FROM $RUST_IMAGE AS build
RUN if command -v apk; then apk add --no-cache musl-dev; fi
WORKDIR /src
COPY . .
# Naming the target keeps crt-static away from proc macros, which cannot be built with it.
RUN --mount=type=cache,id=rbac-preflight-target,target=/src/target,sharing=locked \
    --mount=type=cache,id=rbac-preflight-crates,target=/usr/local/cargo/registry,sharing=locked \
    target=${CARGO_BUILD_TARGET:-$(rustc --print host-tuple)} && \
    RUSTFLAGS="-C target-feature=+crt-static" cargo build --release --locked --target "$target" && \
    cp "target/$target/release/rbac-preflight" /rbac-preflight

# The templates and the CA roots are inside the binary.
FROM scratch
LABEL org.opencontainers.image.title="rbac-preflight" \
      org.opencontainers.image.version="0.1.0" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /rbac-preflight /rbac-preflight
COPY LICENSE /LICENSE
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/rbac-preflight"]
