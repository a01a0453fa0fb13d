description: The fault of cni-iam, and no event ever arrives
extends: cni-iam
loseEvents: true
