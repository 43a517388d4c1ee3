/* For ci/coverage: a runner leaves by _Exit, which would lose its counts. */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __gcov_dump(void);
_Noreturn void __real__Exit(int status), __wrap__Exit(int status);

void __wrap__Exit(int status)
{
    __gcov_dump();
    __real__Exit(status);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
