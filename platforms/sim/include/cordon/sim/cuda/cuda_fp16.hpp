#include <cordon/sim/fp16.h>
