// One pass of a stable radix sort, over DIGITS values of a digit. T is unsigned, and each group of GROUP takes a stretch
// of the keys. `places` has an entry for each digit and group, in that order: first a count, and once scanned, a place.

#define KEYS                                                                                             \
  global const T *keys, global uint *places, long count, long stretch, long shift, ulong flip_if_signed, \
      ulong flip_if_unsigned
// Flipping some bits makes any type's order that of an unsigned number.
#define DIGIT(key) \
  (uint)(((key) ^ (T)((key) >> (8 * sizeof(T) - 1) ? flip_if_signed : flip_if_unsigned)) >> shift & (DIGITS - 1))
#define PLACE(digit) places[(digit) * get_num_groups(0) + get_group_id(0)]

#ifdef VALUE
typedef VALUE Value __attribute__((aligned(4)));
#else
typedef uint Value;
#endif

#if GROUP == 1
#define OWN(digit) counts[digit]
#else
#define OWN(digit) counts[(digit) * GROUP + get_local_id(0)]
#endif

kernel void count_digits(KEYS) {
  local uint counts[DIGITS * GROUP];
  const long first = get_group_id(0) * stretch, end = min(first + stretch, count);
  for (uint digit = 0; digit < DIGITS; ++digit) {
    OWN(digit) = 0;
  }
  for (long i = first + get_local_id(0); i < end; i += GROUP) {
    ++OWN(DIGIT(keys[i]));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint digit = get_local_id(0); digit < DIGITS; digit += GROUP) {
    uint total = 0;
    for (uint member = 0; member < GROUP; ++member) {
      total += counts[digit * GROUP + (member + digit) % GROUP];
    }
    PLACE(digit) = total;
  }
}

// The test only bounds the footprint.
void put(global T* keys, global Value* new_values, long place, long count, T key, global const Value* value) {
  if (place < count) {
    keys[place] = key;
#ifdef VALUE
    new_values[place] = *value;
#endif
  }
}

kernel void scatter_keys(KEYS, global T* new_keys, global const Value* values, global Value* new_values) {
  local uint counts[DIGITS * GROUP];
  const long first = get_group_id(0) * stretch, end = min(first + stretch, count);
#if GROUP == 1
  for (uint digit = 0; digit < DIGITS; ++digit) {
    counts[digit] = PLACE(digit);
  }
  for (long i = first; i < end; ++i) {
    const T key = keys[i];
    put(new_keys, new_values, counts[DIGIT(key)]++, count, key, values + i);
  }
#else
  // In each tile, a work-item has RUN keys in a row. Scanning all the work-items' counts ranks them within the tile.
  local uint totals[GROUP + 1];
  local uint shifts[DIGITS];
  const uint id = get_local_id(0);
  uint next = id < DIGITS ? PLACE(id) : 0;
  for (long tile = first; tile < end; tile += GROUP * RUN) {
    const long own = tile + id * RUN;
    T run[RUN];
    for (uint digit = 0; digit < DIGITS; ++digit) {
      OWN(digit) = 0;
    }
    for (uint i = 0; i < RUN; ++i) {
      run[i] = own + i < end ? keys[own + i] : 0;
      OWN(DIGIT(run[i])) += own + i < end;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint total = 0;
    for (uint i = 0; i < DIGITS; ++i) {
      total += counts[id * DIGITS + i];
    }
    uint rank = work_group_scan_exclusive_add(total);
    totals[id + 1] = rank + total;
    totals[0] = 0;
    for (uint i = 0; i < DIGITS; ++i) {
      const uint entry = counts[id * DIGITS + i];
      counts[id * DIGITS + i] = rank;
      rank += entry;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < DIGITS) {
      shifts[id] = next - totals[id * (GROUP / DIGITS)];
      next = shifts[id] + totals[(id + 1) * (GROUP / DIGITS)];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = 0; i < RUN; ++i) {
      if (own + i < end) {
        put(new_keys, new_values, shifts[DIGIT(run[i])] + OWN(DIGIT(run[i]))++, count, run[i], values + own + i);
      }
    }
  }
#endif
}
