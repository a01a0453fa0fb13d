description: The fault of role-not-mapped, with each node deleted after 15 minutes and replaced, for three days
extends: role-not-mapped
runFor: 72h
launches:
  existing: null
  new: {count: 1, lasts: 15m, every: 15m30s}
