-- An Lmod modulefile. It finds the installation from its own place; if you copy it elsewhere, set `root` by hand.
local root = myFileName():match("^(.*)/share/offblas/modulefiles/")
if not root then
  LmodError("Set root in " .. myFileName() .. " to the folder in which offblas is installed.")
end

whatis("Name: offblas")
whatis("Version: " .. myModuleVersion())
whatis("Description: BLAS and LAPACK that run each call on the GPU or the CPU, whichever is faster")
help([[
Loading this module changes no program. Start one with `offblas run -- PROGRAM`.
On a GPU node, `offblas doctor` checks the set-up.
]])

prepend_path("PATH", pathJoin(root, "bin"))
prepend_path("MANPATH", pathJoin(root, "share/man"))
