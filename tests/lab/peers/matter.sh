# A Matter server on port 5580, with one matter.js lock in its fabric. Tests reach the lock itself
# on port 5581: see matter-lock.mjs.
install_peer() {
  debian libnl-3-200 libnl-route-3-200
  node_env matter-lock @matter/main@0.18.2
  python_env matter-server 3.12 'python-matter-server[server]==8.1.2'
}

start_peer() {
  local here=$RUN/matter
  # Matter finds devices by IPv6 multicast, which loopback lacks. Both ends stay in the lab.
  ip link add matter0 type veth peer name matter1
  ip link set matter0 addrgenmode none
  ip link set matter1 addrgenmode none up
  ip link set matter0 up
  ip address add fe80::1/64 dev matter0 nodad
  ip address add fd00::1/64 dev matter0 nodad

  mkdir -p "$here"/{lock,server/data/roots,server/tmp}
  ln -s "$LAB_HOME/matter-lock/node_modules" "$here/lock/"
  cp "$LAB/matter-lock.mjs" "$here/lock/"
  cp "$LAB/launch_matter.py" "$here/server/"
  spawn matter-lock node "$here/lock/matter-lock.mjs" "$here/lock/storage" "$here/server/data/roots"
  # Its native library writes to fixed names in /data and /tmp, so it gets a root of its own.
  spawn matter unshare --mount bash -ec '
    for shared in /dev /etc /proc /lib* /usr "$LAB_HOME"; do
      mount --mkdir --rbind "$shared" "$0$shared"
    done
    exec chroot "$0" "$LAB_HOME/matter-server/bin/python" /launch_matter.py \
      --storage-path /data --paa-root-cert-dir /data/roots \
      --primary-interface matter0 --listen-address 127.0.0.1
  ' "$here/server"
}

await_peer() { "$LAB_HOME/matter-server/bin/python" "$LAB/commission_matter.py"; }
