description: Auto Scaling may not use the key that encrypts the root volume, so each instance dies before it boots
launches:
  new:
    count: 1
    every: 2m
    lasts: 8s
    fails: >-
      Instance became unhealthy while waiting for instance to be in InService state.
      Termination Reason: Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state
