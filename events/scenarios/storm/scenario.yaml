description: 2,000 instances in three zones launch within a minute, all with the fault of cni-iam
extends: cni-iam
runFor: 7m
launches:
  new: {count: 2000, over: 1m}
