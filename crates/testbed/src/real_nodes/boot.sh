#!/usr/bin/env bash
# Runs containerd and a kubelet as process 1 of new namespaces, from the files in the working folder.
#
#   boot.sh NODE_NAME [KUBELET_FLAG...]
set -euo pipefail
busybox hostname "$1"
shift

# The node gets state folders of its own, which go when it does. They claim the size of the default volume.
for folder in /run /var/lib /var/log; do mount --types tmpfs --options size=20G node "$folder"; done

# Neither program may change the machine's cgroups. crun also wants to see only one version of them.
findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET | while read -r hierarchy; do
  if [ "$hierarchy" = /sys/fs/cgroup/unified ]; then umount "$hierarchy"; else mount --options remount,bind,ro "$hierarchy"; fi
done

# Nor may they change its kernel settings. A kubelet insists on a few, so it is shown files that have its values.
for part in kernel vm fs; do mount --bind --read-only "/proc/sys/$part" "/proc/sys/$part"; done
while read -r setting value; do
  echo "$value" >"/run/${setting##*/}"
  mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
done <<END
kernel/keys/root_maxbytes 25000000
kernel/keys/root_maxkeys 1000000
kernel/panic 10
kernel/panic_on_oops 1
vm/overcommit_memory 1
vm/panic_on_oom 0
END
mount --make-rshared /

printf '#!/bin/sh\nexec %s --cgroup-manager=disabled "$@"\n' "$(command -v crun)" >runtime
chmod +x runtime
containerd --config containerd.toml &
for archive in images/*.tar; do
  ctr --namespace k8s.io images import --base-name "registry.example/$(basename "$archive" .tar)" "$archive"
done
kubelet --config kubelet.yaml --kubeconfig kubeconfig.yaml "$@" &
# As process 1, this shell reaps the processes that containers leave.
wait -n
