#!/usr/bin/env bash
# Calibrates each given server, verifies every case in tests/real/cases on it, and prints the
# errors. It takes about two minutes a server, and needs a quiet machine.
#
# It measures, and ends with a list of the cases that had an error beyond its tolerance. It fails
# if a case could not be played. To hold one case to its tolerances, run `sim verify` on it.
#
# usage: scripts/compare-with-servers.sh SERVER_BINARY...
#
#   SIM       the program (default: a release build of this repository)
#   OUT       the folder for costs and results (default: results/real); costs there are reused
#   CASES     the names of the cases to play (default: all)
#   FAKETIME_LIBRARY  the path of libfaketimeMT.so.1; without it clock jumps are left out
set -euo pipefail

if [ $# -eq 0 ]; then
    echo "usage: $0 SERVER_BINARY..." >&2
    exit 2
fi
root=$(cd "$(dirname "$0")/.." && pwd)
if [ -z "${SIM:-}" ]; then
    cargo build --release --quiet --manifest-path "$root/Cargo.toml"
    SIM=${CARGO_TARGET_DIR:-$root/target}/release/sim
fi
read -ra cases <<<"${CASES:-$(basename -s .json "$root"/tests/real/cases/*.json | tr '\n' ' ')}"

beyond=()
unplayed=()
for server in "$@"; do
    release=$("$server" --version | sed -E 's/ server v=([^ ]*).*/-\1/')
    folder=${OUT:-$root/results/real}/$release
    [ -f "$folder/costs.json" ] || "$SIM" calibrate --server-binary "$server" --out "$folder/costs.json"
    for case in "${cases[@]}"; do
        scenario=$root/tests/real/cases/$case.json
        options=(--scenario "$scenario" --server-binary "$server" --out "$folder/$case")
        if ! grep -q '"clock"' "$scenario"; then
            options+=(--costs "$folder/costs.json")
        elif [ -n "${FAKETIME_LIBRARY:-}" ]; then
            # libfaketime slows every reading of the clock, so times are not judged.
            options+=(--faketime "$FAKETIME_LIBRARY")
        else
            echo "skipped $case: FAKETIME_LIBRARY is not set" >&2
            continue
        fi
        status=0
        "$SIM" verify "${options[@]}" || status=$?
        case $status in
            0) ;;
            1) beyond+=("$release/$case") ;;
            *) unplayed+=("$release/$case") ;;
        esac
    done
done
echo "Beyond a tolerance: ${beyond[*]:-none}"
if [ ${#unplayed[@]} -gt 0 ]; then
    echo "error: could not play ${unplayed[*]}" >&2
    exit 2
fi
