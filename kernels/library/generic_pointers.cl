// Where a generic pointer leads.
#include "common.h"

// As portable/form.hpp numbers them. The front end answers this once the kernel is one function.
enum { PRIVATE = 0, GLOBAL = 1, LOCAL = 3 };
uint __tandem_address_space(const void* pointer);

global void* __to_global(void* pointer) { return __tandem_address_space(pointer) == GLOBAL ? (global void*)pointer : 0; }
local void* __to_local(void* pointer) { return __tandem_address_space(pointer) == LOCAL ? (local void*)pointer : 0; }

private void* __to_private(void* pointer) {
  return __tandem_address_space(pointer) == PRIVATE ? (private void*)pointer : 0;
}

BUILTIN cl_mem_fence_flags get_fence(void* pointer) {
  return __tandem_address_space(pointer) == LOCAL ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}
