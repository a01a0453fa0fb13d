description: Windows nodes launch with the Linux nodes' role; they are Ready and reach no Service
extends: windows
boots:
  windows:
    milestones: {proxy: never}
    logs:
      kube-proxy.log: [kube-proxy-windows.log, kube-proxy-forbidden.log]
account:
  groups:
    windows: {role: payments-node}
