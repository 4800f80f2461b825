"""`offblas cuda`, with the real pip, a mock driver, and wheels of mock libraries in a folder."""

import os
import signal
import subprocess
import sys
import zipfile

import pytest
from support.harness import OFFLOADED
from support.mocks import install, make_wheels


@pytest.fixture
def user(mocked, mock_wheels, tmp_path):
    """Has only a driver, and a pip that sees only the mock wheels."""
    mocked.variables |= {"XDG_DATA_HOME": "", "HOME": str(tmp_path / "my home")}
    mocked.variables |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(mock_wheels)}
    mocked.store = tmp_path / "my home/.local/share/offblas/cuda"
    return mocked


def cuda(user, *words, **options):
    python = ["--python", sys.executable] * (words[0] == "install" and "--python" not in words)
    return user.run(user.command, "cuda", *words, *python, via=None, **options)


def doctor(user, **variables):
    return user.run(user.command, "doctor", via=None, status=None, PATH="", **variables).stdout


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_doctor_names_it_programs_then_offload_and_remove_undoes_it(user, guest):
    assert "offblas cuda install" in doctor(user) and "offblas_install_cuda()" in user.run(guest).stderr
    printed = cuda(user, "install", "--yes").stdout
    assert printed.index("0.9 GB") < printed.index("Successfully installed cuda-toolkit-13.2")
    assert user.run(guest).trace == {OFFLOADED: 1}
    assert f"{user.store}/{os.uname().machine}-13/nvidia/cu13/lib/libcusolver.so.12" in doctor(user)
    assert not (user.store / "partial").exists()

    assert "Removed" in cuda(user, "remove").stdout
    assert not user.store.exists() and not (user.store.parents[3] / ".cache").exists()
    assert "nothing to remove" in cuda(user, "remove").stdout and "offblas cuda install" in doctor(user)


@pytest.mark.parametrize("is_link", [False, True])
def test_remove_keeps_the_users_own_files(user, tmp_path, is_link):
    folder = tmp_path / "scratch" if is_link else user.store
    for name in ("aarch64-12", "x86_64-13", "thesis-2", "x86_64-notes"):
        (folder / name).mkdir(parents=True)
    if is_link:
        user.store.parent.mkdir(parents=True)
        user.store.symlink_to(folder)
    cuda(user, "remove")
    assert sorted(path.name for path in user.store.iterdir()) == ["thesis-2", "x86_64-notes"]


@pytest.mark.parametrize(
    "machine, major",
    [({}, 13), ({"MOCK_DRIVER": 12040}, 12), ({"MOCK_MAJOR": 6}, 12), ({"MOCK_DRIVER": 11040}, 11)],
)
def test_it_chooses_the_newest_that_the_driver_and_the_card_run(user, machine, major):
    assert f"of CUDA {major}," in cuda(user, "install", "--dry-run", **machine).stdout
    assert not user.store.exists()


@pytest.mark.parametrize("answer", ["", "\n", "n\n"])
def test_nothing_is_downloaded_without_a_yes(user, tmp_path, answer):
    (tmp_path / "answer").write_text(answer)
    with (tmp_path / "answer").open() as stdin:
        result = cuda(user, "install", stdin=stdin, status=1)
    assert " GB" in result.stdout and "--yes" in result.stderr and not user.store.exists()


def test_each_machine_with_this_home_takes_its_own_before_an_older_toolkit(user, tmp_path):
    install(11, tmp_path / "driver")
    for major in (12, 13):
        cuda(user, "install", "--yes", "--release", major, CUDA_VISIBLE_DEVICES="", LD_LIBRARY_PATH="")
    for capability, major in [(9, 13), (6, 12)]:
        assert f"CUDA {major}, {user.store}" in doctor(user, MOCK_MAJOR=capability)


def test_an_interrupted_or_useless_installation_leaves_the_last_one(user, guest, tmp_path):
    cuda(user, "install", "--yes")
    (library,) = user.store.glob("*/nvidia/cu13/lib/libcublas.so.13")
    before = library.stat().st_ino

    # It gets as far as it can, and then waits to be ended.
    body = f'"{sys.executable}" "$@"; [ "$3" = --version ] || {{ echo waiting; exec sleep 600; }}'
    words = [user.command, "cuda", "install", "--yes", "--python", script(tmp_path / "python", body)]
    options = {"env": os.environ | user.variables, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(words, **options) as first:
        try:
            assert b"waiting\n" in first.stdout
            first.kill()
            first.wait()
            assert "is at work" in cuda(user, "remove", status=1).stderr
        finally:
            os.killpg(first.pid, signal.SIGKILL)
        first.stdout.read()

    useless = make_wheels(tmp_path / "useless", {})
    with zipfile.ZipFile(next(useless.glob("*13.2*.whl")), "a") as wheel:
        wheel.writestr("nvidia/cu13/lib/libcublas.so.13", "no library")
    assert "cannot be used" in cuda(user, "install", "--yes", status=1, PIP_FIND_LINKS=useless).stderr
    assert "nothing was changed" in cuda(user, "install", "--yes", status=1, PIP_FIND_LINKS=tmp_path).stderr
    assert library.stat().st_ino == before and user.run(guest).trace == {OFFLOADED: 1}

    assert "will replace" in cuda(user, "install", "--yes").stdout
    assert library.stat().st_ino != before and not (user.store / "partial").exists()


def test_it_names_what_stands_in_the_way(user, tmp_path):
    def refusal(*words, **variables):
        return cuda(user, "install", "--yes", *words, status=1, **variables).stderr

    assert "--release 13" in refusal(LD_LIBRARY_PATH="")
    assert "and not 10" in refusal(MOCK_DRIVER=10020)
    assert "python3-pip" in refusal("--python", tmp_path / "absent")
    assert "pip 9.0 is too old" in refusal("--python", script(tmp_path / "old", "echo pip 9.0.3 from /usr"))
    assert "no data folder" in refusal(HOME="", XDG_DATA_HOME="relative")
    assert "cannot write to" in refusal(XDG_DATA_HOME=tmp_path / "old")
    assert not user.store.exists()


def test_a_pythons_own_wheels_are_mended_with_its_pip(user, tmp_path):
    install(12, tmp_path / "venv/lib/python3.12/site-packages/nvidia/cublas/lib")
    assert "pip install --upgrade 'cuda-toolkit[" in doctor(user, VIRTUAL_ENV=tmp_path / "venv")


@pytest.mark.slow
@pytest.mark.parametrize("major", [11, 12, 13])
def test_nvidias_wheels_load_and_are_about_as_large_as_it_says(mocked, tmp_path, major):
    mocked.variables |= {"XDG_DATA_HOME": str(tmp_path), "MOCK_DRIVER": str(major * 1000)}
    stated = float(cuda(mocked, "install", "--yes").stdout.split("On disk   about ")[1].split()[0])
    size = sum(path.stat().st_size for path in (tmp_path / "offblas").rglob("*"))
    found = doctor(mocked)
    cuda(mocked, "remove")
    assert size / 1e9 == pytest.approx(stated, rel=0.25)
    assert f"ok      cuBLAS        CUDA {major}, {tmp_path}" in found and f"ok      cuSOLVER      {tmp_path}" in found
