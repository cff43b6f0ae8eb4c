#!/bin/bash
# Runs a sweep as a Slurm job array, followed by a job that merges the shards.
# Run the same command again to submit only the shards that are missing.
set -euo pipefail

fail() {
  echo "error: $*" >&2
  exit 2
}

if (($# < 4)) || [[ ! $1 =~ ^[1-9][0-9]*$ ]]; then
  cat >&2 <<USAGE
usage: $0 SHARDS OUT SIM OPTION...
  e.g. $0 8 results/hz sim --scenario hz_sweep --repeats 20

The results go to OUT, the shards and logs to OUT.shards. Every node must see those folders, SIM
and the input files under the same paths. SBATCH_PARTITION, SBATCH_TIMELIMIT, SBATCH_MEM_PER_NODE
and sbatch's other variables apply; SIM_CPUS is the number of cores for each shard (1).
USAGE
  exit 2
fi
shards=$1
out=$(realpath --canonicalize-missing -- "$2")
work=$out.shards
sim=$(type -P "$3") || fail "there is no program $3"
sim=$(realpath -- "$sim")
options=("${@:4}")
cpus=${SIM_CPUS:-1}

# What the shards depend on: the program, its options, and the size and age of the files among them.
describe_sweep() {
  "$sim" --version
  echo "$shards shards of ${options[*]@Q}"
  for word in "${options[@]}"; do
    if [[ -f ${word#--*=} ]]; then stat --dereference --format='%n %s %Y' -- "${word#--*=}"; fi
  done
}

# Submits the command $2 with the log $1 and any further options of sbatch, and prints the job's id.
submit() {
  printf '#!/bin/bash\nexec %s\n' "$2" |
    sbatch --parsable --job-name="$job_name" --output="${work//%/%%}/$1" "${@:3}" | cut -d';' -f1
}

for word in "${options[@]}"; do
  case ${word%%=*} in --out | --shard | --jobs) fail "leave out ${word%%=*}; this script sets it" ;; esac
done
mkdir -p "$work"
job_name=sim-$(cksum <<<"$work" | cut -d' ' -f1)
active=$(squeue --me --noheader --name="$job_name" --format=%i)
[[ -z $active ]] || fail "this sweep still has jobs; wait for them, or: scancel --name=$job_name"
[[ -e $work/sweep.txt ]] || describe_sweep >"$work/sweep.txt"
describe_sweep | cmp --silent - "$work/sweep.txt" ||
  fail "$work holds shards of other options or files (see sweep.txt); remove it, or choose another OUT"

missing=()
for ((shard = 1; shard <= shards; shard++)); do
  [[ -e $work/$shard/shard.json ]] || missing+=("$shard")
done

after=()
if ((${#missing[@]} > 0)); then
  list=$(IFS=, && echo "${missing[*]}")
  run="${sim@Q} ${options[*]@Q} --jobs ${cpus@Q}"
  run+=" --shard \$SLURM_ARRAY_TASK_ID/$shards --out ${work@Q}/\$SLURM_ARRAY_TASK_ID"
  array=$(submit %a.log "$run" --array="$list" --cpus-per-task="$cpus")
  echo "job $array runs shards $list of $shards"
  # After a failure too: the merge then writes nothing, and its log names the shard.
  after=(--dependency="afterany:$array")
fi

merge="${sim@Q} merge ${work@Q}/{1..$shards} --out ${out@Q}"
if [[ " ${options[*]} " == *" --no-charts "* ]]; then merge+=" --no-charts"; fi
job=$(submit merge.log "$merge" "${after[@]}")
echo "job $job merges them into $out; see $work/merge.log"
