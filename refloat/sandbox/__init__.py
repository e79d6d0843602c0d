"""A throwaway Kubernetes control plane, and releases that real Helm broke on it."""
