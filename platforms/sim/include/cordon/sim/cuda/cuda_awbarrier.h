#include <cordon/sim/prelude.h>
