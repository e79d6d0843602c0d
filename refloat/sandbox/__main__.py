import argparse
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from refloat.sandbox import programs
from refloat.sandbox.controlplane import control_plane
from refloat.sandbox.errors import SandboxError


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m refloat.sandbox",
        description="Run a throwaway Kubernetes control plane on loopback until interrupted.",
    )
    parser.add_argument("folder", type=Path, help="where its kubeconfig, data and logs go")
    parser.add_argument(
        "--kubernetes",
        default=programs.KUBERNETES,
        choices=[programs.KUBERNETES, programs.OLD_KUBERNETES],
    )
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            suppress(KeyboardInterrupt),
            control_plane(options.folder, version=options.kubernetes) as plane,
        ):
            print(f"Ready: export REFLOAT_TEST_KUBECONFIG={plane.kubeconfig}", flush=True)
            while True:
                time.sleep(1)
                plane.check()
    except SandboxError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
