description: Spot takes back two instances before they have joined, and their replacements join
launches:
  new: {count: 2, boot: slow, lasts: 2m30s, ends: spot-reclaim}
  replacements: {at: 3m, group: general, count: 2, boot: linux}
boots:
  slow:
    like: linux
    milestones: {kubelet: 3m}
