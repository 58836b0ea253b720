// Ids, barriers, fences and copies by a whole group, over the built-ins of portable/form.hpp.
#include "common.h"

#define DEFINE_QUERY(name, builtin) \
  ulong builtin(uint dimension);    \
  BUILTIN size_t name(uint dimension) { return builtin(dimension); }

DEFINE_QUERY(get_global_id, __tandem_global_id)
DEFINE_QUERY(get_local_id, __tandem_local_id)
DEFINE_QUERY(get_group_id, __tandem_group_id)
DEFINE_QUERY(get_global_size, __tandem_global_size)
DEFINE_QUERY(get_local_size, __tandem_group_size)
DEFINE_QUERY(get_enqueued_local_size, __tandem_group_size)
DEFINE_QUERY(get_num_groups, __tandem_group_count)
DEFINE_QUERY(get_global_offset, __tandem_global_offset)

uint __tandem_dimensions(void);
void __tandem_barrier(void);

BUILTIN uint get_work_dim(void) { return __tandem_dimensions(); }

static size_t position(uint dimension) { return get_global_id(dimension) - get_global_offset(dimension); }

BUILTIN size_t get_global_linear_id(void) {
  return (position(2) * get_global_size(1) + position(1)) * get_global_size(0) + position(0);
}

BUILTIN size_t get_local_linear_id(void) {
  return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}

static void fence(cl_mem_fence_flags flags) {
  if (flags & CLK_GLOBAL_MEM_FENCE) {
    __scoped_atomic_thread_fence(__ATOMIC_ACQ_REL, __MEMORY_SCOPE_DEVICE);
  } else {
    __scoped_atomic_thread_fence(__ATOMIC_ACQ_REL, __MEMORY_SCOPE_WRKGRP);
  }
}

BUILTIN void mem_fence(cl_mem_fence_flags flags) { fence(flags); }
BUILTIN void read_mem_fence(cl_mem_fence_flags flags) { fence(flags); }
BUILTIN void write_mem_fence(cl_mem_fence_flags flags) { fence(flags); }

BUILTIN void barrier(cl_mem_fence_flags flags) { __tandem_barrier(); }
BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { __tandem_barrier(); }

BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
  if (scope != memory_scope_work_group) {
    fence(flags);
  }
  __tandem_barrier();
  if (scope != memory_scope_work_group) {
    fence(flags);
  }
}

// The group's work-items share out a copy and finish it at once, so waiting for it is a barrier, and events carry
// nothing.
BUILTIN void wait_group_events(int count, private event_t* events) { __tandem_barrier(); }
BUILTIN void wait_group_events(int count, generic event_t* events) { __tandem_barrier(); }

#define DEFINE_COPY(type, to_space, to_index, from_space, from_index)                                                  \
  BUILTIN event_t async_work_group_strided_copy(to_space type* to, const from_space type* from, size_t count,          \
                                                size_t stride, event_t event) {                                        \
    const size_t group_size = get_local_size(0) * get_local_size(1) * get_local_size(2);                               \
    for (size_t i = get_local_linear_id(); i < count; i += group_size) {                                               \
      to[to_index] = from[from_index];                                                                                 \
    }                                                                                                                  \
    return 0;                                                                                                          \
  }                                                                                                                    \
  BUILTIN event_t async_work_group_copy(to_space type* to, const from_space type* from, size_t count, event_t event) { \
    return async_work_group_strided_copy(to, from, count, 1, event);                                                   \
  }

#define DEFINE_COPIES(width, type)                      \
  DEFINE_COPY(type##width, local, i, global, i * stride) \
  DEFINE_COPY(type##width, global, i * stride, local, i)

FOR_EACH_WIDTH(DEFINE_COPIES, char)
FOR_EACH_WIDTH(DEFINE_COPIES, uchar)
FOR_EACH_WIDTH(DEFINE_COPIES, short)
FOR_EACH_WIDTH(DEFINE_COPIES, ushort)
FOR_EACH_WIDTH(DEFINE_COPIES, int)
FOR_EACH_WIDTH(DEFINE_COPIES, uint)
FOR_EACH_WIDTH(DEFINE_COPIES, long)
FOR_EACH_WIDTH(DEFINE_COPIES, ulong)
FOR_EACH_WIDTH(DEFINE_COPIES, float)
FOR_EACH_WIDTH(DEFINE_COPIES, double)
