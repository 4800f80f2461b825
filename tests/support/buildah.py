"""Builds and runs images with no engine and no registry."""

import os

from support.harness import TESTS, need, parse_trace
from support.packages import output_of


class Buildah:
    def __init__(self, folder):
        self.command = [need("buildah"), "--root", folder / "images", "--runroot", folder / "state"]
        self.command += ["--storage-driver=vfs"]

    def __call__(self, *arguments):
        return output_of(*self.command, *arguments, env=os.environ | {"BUILDAH_ISOLATION": "chroot"}).strip()

    def build(self, tag, context, *options):
        images = ["--pull-never", "--build-arg=BASE=debian", "--build-arg=BUILDER=debian"]
        self("bud", *images, "--tag", tag, *options, context)
        return self("from", "--pull-never", tag)

    def run(self, container, *command):
        """Its output, and the routines that went through offblas."""
        trace = ["--env=OFFBLAS_TRACE_LOG_ENABLED=1", "--env=OFFBLAS_LOGFILE=stdout"]
        output = self("run", *trace, f"--volume={TESTS}/clients:/clients:ro", container, "--", *command)
        own = [line for line in output.splitlines() if not line.startswith("offblas: ")]
        return "\n".join(own), {f"{line.routine}[{line.route}]" for line in parse_trace(output)}
