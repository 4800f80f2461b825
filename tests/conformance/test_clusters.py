"""ScaLAPACK under mpirun, unchanged."""

import os
import re

from support.harness import installed, need

TESTER = "scalapack/openmpi-tests/xdlu"
# Four ranks on this machine, talking through shared memory alone.
MPIRUN = ["--oversubscribe", "--bind-to", "none", "--mca", "btl", "self,vader", "-n", 4]
MPIRUN += ["--allow-run-as-root"] if os.geteuid() == 0 else []


def test_scalapack_solves_a_system(forced, tmp_path):
    # Titles and output; then counted lists of m and n, block sizes, right-hand sides, their block sizes and
    # grids; the threshold; and no refinement.
    lines = ["'LU'", "'MPI'", "'LU.out'", 6, 1, 500, 500, 1, 64, 1, 8, 1, 8, 1, 2, 2, 1.0, "F"]
    (tmp_path / "LU.dat").write_text("".join(f"{line}\n" for line in lines))
    result = forced.run(need("mpirun"), *MPIRUN, installed(TESTER), cwd=tmp_path, EMULATED_DEVICES=4)
    passed, failed = (
        int(re.findall(rf"(\d+) tests completed and {word}", result.stdout)[0]) for word in ("passed", "failed")
    )
    assert passed > 0 and failed == 0
    forced.assert_routed(result, ["dgemm", "dtrsm"])


def test_each_rank_takes_its_own_gpu(emulated, guest):
    """Only the last of four devices fails, so exactly one rank ends up on the CPU."""
    result = emulated.run(need("mpirun"), *MPIRUN, guest, EMULATED_DEVICES=4, EMULATED_FAULT="sticky:5")
    assert {line.reason: count for line, count in result.trace.items()} == {"mode-gpu": 3, "gpu-failed": 1}
