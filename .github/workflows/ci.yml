# Lint and tests. The tests that need ../shared skip here; .ci/run has them all.
# This file passes actionlint, and has never run on GitHub.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - run: go mod tidy -diff
      - run: .ci/vet
      - uses: golangci/golangci-lint-action@v8
      - run: pipx run ruff check .
      - run: pipx run ruff format --check .

  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - name: Install the shells that completion is tested in
        run: sudo apt-get update -q && sudo apt-get install -qy --no-install-recommends zsh fish
      - run: go test ./...
      - run: go test -race -timeout 20m ./...
        env:
          GORACE: atexit_sleep_ms=0
      - uses: goreleaser/goreleaser-action@v6
        with:
          version: "~> v2"
          install-only: true
      - name: Unpack an archive, and go install
        run: go test -timeout 20m ./tools/release
        env:
          KERNSPAN_TEST_ALL: "1"
