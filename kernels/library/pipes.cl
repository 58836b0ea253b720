// Pipes, as wire/pipe.h lays them out. SYCL's header calls the first part, and clang the second for OpenCL C.
#include "common.h"
#include "wire/pipe.h"

typedef global struct PipeHeader* Pipe;

#define REFUSED UINT_MAX

/// Moves the counter on by `count`, unless that passes the limit. It adds first and takes back later, because additions
/// combine across a vector or a wave, and a loop of compare-and-swap would not. Until the counter is taken back, it
/// refuses everyone. Exactly one of those refused saw it within the limit, or else the pipe was full.
static uint reserve(Pipe ring, global ulong* counter, ulong limit, uint count, uint packet_bytes) {
  if (RARELY(packet_bytes > ring->packet_bytes)) {
    return REFUSED;
  }
  const ulong first = __scoped_atomic_fetch_add(counter, count, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  if (first + count > limit) {
    __scoped_atomic_fetch_min(counter, min(first, limit), __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    return REFUSED;
  }
  return (uint)first & INT_MAX;
}

uint __tandem_pipe_reserve_write(void* memory, uint count, uint packet_bytes) {
  const Pipe ring = (Pipe)memory;
  return reserve(ring, &ring->written, ring->read + ring->capacity, count, packet_bytes);
}

uint __tandem_pipe_reserve_read(void* memory, uint count, uint packet_bytes) {
  const Pipe ring = (Pipe)memory;
  return reserve(ring, &ring->read, ring->written, count, packet_bytes);
}

void* __tandem_pipe_packet(void* memory, uint reservation, uint index, uint packet_bytes) {
  const Pipe ring = (Pipe)memory;
  return (global char*)(ring + 1) + (ulong)((reservation + index) & ring->ring_mask) * packet_bytes;
}

uint __tandem_pipe_capacity(void* memory) { return ((Pipe)memory)->capacity; }

uint __tandem_pipe_size(void* memory) {
  const Pipe ring = (Pipe)memory;
  const long held = __scoped_atomic_load_n(&ring->written, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE) -
                    __scoped_atomic_load_n(&ring->read, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  return clamp(held, 0L, (long)ring->capacity);
}

// ------------------------------------------------------------------------------------------------------------ OpenCL

/// SPIR's type for reserve_id_t. On GPUs it has only 32 bits.
typedef private void* ReserveId;

static ReserveId as_id(uint reservation) { return (ReserveId)(ulong)reservation; }
static uint as_reservation(ReserveId id) { return (uint)(ulong)id; }

bool is_valid(ReserveId id) __asm__("_Z19is_valid_reserve_id13ocl_reserveid");
bool is_valid(ReserveId id) { return as_reservation(id) != REFUSED; }

/// The pointers' types tell the compiler their alignment, without which a GPU would copy single bytes.
static void copy_packet(void* to, const void* from, uint bytes, uint alignment) {
  if (alignment >= sizeof(uint4)) {
    __builtin_memcpy((uint4*)to, (const uint4*)from, bytes);
  } else if (alignment >= sizeof(ulong)) {
    __builtin_memcpy((ulong*)to, (const ulong*)from, bytes);
  } else if (alignment >= sizeof(uint)) {
    __builtin_memcpy((uint*)to, (const uint*)from, bytes);
  } else {
    __builtin_memcpy(to, from, bytes);
  }
}

#define DEFINE_END(verb, suffix, to, from)                                                                        \
  ReserveId __reserve_##verb##_pipe(Pipe ring, uint count, uint bytes, uint alignment) {                          \
    return as_id(__tandem_pipe_reserve_##verb(ring, count, bytes));                                               \
  }                                                                                                               \
  ReserveId __sub_group_reserve_##verb##_pipe(Pipe ring, uint count, uint bytes, uint alignment) {                \
    return __reserve_##verb##_pipe(ring, count, bytes, alignment);                                                \
  }                                                                                                               \
  ReserveId __work_group_reserve_##verb##_pipe(Pipe ring, uint count, uint bytes, uint alignment) {               \
    const uint reservation = get_local_linear_id() == 0 ? __tandem_pipe_reserve_##verb(ring, count, bytes) : 0;   \
    return as_id(work_group_broadcast(reservation, 0));                                                           \
  }                                                                                                               \
  int __##verb##_pipe_4(Pipe ring, ReserveId id, uint index, void* value, uint bytes, uint alignment) {           \
    if (!is_valid(id)) {                                                                                          \
      return -1;                                                                                                  \
    }                                                                                                             \
    void* packet = __tandem_pipe_packet(ring, as_reservation(id), index, bytes);                                  \
    copy_packet(to, from, bytes, alignment);                                                                      \
    return 0;                                                                                                     \
  }                                                                                                               \
  int __##verb##_pipe_2(Pipe ring, void* value, uint bytes, uint alignment) {                                     \
    return __##verb##_pipe_4(ring, __reserve_##verb##_pipe(ring, 1, bytes, alignment), 0, value, bytes, alignment); \
  }                                                                                                               \
  /* The end of the launch commits everything. */                                                                 \
  void __commit_##verb##_pipe(Pipe ring, ReserveId id, uint bytes, uint alignment) {}                             \
  void __sub_group_commit_##verb##_pipe(Pipe ring, ReserveId id, uint bytes, uint alignment) {}                   \
  void __work_group_commit_##verb##_pipe(Pipe ring, ReserveId id, uint bytes, uint alignment) {}                  \
  uint __get_pipe_num_packets_##suffix(Pipe ring, uint bytes, uint alignment) { return __tandem_pipe_size(ring); } \
  uint __get_pipe_max_packets_##suffix(Pipe ring, uint bytes, uint alignment) { return ring->capacity; }

DEFINE_END(write, wo, packet, value)
DEFINE_END(read, ro, value, packet)
