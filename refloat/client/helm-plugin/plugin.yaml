# Helm 3's format, which Helm 4 reads too.
name: refloat
version: 0.2.0
usage: inspect failed releases and approve their recovery
description: Runs the refloat command with Helm's namespace and context.
platformCommand:
  - command: sh
    args: [$HELM_PLUGIN_DIR/run.sh]
