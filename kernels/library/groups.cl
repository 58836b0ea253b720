// Work-group and sub-group functions. Values combine in an order set by the group's size alone, on every device.
#include "common.h"
#include "group_scratch.h"

local void* __tandem_group_scratch(void);

static uint group_items(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

#define add(a, b) ((a) + (b))

#define DEFINE_SCANS(type, operation, identity)                                                   \
  /* Returns the group's total, and gives that of the work-items before this one. */              \
  static type scan_##operation##_##type(type x, private type* before) {                           \
    local slot_##type* slots = __tandem_group_scratch();                                          \
    local slot_##type* run_totals = slots + ROUND_ITEMS;                                          \
    const uint item = get_local_linear_id();                                                      \
    type total = identity;                                                                        \
    *before = identity;                                                                           \
    for (uint first = 0; first < group_items(); first += ROUND_ITEMS) {                           \
      const uint count = min(group_items() - first, (uint)ROUND_ITEMS);                           \
      const uint runs = (count + RUN_ITEMS - 1) / RUN_ITEMS;                                      \
      const uint slot = item - first;                                                             \
      if (slot < count) {                                                                         \
        slots[slot] = x;                                                                          \
      }                                                                                           \
      barrier(CLK_LOCAL_MEM_FENCE);                                                               \
      if (item < runs) {                                                                          \
        type run_total = identity;                                                                \
        for (uint i = item * RUN_ITEMS; i < min((item + 1) * RUN_ITEMS, count); ++i) {            \
          const type value = slots[i];                                                            \
          slots[i] = run_total;                                                                   \
          run_total = operation(run_total, value);                                                \
        }                                                                                         \
        run_totals[item] = run_total;                                                             \
      }                                                                                           \
      barrier(CLK_LOCAL_MEM_FENCE);                                                               \
      type before_run = identity;                                                                 \
      for (uint run = 0; run < runs; ++run) {                                                     \
        before_run = run == slot / RUN_ITEMS ? total : before_run;                                \
        total = operation(total, run_totals[run]);                                                \
      }                                                                                           \
      if (slot < count) {                                                                         \
        *before = operation(before_run, slots[slot]);                                             \
      }                                                                                           \
      barrier(CLK_LOCAL_MEM_FENCE);                                                               \
    }                                                                                             \
    return total;                                                                                 \
  }                                                                                               \
  BUILTIN type work_group_reduce_##operation(type x) {                                            \
    type before;                                                                                  \
    return scan_##operation##_##type(x, &before);                                                 \
  }                                                                                               \
  BUILTIN type work_group_scan_exclusive_##operation(type x) {                                    \
    type before;                                                                                  \
    scan_##operation##_##type(x, &before);                                                        \
    return before;                                                                                \
  }                                                                                               \
  BUILTIN type work_group_scan_inclusive_##operation(type x) {                                    \
    return operation(work_group_scan_exclusive_##operation(x), x);                                \
  }                                                                                               \
  BUILTIN type sub_group_reduce_##operation(type x) { return x; }                                 \
  BUILTIN type sub_group_scan_exclusive_##operation(type x) { return identity; }                  \
  BUILTIN type sub_group_scan_inclusive_##operation(type x) { return x; }

#define DEFINE_FOR_TYPE(type, least, greatest)                                                                  \
  typedef type __attribute__((may_alias)) slot_##type;                                                          \
  DEFINE_SCANS(type, add, 0)                                                                                    \
  DEFINE_SCANS(type, min, greatest)                                                                             \
  DEFINE_SCANS(type, max, least)                                                                                \
  BUILTIN type work_group_broadcast(type x, size_t id_0, size_t id_1, size_t id_2) {                            \
    local slot_##type* slot = __tandem_group_scratch();                                                         \
    if (get_local_linear_id() == (id_2 * get_local_size(1) + id_1) * get_local_size(0) + id_0) {                \
      *slot = x;                                                                                                \
    }                                                                                                           \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                               \
    const type result = *slot;                                                                                  \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                               \
    return result;                                                                                              \
  }                                                                                                             \
  BUILTIN type work_group_broadcast(type x, size_t id_0, size_t id_1) { return work_group_broadcast(x, id_0, id_1, 0); } \
  BUILTIN type work_group_broadcast(type x, size_t id) { return work_group_broadcast(x, id, 0, 0); }            \
  BUILTIN type sub_group_broadcast(type x, uint id) { return x; }

DEFINE_FOR_TYPE(int, INT_MIN, INT_MAX)
DEFINE_FOR_TYPE(uint, 0, UINT_MAX)
DEFINE_FOR_TYPE(long, LONG_MIN, LONG_MAX)
DEFINE_FOR_TYPE(ulong, 0, ULONG_MAX)
DEFINE_FOR_TYPE(float, -INFINITY, INFINITY)
DEFINE_FOR_TYPE(double, -INFINITY, INFINITY)

BUILTIN int work_group_all(int condition) { return work_group_reduce_min((int)(condition != 0)); }
BUILTIN int work_group_any(int condition) { return work_group_reduce_max((int)(condition != 0)); }

// Each work-item is a sub-group of its own.
BUILTIN uint get_sub_group_size(void) { return 1; }
BUILTIN uint get_max_sub_group_size(void) { return 1; }
BUILTIN uint get_sub_group_local_id(void) { return 0; }
BUILTIN uint get_sub_group_id(void) { return get_local_linear_id(); }
BUILTIN uint get_num_sub_groups(void) { return group_items(); }
BUILTIN uint get_enqueued_num_sub_groups(void) { return group_items(); }
BUILTIN int sub_group_all(int condition) { return condition != 0; }
BUILTIN int sub_group_any(int condition) { return condition != 0; }
BUILTIN void sub_group_barrier(cl_mem_fence_flags flags) {}

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
  if (scope != memory_scope_sub_group) {
    atomic_work_item_fence(flags, memory_order_acq_rel, scope);
  }
}
