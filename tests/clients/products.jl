# Makes the library that the argument names a back end, as the manual says, and checks a product and an SVD.
using LinearAlgebra
BLAS.lbt_forward(ARGS[1]; suffix_hint = "64_")
a, b, x = rand(300, 200), rand(200, 100), rand(100)
times(m, v) = vec(sum(m .* v'; dims = 2))
@assert times(a * b, x) ≈ times(a, times(b, x))
f = svd(b)
@assert times(f.U, f.S .* times(f.Vt, x)) ≈ times(b, x)
@assert dot(x, x) ≈ sum(x .^ 2) && dot(im * x, x) ≈ -im * sum(x .^ 2)
println("right")
