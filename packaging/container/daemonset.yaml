# Watches every Linux node. Set the image to where you pushed it. See docs/install.md.
apiVersion: v1
kind: Namespace
metadata:
  name: homeostat
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
# A secret, since the URL of a chat or a pager is one. After a change: kubectl -n homeostat rollout restart daemonset/envd
apiVersion: v1
kind: Secret
metadata: {name: envd, namespace: homeostat}
stringData:
  envd.toml: |
    # To let Prometheus scrape the nodes: listen = ":7309"
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: envd, namespace: homeostat}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: homeostat}
  template:
    metadata:
      labels: {app.kubernetes.io/name: homeostat}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      # A node under pressure must not evict what would explain it.
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      hostPID: true
      hostNetwork: true
      containers:
        - name: envd
          image: registry.example.org/homeostat
          args: [run, --config, /run/homeostat/envd.toml]
          env:
            - {name: HOMEOSTAT_HOST_ROOT, value: /host}
          securityContext:
            # Kubernetes has no narrower way to grant /dev/kmsg and the host's cgroup namespace.
            privileged: true
            readOnlyRootFilesystem: true
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: state, mountPath: /host/var/lib/homeostat}
            - {name: classes, mountPath: /host/run/homeostat}
            - {name: settings, mountPath: /host/run/homeostat/envd.toml, subPath: envd.toml, readOnly: true}
      volumes:
        - {name: host, hostPath: {path: /}}
        - {name: state, hostPath: {path: /var/lib/homeostat, type: DirectoryOrCreate}}
        - {name: classes, hostPath: {path: /run/homeostat, type: DirectoryOrCreate}}
        - {name: settings, secret: {secretName: envd, defaultMode: 0400}}
