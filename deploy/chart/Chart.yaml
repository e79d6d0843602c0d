apiVersion: v2
name: refloat
description: Inspect failed Helm releases and approve their recovery.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.21.0-0"
