// The local memory of the work-group functions. It is in C because OpenCL C has local variables only in kernels.
#include "group_scratch.h"

#define LOCAL __attribute__((address_space(3)))

static LOCAL __attribute__((loader_uninitialized)) long scratch[ROUND_ITEMS];

LOCAL void* __tandem_group_scratch(void) { return scratch; }
