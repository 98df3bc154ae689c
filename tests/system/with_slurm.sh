#!/bin/bash
# Runs a command beside a one-node SLURM that has no network but its own loopback:
#   unshare -nm with_slurm.sh SCRATCH COMMAND...
set -eu
scratch=$1
shift
ip link set lo up
ip addr add 127.0.0.2/8 dev lo
mkdir -p "$scratch"/{etc,state,spool} /etc/slurm /run/munge
mount --bind "$scratch/etc" /etc/slurm
mount -t tmpfs tmpfs /run/munge
node=$(hostname -s)
cat > /etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmUser=root
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MinJobAge=600
KillWait=3
NodeName=$node NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=$node Default=YES State=UP
CONF
trap 'scancel --me || true; kill $(jobs -p)' EXIT
munged -F --force --log-file "$scratch/munged.log" > "$scratch/munged.out" 2>&1 &
for _ in $(seq 100); do munge -n > /dev/null 2>&1 && break; sleep 0.2; done
slurmctld -D > "$scratch/slurmctld.out" 2>&1 &
slurmd -D > "$scratch/slurmd.out" 2>&1 &
for _ in $(seq 100); do sinfo -h -o %t 2> /dev/null | grep -qx idle && break; sleep 0.3; done
"$@"
