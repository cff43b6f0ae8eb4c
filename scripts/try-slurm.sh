#!/bin/bash
# Tries slurm.sh on a private one-node Slurm on loopback: cancels one task while it runs, launches
# again, and compares the merged result with a local run. It touches no installed Slurm or MUNGE.
# Needs Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
set -euo pipefail

fail() {
  echo "error: $*" >&2
  exit 1
}

(($# == 1)) || fail "usage: $0 SIM"
sim=$(realpath -- "$1")
launcher=$(realpath -- "$(dirname "$0")/slurm.sh")
sweep=(--scenario eviction_policies --repeats 2)
port=${SIM_SLURM_PORT:-16817}
node=$(hostname --short)
PATH=$PATH:/usr/sbin

# Told not to listen everywhere, the daemons listen on the address of the host's name.
[[ $(getent ahostsv4 "$(hostname)") == 127.* ]] || fail "$(hostname) is not a loopback address"
[[ -z $(ss -Hltn "sport = :$port or sport = :$((port + 1))") ]] ||
  fail "port $port or the next is taken; choose another with SIM_SLURM_PORT"

home=$(mktemp -d)
daemons=()
unset "${!SLURM_@}" "${!SBATCH_@}"
export SLURM_CONF=$home/slurm.conf

stop() {
  local status=$?
  set +e
  if ((${#daemons[@]} > 0)); then
    timeout 5 scancel --me
    kill "${daemons[@]}"
    wait
  fi
  if ((status == 0)); then rm -rf "$home"; else echo "the logs are in $home" >&2; fi
}
trap stop EXIT

start_slurm() {
  cat >"$SLURM_CONF" <<CONF
ClusterName=sim
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=$node NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=ALL Default=YES
CONF
  mkdir state spool
  chmod 711 "$home"
  mungekey --create --keyfile="$home/munge.key"
  munged --foreground --key-file="$home/munge.key" --socket="$home/munge.socket" \
    --pid-file="$home/munged.pid" --seed-file="$home/munged.seed" &>munged.log &
  daemons+=($!)
  await "MUNGE to start" test -S munge.socket
  slurmctld -D &>slurmctld.log &
  daemons+=($!)
  slurmd -D -N "$node" &>slurmd.log &
  daemons+=($!)
  await "the node to come up" prints sinfo --noheader --states=idle --format=%N
}

prints() { [[ -n $("$@") ]]; }
queue_is_empty() { ! prints squeue --noheader; }

# Waits for $1, until the command after it succeeds.
await() {
  local deadline=$((SECONDS + 300))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "gave up waiting for $1"
    sleep 0.1
  done
}

cd "$home"
start_slurm

launch=("$launcher" 4 merged "$sim" "${sweep[@]}")
"${launch[@]}" | tee first.txt
read -r _ array _ <first.txt
await "shard 2 to start" test -d merged.shards/2
scancel "${array}_2"
echo "cancelled shard 2 while it ran"
await "the first launch" queue_is_empty
[[ ! -e merged/summary.csv ]] || fail "the merge went ahead without shard 2"
cat merged.shards/merge.log

"${launch[@]}" | tee second.txt
grep -q 'runs shards 2 of 4' second.txt || fail "the second launch did not submit just shard 2"
await "the second launch" queue_is_empty

"$sim" "${sweep[@]}" --out local >/dev/null
diff --recursive --brief local merged || fail "the merged result differs from a local run"
echo "all $(find merged -type f | wc -l) merged files are identical to a local run's"
