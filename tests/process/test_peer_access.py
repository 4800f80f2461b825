"""`offblas run --p2p off`, against a mock driver with two devices."""

import re
import sys

import pytest
from support.harness import need_module
from support.mocks import compile_library, install

REACHABLE, UNREACHABLE = "2 1 1 1 0\n", "2 0 0 1 217\n"


@pytest.mark.parametrize("linking", ["opened", "lazy", "now"])
@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_the_program_is_told_of_no_peer_however_it_asks(mocked, tmp_path, compile_c, linking, hash_style):
    driver = compile_library(tmp_path / "driver", "libcuda.so.1", "mock_driver", f"-Wl,--hash-style={hash_style}")
    program = compile_c("peers", "-w", *[f"-Wl,--no-as-needed,-z,{linking}", driver] * (linking != "opened"), "-ldl")
    imported = "imported {}\n" * (linking != "opened")
    off = mocked.run(mocked.command, "run", "--p2p", "off", "--", program, via=None)
    assert off.stdout == UNREACHABLE * 4 + imported.format(0)
    # The setting P2P is about offblas's own copies alone.
    assert mocked.run(program, OFFBLAS_P2P="off").stdout == REACHABLE * 4 + imported.format(1)


def test_nccl_and_offblas_are_told_too(no_gpu):
    variables = no_gpu.run(no_gpu.command, "run", "--p2p", "off", "--", "env", via=None).stdout.splitlines()
    assert {"NCCL_P2P_DISABLE=1", "NCCL_NVLS_ENABLE=0", "OFFBLAS_P2P=off"} <= set(variables)
    plain, ours = (set(re.findall(".*NCCL.*", no_gpu.run("env", via=via).stdout)) for via in (None, "preload"))
    assert ours == plain


def test_doctor_measures_each_pair_through_the_driver(mocked, tmp_path):
    install(13, tmp_path / "driver")
    report = mocked.run(mocked.command, "doctor", "--p2p", via=None, status=None, PATH="").stdout
    assert len(re.findall(r"GPU \d to GPU \d: .*B/s without peer access, and .*B/s with it", report)) == 2


@pytest.mark.parametrize("rate, expected", [(10**11, r"(100|93).* with it"), (0, "it has no peer access")])
def test_doctor_tells_the_two_rates_apart(emulated, rate, expected):
    devices = {"EMULATED_DEVICES": 3, "EMULATED_PEER_RATE": rate}
    report = emulated.run(emulated.command, "doctor", "--p2p", via=None, status=None, PATH="", **devices).stdout
    assert len(re.findall(rf": (20|18).* without peer access, and {expected}", report)) == 6


def test_pytorch_runs_under_it(real_gpu):
    need_module("torch")
    script = """
import ctypes, torch
a = torch.ones(500, 500, device="cuda")
print((a @ a).sum().item(), ctypes.CDLL("libcuda.so.1").cuCtxEnablePeerAccess(None, 0))
"""
    result = real_gpu.run(real_gpu.command, "run", "--p2p", "off", "--", sys.executable, "-c", script, via=None)
    assert result.stdout == "125000000.0 217\n"
