description: A region-lock policy makes the IAM simulator deny everything, and the nodes, though slow, work
launches:
  new: {boot: slow}
boots:
  slow: # Slow enough to be diagnosed while it is still joining.
    like: linux
    milestones: {ready: proxy+3m}
account:
  roles:
    payments-node: {organizationDenies: true}
    payments-cluster: {organizationDenies: true}
