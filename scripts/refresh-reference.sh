#!/bin/bash
# Rewrites everything committed that comes from the program's own output: results/reference, the
# baseline of the shipped scenarios, and the tables of docs/metrics.md and docs/claims.md.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --release --locked
sim=target/release/sim
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir -p results/reference
for scenario in scenarios/*.json; do
  name=$(basename "$scenario" .json)
  "$sim" --scenario "$scenario" --out "$scratch/$name" --no-charts >/dev/null
  cp "$scratch/$name/summary.csv" "results/reference/$name.csv"
done
"$sim" --scenario mass_expiry --out "$scratch/charted" >/dev/null
cp "$scratch/charted/charts/stale_bytes_over_time.png" results/reference/mass_expiry.png
"$sim" plot "$scratch/guided_expiry" --log >/dev/null
cp "$scratch/guided_expiry/charts/stale_memory_against_cpu.png" results/reference/guided_expiry.png

scripts/gate.sh "$sim" --update
UPDATE_METRICS=1 cargo test --locked --test docs metrics
UPDATE_CLAIMS=1 cargo test --locked --test gate claims
