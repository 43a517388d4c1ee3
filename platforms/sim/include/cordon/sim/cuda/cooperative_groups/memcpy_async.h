#include <cordon/sim/groups.h>
