# Packs what `make install PREFIX=/usr` has left in the folder %%{staged}. `make rpm` runs both.

# The files are compiled and stripped already, perhaps for another processor.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
# The rpm of RHEL 8 reads this too.
%global _binary_payload w6.xzdio

Name: offblas
Version: %{offblas_version}
Release: 1
Summary: BLAS and LAPACK that run each call on the GPU or the CPU
License: MIT OR Apache-2.0
# Its libblas.so.3 is private, so no other package may depend on it for a BLAS.
AutoReqProv: no
Requires: glibc >= %{glibc_version}
Requires: libgcc_s.so.1()(64bit)
Requires: libopenblas.so.0()(64bit)
Recommends: openblas-threads

%description
offblas sends each call to an NVIDIA GPU or to OpenBLAS, whichever is faster.
R, NumPy, Octave, C and Fortran programs use it unchanged.

Installing it changes no program. Start one with "offblas run".

%install
mkdir -p "%{buildroot}"
cp -a "%{staged}/usr" "%{buildroot}/"

%files
/usr/bin/offblas
/usr/include/offblas.h
/usr/lib/offblas
/usr/share/offblas
/usr/share/bash-completion/completions/offblas
/usr/share/fish/vendor_completions.d/offblas.fish
/usr/share/zsh/site-functions/_offblas
%doc /usr/share/doc/offblas
%doc /usr/share/man/man1/offblas.1
