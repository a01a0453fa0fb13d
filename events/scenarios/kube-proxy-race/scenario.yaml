description: kube-proxy starts minutes late, and an old ipamd gives up on the API server until it is restarted
launches:
  new: {boot: late-proxy}
boots:
  late-proxy:
    like: linux
    # A slow image pull holds kube-proxy back. By then aws-node is deep in its back-off.
    milestones: {proxy: registered+3m, ready: proxy+4m}
    logs:
      ipamd.log: [ipamd-old.log]
    pods:
      aws-node: {crashes: registered+38s every 45s until proxy}
