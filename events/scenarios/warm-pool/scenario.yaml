description: Instances are warmed, enter service, go back to the pool and are used again
runFor: 90m
launches:
  new: null
  warming: {at: 0s, group: pooled, count: 3, boot: warming, warming: true, lasts: 7m}
  scale-out: {at: 40m, group: pooled, count: 2, boot: linux, reuses: warming, lasts: 10m, ends: warm-pool}
  again: {at: 70m, group: pooled, count: 2, boot: linux, reuses: scale-out}
boots:
  warming: # The kubelet is held back until the instance enters service.
    like: linux
    milestones: {kubelet: never}
account:
  groups:
    pooled: {like: general, provisioner: self-managed}
