// Reductions and scans, in groups of GROUP. Sums are combined in an order that follows from the sizes alone.

#if defined(DOT)

#if COMPLEX
typedef T Sum;
#define TERM(i) times(conjugate_if(DOT, AT(x, i)), AT(y, i))
#else
typedef RESULT Sum;
#define TERM(i) (Sum) AT(x, i) * AT(y, i)
#endif
typedef Sum Result;
#define IDENTITY 0
#define COMBINE(a, b) ((a) + (b))
#define FINISH(sum) sum

#elif defined(NORM)

// The squares of small, middling and large values are summed apart, each scaled to stay in range (Blue's method).
#if PART_BYTES == 4
#define SMALL 0x1p-63f
#define LARGE 0x1p52f
#define MAGNIFY 0x1p75f
#define SHRINK 0x1p-76f
#else
#define SMALL 0x1p-511
#define LARGE 0x1p486
#define MAGNIFY 0x1p537
#define SHRINK 0x1p-538
#endif

typedef JOIN(PART, 4) Sum;
typedef PART Result;

Sum square(PART value) {
  const bool is_small = fabs(value) < SMALL, is_large = fabs(value) > LARGE;
  const PART scaled = value * (is_small ? MAGNIFY : is_large ? SHRINK : 1);
  const PART squared = scaled * scaled;
  return (Sum)(is_small ? squared : 0, is_small || is_large ? 0 : squared, is_large ? squared : 0, 0);
}

Result root(Sum sum) {
  // Not hypot for the large ones, which would hide a NaN behind an infinity.
  return sum.z > 0 ? sqrt(sum.z + sum.y * SHRINK * SHRINK) / SHRINK : hypot(sqrt(sum.x) / MAGNIFY, sqrt(sum.y));
}

#if COMPLEX
#define TERM(i) (square(AT(x, i).x) + square(AT(x, i).y))
#else
#define TERM(i) square(AT(x, i))
#endif
#define IDENTITY 0
#define COMBINE(a, b) ((a) + (b))
#define FINISH(sum) root(sum)

#else

typedef T Sum;
typedef T Result;
#define TERM(i) x[i]
#define FINISH(sum) sum
#ifdef CHOOSE
#define COMBINE(a, b) ((b)CHOOSE(a) ? (b) : (a))
#else
#define COMBINE(a, b) ((a)OPERATOR(b))
#endif

#endif

// Valid in work-item 0.
Sum fold_group(local Sum* sums, Sum own) {
  const uint id = get_local_id(0);
  sums[id] = own;
  for (uint width = GROUP / 2; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < width) {
      sums[id] = COMBINE(sums[id], sums[id + width]);
    }
  }
  return sums[id];
}

// Each group folds a stretch of steps x GROUP elements.
kernel void fold_stretches(global const T* x, long x_step, global const T* y, long y_step, global Sum* partials,
                           long count, long steps) {
  local Sum sums[GROUP];
  Sum sum = IDENTITY;
  for (long step = 0; step < steps; ++step) {
    const long i = (get_group_id(0) * steps + step) * GROUP + get_local_id(0);
    if (i < count) {
      const Sum term = TERM(i);
      sum = COMBINE(sum, term);
    }
  }
  sum = fold_group(sums, sum);
  if (get_local_id(0) == 0) {
    partials[get_group_id(0)] = sum;
  }
}

kernel void fold_partials(global const Sum* partials, long count, global Result* result) {
  local Sum sums[GROUP];
  Sum sum = IDENTITY;
  for (long first = 0; first < count; first += GROUP) {
    if (first + get_local_id(0) < count) {
      sum = COMBINE(sum, partials[first + get_local_id(0)]);
    }
  }
  sum = fold_group(sums, sum);
  if (get_local_id(0) == 0) {
    *result = FINISH(sum);
  }
}

#ifdef SCANNERS

typedef JOIN(PART, 16) Run;

// The values moved up by `by` places, behind copies of `first`.
#define SHIFTED(run, first, by)                                                                                     \
  __builtin_shufflevector((Run)(first), run, 16 - by, 17 - by, 18 - by, 19 - by, 20 - by, 21 - by, 22 - by, 23 - by, \
                          24 - by, 25 - by, 26 - by, 27 - by, 28 - by, 29 - by, 30 - by, 31 - by)

Run scan_run(Run run) {
  run = COMBINE(SHIFTED(run, (T)IDENTITY, 1), run);
  run = COMBINE(SHIFTED(run, (T)IDENTITY, 2), run);
  run = COMBINE(SHIFTED(run, (T)IDENTITY, 4), run);
  return COMBINE(SHIFTED(run, (T)IDENTITY, 8), run);
}

// What precedes this work-item's value, starting from `carry`, which then takes in the whole group's.
T scan_group(local T* sums, T own, T* carry) {
  T before = *carry;
#if SCANNERS > 1
  const uint id = get_local_id(0);
  for (uint width = 1;; width *= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    sums[id] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (width == SCANNERS) {
      break;
    }
    own = id >= width ? COMBINE(sums[id - width], own) : own;
  }
  before = id > 0 ? COMBINE(before, sums[id - 1]) : before;
  own = sums[SCANNERS - 1];
#endif
  *carry = COMBINE(*carry, own);
  return before;
}

// Each group of SCANNERS scans a stretch of steps x SCANNERS runs. It starts from its entry in `carries` if there are
// any, and else from `initial`.
kernel void scan_stretches(global const T* input, global T* output, global const T* carries, long has_carries,
                           long count, long steps, long exclusive, long has_initial, SCALAR(initial)) {
  local T sums[SCANNERS];
  T carry = has_carries ? carries[get_group_id(0)] : has_initial ? VALUE_OF(initial) : IDENTITY;
  for (long step = 0; step < steps; ++step) {
    const long first = ((get_group_id(0) * steps + step) * SCANNERS + get_local_id(0)) * 16;
    Run run = IDENTITY;
    if (first + 16 <= count) {
      run = vload16(0, input + first);
    } else {
      for (long i = 0; i < count - first; ++i) {
        run[i] = input[first + i];
      }
    }
    run = scan_run(run);
    const T before = scan_group(sums, run.sf, &carry);
    run = exclusive ? SHIFTED(run, (T)IDENTITY, 1) : run;
    run = COMBINE((Run)before, run);
    if (first + 16 <= count) {
      vstore16(run, 0, output + first);
    } else {
      for (long i = 0; i < count - first; ++i) {
        output[first + i] = run[i];
      }
    }
  }
}

#endif
