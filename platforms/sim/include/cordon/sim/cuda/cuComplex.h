/* Complex numbers in float2 and double2. */
#pragma once

/* clang-format off */
#define CORDON_COMPLEX(Complex, Real, f)                                                           \
    CORDON_BOTH Complex make_##Complex(Real real, Real imaginary) { return {real, imaginary}; }    \
    CORDON_BOTH Real cuCreal##f(Complex a) { return a.x; }                                         \
    CORDON_BOTH Real cuCimag##f(Complex a) { return a.y; }                                         \
    CORDON_BOTH Real cuCabs##f(Complex a) { return hypot##f(a.x, a.y); }                           \
    CORDON_BOTH Complex cuConj##f(Complex a) { return {a.x, -a.y}; }                               \
    CORDON_BOTH Complex cuCadd##f(Complex a, Complex b) { return {a.x + b.x, a.y + b.y}; }         \
    CORDON_BOTH Complex cuCsub##f(Complex a, Complex b) { return {a.x - b.x, a.y - b.y}; }         \
    CORDON_BOTH Complex cuCmul##f(Complex a, Complex b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
    CORDON_BOTH Complex cuCfma##f(Complex a, Complex b, Complex c) { return cuCadd##f(cuCmul##f(a, b), c); } \
    CORDON_BOTH Complex cuCdiv##f(Complex a, Complex b)                                            \
    {                                                                                              \
        Real size = cuCabs##f(b);                                                                  \
        return cuCmul##f({a.x / size, a.y / size}, {b.x / size, -b.y / size});                     \
    }
CORDON_COMPLEX(cuFloatComplex, float, f) CORDON_COMPLEX(cuDoubleComplex, double, )
CORDON_BOTH cuComplex make_cuComplex(float real, float imaginary) { return {real, imaginary}; }
/* clang-format on */
