# A tag such as v0.1.0 publishes the image, the binaries, the chart, the Helm plugin and the krew manifest.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  name:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.name.outputs.version }}
      image: ${{ steps.name.outputs.image }}
    steps:
      - uses: actions/checkout@v4
      - id: name
        name: Require the tag to be the chart's version
        run: |
          version=$(yq .version chart/Chart.yaml)
          test "$GITHUB_REF_NAME" = "v$version"
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "image=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  build:
    needs: name
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      VERSION: ${{ needs.name.outputs.version }}
      ARCH: ${{ matrix.arch }}
      TAG: ${{ needs.name.outputs.image }}:${{ needs.name.outputs.version }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - name: Build the image and try it
        run: |
          docker build --tag "$TAG" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          test "$(docker run --rm "$TAG" --version)" = "rbac-preflight $VERSION"
      - name: Take the binary from the image
        run: |
          docker cp "$(docker create "$TAG"):/rbac-preflight" .
          tar -czf "rbac-preflight-$VERSION-linux-$ARCH.tar.gz" rbac-preflight LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: rbac-preflight-*.tar.gz
          if-no-files-found: error
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: docker push "$TAG"

  desktop:
    needs: name
    strategy:
      matrix:
        include:
          - {platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin}
          - {platform: darwin-amd64, runner: macos-15-intel, target: x86_64-apple-darwin}
          - {platform: windows-amd64, runner: windows-2025, target: x86_64-pc-windows-gnu, suffix: .exe}
    runs-on: ${{ matrix.runner }}
    env:
      VERSION: ${{ needs.name.outputs.version }}
      PLATFORM: ${{ matrix.platform }}
      TARGET: ${{ matrix.target }}
      BINARY: rbac-preflight${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v4
      - name: Build the binary
        run: |
          rustup target add "$TARGET"
          cargo build --release --locked --target "$TARGET"
          cp "target/$TARGET/release/$BINARY" .
      - name: Have it find the gaps of an example
        run: |
          code=0
          "./$BINARY" check --offline --as nobody --template kiali --values examples/kiali.yaml || code=$?
          test "$code" = 1
      - run: tar -czf "rbac-preflight-$VERSION-$PLATFORM.tar.gz" "$BINARY" LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: rbac-preflight-*.tar.gz
          if-no-files-found: error

  publish:
    needs: [name, build, desktop]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ needs.name.outputs.version }}
      IMAGE: ${{ needs.name.outputs.image }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Join the two images under one tag
        run: docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
      - name: Package the chart, pointing at that image, and the plugins
        run: |
          yq --inplace '.image.repository = strenv(IMAGE) | (.image.repository | key) head_comment = ""' chart/values.yaml
          helm package chart --destination dist
          scripts/package-plugins dist "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - name: Make the release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- *gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes -- *
