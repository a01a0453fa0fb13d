description: The subnet has an address for each new node and none for its pods; the nodes are Ready
launches:
  new: {boot: no-addresses}
boots:
  no-addresses:
    like: linux
    logs:
      ipamd.log: [ipamd.log, ipamd-no-addresses.log]
      plugin.log: [plugin-no-addresses.log]
    pods:
      metrics-agent: {starts: never, ready: never, events: [sandbox-events.log]}
account:
  groups:
    general: {subnets: [subnet-0a11000000000000a]}
  subnets:
    subnet-0a11000000000000a: {AvailableIpAddressCount: 3}
  clusters:
    prod:
      objects:
        daemonsets/metrics-agent: {}
changes:
  - at: 1s
    account:
      subnets:
        subnet-0a11000000000000a: {AvailableIpAddressCount: 0}
