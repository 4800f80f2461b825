"""Other Linux systems in a folder, which have R and NumPy, but no compiler, no Rust and no checkout."""

import os
import shutil

from support.harness import TESTS, need, parse_trace
from support.packages import from_conda, output_of

PROCESSORS = {"amd64": "x86_64", "arm64": "aarch64"}
# From Linux 6.7, a user namespace has its own table of interpreters. So this changes nothing outside it.
WITH_QEMU = 'mount -t binfmt_misc none "$0"; cat /usr/lib/binfmt.d/qemu-aarch64.conf >"$0/register"; exec "$@"'


class System:
    def __init__(self, root, architecture, path="/usr/bin:/bin", shared=()):
        self.root, self.processor, self.path, self.shared = root, PROCESSORS[architecture], path, shared
        for folder in ("proc", "dev", "tmp", "home/user", "release", *(str(folder)[1:] for folder in shared)):
            (root / folder).mkdir(parents=True, exist_ok=True)
        shutil.copytree(TESTS / "clients", root / "clients")
        (root / "etc").mkdir(exist_ok=True)
        (root / "etc/passwd").write_text("user:x:1000:1000::/home/user:/bin/sh\n")

    def run(self, script, home, release):
        """Runs a shell script as an ordinary user, who has no network and can write only to `home` and /tmp.

        Returns its output, and the routines that went through offblas.
        """
        words = [need("bwrap"), "--unshare-user", "--unshare-net", "--unshare-pid", "--uid", 1000, "--gid", 1000]
        words += ["--cap-drop", "ALL", "--ro-bind", self.root, "/", "--proc", "/proc", "--dev", "/dev"]
        words += ["--tmpfs", "/tmp", "--bind", home, "/home/user", "--ro-bind", release, "/release"]
        for folder in self.shared:
            words += ["--ro-bind", folder, folder]
        words += ["--chdir", "/home/user", "/bin/sh", "-ec", f"! command -v cargo || exit 99\n{script}"]
        if self.processor != os.uname().machine:
            words = ["unshare", "--map-root-user", "--mount", "sh", "-ec", WITH_QEMU, self.root / "proc", *words]
        variables = {"PATH": self.path, "HOME": "/home/user", "LANG": "C.UTF-8", "PIP_BREAK_SYSTEM_PACKAGES": "1"}
        variables |= {"OFFBLAS_TRACE_LOG_ENABLED": "1", "OFFBLAS_LOGFILE": "/home/user/trace"}
        output = output_of(*words, env=variables)
        trace = home / "trace"
        routines = {line.routine for line in parse_trace(trace.read_text())} if trace.exists() else set()
        trace.unlink(missing_ok=True)
        return output, routines


def debian(root, architecture):
    """The packages are only unpacked, since their scripts would take very long under QEMU."""
    packages = "dash,bash,coreutils,debianutils,findutils,grep,sed,tar,gzip,libc-bin,libopenblas0-pthread"
    packages += ",r-base-core,python3-numpy,python3-pip"
    options = ["--variant=extract", f"--architectures={architecture}", f"--include={packages}"]
    output_of(need("mmdebstrap"), *options, "--skip=check/qemu", "bookworm", root)
    libraries = root / f"usr/lib/{PROCESSORS[architecture]}-linux-gnu"
    for name in ("libblas.so.3", "liblapack.so.3", "libopenblas.so.0"):
        (libraries / name).symlink_to(f"openblas-pthread/{name}")
    (root / "usr/bin/which").symlink_to("which.debianutils")
    shutil.copy(root / "usr/lib/R/etc/Renviron.ucf", root / "etc/R/Renviron")
    return System(root, architecture)


def glibc_2_28(folder):
    """The C library of RHEL 8, as conda-forge has it, under conda-forge's newest R and NumPy."""
    prefix, root = folder / "conda", folder / "root"
    packages = ["sysroot_linux-64=2.28", "r-base", "r-renv", "numpy", "pip", "bash", "coreutils", "grep", "tar", "gzip"]
    from_conda(prefix, *packages)
    shutil.copytree(prefix / "x86_64-conda-linux-gnu/sysroot", root, symlinks=True)
    # conda's R brings compilers.
    for compiler in (*prefix.glob("bin/x86_64-conda-*"), *prefix.glob("bin/*cc")):
        compiler.unlink(missing_ok=True)
    (root / "bin").mkdir(exist_ok=True)
    for link, name in [("bin/sh", "bash"), ("bin/bash", "bash"), ("usr/bin/env", "env")]:
        (root / link).symlink_to(prefix / "bin" / name)
    # R calls this script by its path.
    shutil.copy("/usr/bin/which", root / "usr/bin")
    (root / "usr/lib64/libgcc_s.so.1").symlink_to(prefix / "lib/libgcc_s.so.1")
    return System(root, "amd64", f"{prefix}/bin:/usr/bin:/bin", [prefix])
