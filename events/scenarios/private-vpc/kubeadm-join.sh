#!/bin/bash
set -euo pipefail
kubeadm join --config /etc/kubernetes/join.yaml
