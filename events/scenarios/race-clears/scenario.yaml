description: ipamd loses the race with kube-proxy once, then starts
launches:
  new: {boot: lost-race}
boots:
  lost-race:
    like: linux
    milestones: {proxy: registered+42s, ready: proxy+14s}
    logs:
      ipamd.log: [ipamd.log, ipamd-timeout.log]
    pods:
      aws-node: {crashes: registered+38s}
