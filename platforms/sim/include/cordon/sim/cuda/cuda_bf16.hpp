#include <cordon/sim/bf16.h>
