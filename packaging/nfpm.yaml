# The deb and the rpm. The script pack runs nfpm in a folder that holds scripts/ and what stage made, as tree/.
name: homeostat
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: admin
priority: optional
maintainer: Homeostat maintainers
license: Apache-2.0
description: |-
  Learns what is normal for a host, and lets policy act on it
  envd learns what is normal at each time of the week, and publishes what is
  unusual as classes. envagent gates commands on those classes, or keeps the
  host in the state that a policy describes.

contents:
  - {src: tree/bin/*, dst: /usr/bin/}
  - {src: tree/lib/systemd/system/*, dst: /usr/lib/systemd/system/}
  - {src: tree/lib/systemd/system-preset/*, dst: /usr/lib/systemd/system-preset/}
  - {src: tree/lib/sysusers.d/*, dst: /usr/lib/sysusers.d/}
  - {src: tree/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: tree/share/bash-completion/completions/*, dst: /usr/share/bash-completion/completions/}
  - {src: tree/share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/}
  - {src: tree/share/zsh/site-functions/*, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {src: tree/share/zsh/site-functions/*, dst: /usr/share/zsh/vendor-completions/, packager: deb}
  - {src: tree/share/doc/homeostat, dst: /usr/share/doc/homeostat, type: tree}
  - {src: tree/share/doc/homeostat/LICENSE, dst: /usr/share/doc/homeostat/copyright, packager: deb}
  - {dst: /etc/homeostat, type: dir, file_info: {mode: 0755}}
  - {src: tree/share/doc/homeostat/packaging/envd.toml, dst: /etc/homeostat/envd.toml, type: config|noreplace}

scripts:
  postinstall: scripts/postinstall
  preremove: scripts/preremove
  postremove: scripts/postremove

overrides:
  deb:
    depends: [init-system-helpers, systemd | passwd]
  rpm:
    depends: [/usr/sbin/useradd]

rpm:
  buildhost: localhost
