// Work-group and sub-group functions. Values combine in an order set by the group's size alone, on every device.
#include "common.h"
#include "group_scratch.h"

local void* __tandem_group_scratch(void);

static uint group_items(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

static uint round_items(void) { return min(group_items(), (uint)ROUND_ITEMS); }

/// Whether this work-item has a slot in the round that starts at the work-item `first`.
static bool in_round(uint first) {
  return group_items() <= ROUND_ITEMS || (uint)get_local_linear_id() - first < ROUND_ITEMS;
}

// Each step of a scan joins this many runs of values. Four take half the barriers and stores of two.
#define SCAN_RADIX 4

#define add(a, b) ((a) + (b))

// In every step, neighbouring work-items use neighbouring slots, so a CPU runs it as whole vectors.
#define DEFINE_OPERATION(type, operation, identity)                                                            \
  BUILTIN type work_group_reduce_##operation(type x) {                                                         \
    local slot_##type* slots = __tandem_group_scratch();                                                       \
    const uint item = get_local_linear_id();                                                                   \
    for (uint first = 0; first < group_items(); first += ROUND_ITEMS) {                                        \
      if (in_round(first)) {                                                                                   \
        slots[item - first] = first == 0 ? x : operation(slots[item - first], x);                              \
      }                                                                                                        \
      barrier(CLK_LOCAL_MEM_FENCE);                                                                            \
    }                                                                                                          \
    for (uint live = round_items(); live > 1;) {                                                               \
      const uint kept = (live + 1) / 2;                                                                        \
      if (item < live - kept) {                                                                                \
        slots[item] = operation(slots[item], slots[item + kept]);                                              \
      }                                                                                                        \
      barrier(CLK_LOCAL_MEM_FENCE);                                                                            \
      live = kept;                                                                                             \
    }                                                                                                          \
    const type total = slots[0];                                                                               \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                              \
    return total;                                                                                              \
  }                                                                                                            \
  static type scan_##operation##_##type(type x, bool inclusive) {                                              \
    local slot_##type* slots = __tandem_group_scratch();                                                       \
    type earlier_rounds = identity;                                                                            \
    for (uint first = 0; first < group_items(); first += ROUND_ITEMS) {                                        \
      const uint slot = get_local_linear_id() - first;                                                         \
      if (first > 0 && slot == 0) {                                                                            \
        x = operation(earlier_rounds, x);                                                                      \
      }                                                                                                        \
      for (uint distance = 1; distance < round_items(); distance *= SCAN_RADIX) {                              \
        if (in_round(first)) {                                                                                 \
          slots[slot] = x;                                                                                     \
        }                                                                                                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                          \
        for (uint step = 1; step < SCAN_RADIX; ++step) {                                                       \
          if (in_round(first) && slot >= step * distance) {                                                    \
            x = operation(slots[slot - step * distance], x);                                                   \
          }                                                                                                    \
        }                                                                                                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                          \
      }                                                                                                        \
      if (!inclusive || group_items() > ROUND_ITEMS) {                                                         \
        if (in_round(first)) {                                                                                 \
          slots[slot] = x;                                                                                     \
        }                                                                                                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                          \
        if (!inclusive && in_round(first)) {                                                                   \
          x = slot == 0 ? earlier_rounds : slots[slot - 1];                                                    \
        }                                                                                                      \
        earlier_rounds = slots[round_items() - 1];                                                             \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                          \
      }                                                                                                        \
    }                                                                                                          \
    return x;                                                                                                  \
  }                                                                                                            \
  BUILTIN type work_group_scan_exclusive_##operation(type x) { return scan_##operation##_##type(x, false); }   \
  BUILTIN type work_group_scan_inclusive_##operation(type x) { return scan_##operation##_##type(x, true); }    \
  BUILTIN type sub_group_reduce_##operation(type x) { return x; }                                              \
  BUILTIN type sub_group_scan_exclusive_##operation(type x) { return identity; }                               \
  BUILTIN type sub_group_scan_inclusive_##operation(type x) { return x; }

#define DEFINE_FOR_TYPE(type, least, greatest)                                                                  \
  typedef type __attribute__((may_alias)) slot_##type;                                                          \
  DEFINE_OPERATION(type, add, 0)                                                                                \
  DEFINE_OPERATION(type, min, greatest)                                                                         \
  DEFINE_OPERATION(type, max, least)                                                                            \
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
