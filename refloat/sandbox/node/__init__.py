"""A simulated node: scheduler, kubelet and storage driver. It runs no container."""
