# Watches the host, with the settings in its /etc/homeostat/envd.toml. See docs/install.md.
name: homeostat
services:
  envd:
    build: {context: ../.., dockerfile: packaging/container/Dockerfile}
    image: homeostat
    container_name: homeostat
    restart: unless-stopped
    pid: host
    network_mode: host
    cgroup: host
    uts: host
    environment:
      HOMEOSTAT_HOST_ROOT: /host
    volumes:
      # With rslave, a disk that is mounted later is seen, and one that is unmounted is let go.
      - /:/host:ro,rslave
      - /var/lib/homeostat:/host/var/lib/homeostat
      # The classes, where an envagent on the host looks for them.
      - /run/homeostat:/host/run/homeostat
    devices:
      - /dev/kmsg:/dev/kmsg:r
    read_only: true
    cap_drop: [ALL]
    # The systemd unit's four, and one to enter /host.
    cap_add: [NET_RAW, DAC_READ_SEARCH, SYS_PTRACE, SYSLOG, SYS_CHROOT]
    security_opt:
      - no-new-privileges:true
      # AppArmor's and SELinux's rules for containers hide the host's processes and files.
      - apparmor:unconfined
      - label:disable
