# Builds every release file when a tag such as v1.2.3 is pushed, and attaches the files to that tag's release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the version, and that the changelog has it
        run: |
          test "$GITHUB_REF_NAME" = "v$(scripts/version)"
          grep --line-regexp --fixed-strings "## $(scripts/version)" CHANGELOG.md
      - name: Install Rust
        run: |
          rustup toolchain install stable --profile minimal --target aarch64-unknown-linux-gnu
          rustup default stable
      - run: make dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/

  # This job can write to the repository, so it runs no code from a build.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - name: Attach the files
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" ./* --verify-tag --notes "CHANGELOG.md has the changes and the upgrade steps."
