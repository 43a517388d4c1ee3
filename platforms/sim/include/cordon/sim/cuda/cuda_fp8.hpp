#include <cordon/sim/fp8.h>
