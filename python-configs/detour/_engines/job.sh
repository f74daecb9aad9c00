#!/bin/bash
#SBATCH --job-name=detour
#SBATCH --ntasks=@@tasks
#SBATCH --cpus-per-task=@@threads
#SBATCH --mem-per-cpu=@@{megabytes}M
#SBATCH --time=04:00:00
#SBATCH --open-mode=append
# Add your site's account, partition and modules, and set the time. Submit it from this folder.
# If it is submitted again or requeued, it keeps the simulations that have finished.
# Without Slurm:  LAUNCHER="mpirun -n 4" bash job.sh
set -euo pipefail
launcher=(@@launcher)
[ -z "${LAUNCHER+given}" ] || read -ra launcher <<< "$LAUNCHER"
@@serial
fail() {
    echo "error: $*" >&2
    exit 1
}

# Slurm runs a copy of this script from a folder of its own.
[ ! -f "$(dirname "$0")/run_plan.py" ] || cd "$(dirname "$0")"
[ -f run_plan.py ] || fail "$PWD has no run_plan.py. Submit job.sh from the exported folder."

# The library here was built for SST @@version. For another SST, set DETOUR_SST_PATH to what
# `detour sst-path` prints in an installation of detour that was built beside it.
library="${DETOUR_SST_PATH:-$PWD}"
@@environment
# Any status but 75 means that there are no locks, as on some parallel file systems.
[ -w . ] || fail "$PWD cannot be written, and SST puts its records there. Copy the folder."
exec 9>> job.lock
flock --nonblock --conflict-exit-code 75 9 2> /dev/null || [ $? != 75 ] ||
    fail "another job.sh is at work in $PWD. Wait for it, or cancel it."

# finished NAME RANKS [FILE]. SST exits with 0 after SIGTERM too, so only the records can tell.
finished() {
    [ -e "$1/${3:-.}" ] && ! grep -qs '"stalled":' "$1"/part-*.jsonl &&
        [ "$(cat "$1"/part-*.jsonl 2> /dev/null | grep -c '"rank":')" -ge "$2" ]
}

descendants() {
    local child
    for child in $(cat /proc/"$1"/task/*/children 2> /dev/null); do
        echo "$child"
        descendants "$child"
    done
}

# await_end TENTHS PID... waits for the processes, for at most so many tenths of a second.
await_end() {
    local tenths=$1 pid
    for pid in "${@:2}"; do
        while ((tenths-- > 0)) && [ -e "/proc/$pid/exe" ]; do sleep 0.1; done
    done
}

# stop PID SECONDS. SST heeds a signal only between events, and a shard's whole run can be one.
stop() {
    local family
    mapfile -t family < <(echo "$1" && descendants "$1")
    kill "$1" 2> /dev/null || true
    await_end $(($2 * 10)) "$1"
    # After Ctrl-C, the TERM above is mpirun's second signal, so it leaves its processes running.
    kill -KILL "${family[@]}" 2> /dev/null || true
    await_end 50 "${family[@]}"
    wait "$1" 2> /dev/null || true
}

# attempt NAME [LAUNCHER...] succeeds if SST came up as one simulation, however that ended.
attempt() {
    local name=$1
    shift
    rm -rf "$name"
    echo "Starting $name${1:+ with $*}"
    (
        # In a job step, MPI would take an SST that no launcher starts for a process of that step.
        [ $# != 0 ] || unset "${!SLURM_@}" "${!PMI_@}" PMIX_NAMESPACE PMIX_RANK "${!PMIX_SERVER_@}"
        exec "$@" sst --num-threads=@@threads --add-lib-path="$library" run_plan.py -- "$name.json" once
    ) > "$name.log" 2>&1 9>&- &
    # A signal to this script alone would leave SST running. A launcher needs time to stop it.
    local pid=$! patience=$(($# > 0 ? 10 : 1))
    trap 'trap "" INT TERM; stop "$pid" "$patience"
        fail "$name was stopped by a signal. Start job.sh again."' INT TERM
    wait "$pid" || true
    trap - INT TERM
    touch -c . "$name"  # A change makes NFS forget its old listing.
    [ -d "$name/started" ] && [ ! -e "$name/copies" ] && return
    head -n 4 "$name.log"
    false
}

# A cluster's default way to start MPI is often not the one that SST's MPI speaks.
attempt_with_srun() {
    local srun=("${launcher[0]}" --kill-on-bad-exit "--cpus-per-task=${SLURM_CPUS_PER_TASK:-@@threads}")
    srun+=("${launcher[@]:1}")
    if attempt "$1" "${srun[@]}"; then return; fi
    [[ "${launcher[*]}" != *--mpi* ]] || return
    if [ "${#launcher[@]}" = 1 ] && [ "${SLURM_NTASKS:-@@tasks}" = 1 ] && [ -n "${SLURM_JOB_ID:-}" ]; then
        attempt "$1"
    else
        attempt "$1" "${srun[@]}" --mpi=pmix || attempt "$1" "${srun[@]}" --mpi=pmi2
    fi
}

simulate() {
    if finished "$@"; then
        echo "Keeping $1, which has finished. Delete that folder to run it again."
        return
    fi
    [[ "${launcher[0]:-}" != */* ]] || [ -x "${launcher[0]}" ] ||
        fail "seen from $PWD, there is no program ${launcher[0]}. Give the launcher's full path."
    command -v "${launcher[0]:-sst}" > /dev/null ||
        fail "${launcher[0]:-sst} is not on the PATH. Load its module, or set LAUNCHER to" \
            "another launcher. An empty LAUNCHER runs SST as one process."
    if [[ "/${launcher[0]:-}" = */srun ]]; then
        attempt_with_srun "$1" && started=yes || started=no
    else
        attempt "$1" ${launcher[@]+"${launcher[@]}"} && started=yes || started=no
    fi
    if [ "$started" = no ]; then
        remedy="LAUNCHER must be the mpirun of the MPI that SST was built with. An SST without MPI"
        remedy+=" needs --tasks 1, and can take --threads."
        ! grep -q "shares no MPI" "$1.log" ||
            fail "each process began the whole simulation on its own; see $PWD/$1.log. $remedy"
        fail "SST did not start; see $PWD/$1.log. Check that the launcher asks for no more cores" \
            "than there are. $remedy"
    fi
    finished "$@" || fail "$1 did not finish. \`detour collect\` or $PWD/$1.log says why."
}

@@runs
