description: An update of coredns collides with a change made by kubectl; the nodes are fine
launches:
  new: null
changes:
  - at: 0s
    account:
      clusters:
        prod:
          addons:
            coredns:
              status: UPDATE_FAILED
              modifiedAt: 2026-03-10T03:02:00Z
              health:
                issues:
                  - code: ConfigurationConflict
                    message: >-
                      Conflicts found when trying to apply. Will not continue due to resolve conflicts mode.
                      Conflicts: ConfigMap coredns - .data.Corefile
