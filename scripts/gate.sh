#!/bin/bash
# Holds every shipped scenario to its `expect` lines and to the committed baseline.
# Further options go to `sim check`: --update rewrites the baseline, --junit FILE reports.
set -euo pipefail

if (($# == 0)); then
  echo "usage: $0 SIM [--update] [OPTION...]" >&2
  exit 2
fi
root=$(dirname "$0")/..
exec "$1" check --scenario "$root"/scenarios/*.json --baseline "$root"/tests/gate/baseline.json "${@:2}"
