// The kernels of wire/routines.hpp, under the name ROUTINE.

#ifdef OTHER_WORDS

typedef struct {
  long words[OTHER_WORDS];
} Others;

#define WORDS(x) global uint *x, long x##_read, long x##_written, long x##_step
#define EACH(x, count) for (long i = item * x##_step; i < item * x##_step + count; ++i)

// It never runs. Its footprints are what the library will touch.
kernel void ROUTINE(WORDS(a), WORDS(b), WORDS(c), Others others) {
  const long item = get_global_id(1);
  uint sum = 0;
  EACH(a, a_read) sum += a[i];
  EACH(b, b_read) sum += b[i];
  EACH(c, c_read) sum += c[i];
  EACH(a, a_written) a[i] = sum;
  EACH(b, b_written) b[i] = sum;
  EACH(c, c_written) c[i] = sum;
}

#else

#define MATRICES(x) T *x, long x##_row_step, long x##_column_step, long x##_batch_step, long x##_conjugated
#define ELEMENT(x, row, column) x[row * x##_row_step + column * x##_column_step + matrix * x##_batch_step]

kernel void ROUTINE(global const MATRICES(a), global const MATRICES(b), global MATRICES(c), long depth, SCALAR(alpha),
                    SCALAR(beta), long reads_c) {
  const long row = get_global_id(0), column = get_global_id(1), matrix = get_global_id(2);
  T sum = 0;
  for (long i = 0; i < depth; ++i) {
    const T left = conjugate_if(a_conjugated, ELEMENT(a, row, i));
    const T right = conjugate_if(b_conjugated, ELEMENT(b, i, column));
#if COMPLEX
    sum += times(left, right);
#else
    // In one expression, so that it is contracted.
    sum += left * right;
#endif
  }
  sum = times(VALUE_OF(alpha), sum);
  if (reads_c) {
    sum += times(VALUE_OF(beta), ELEMENT(c, row, column));
  }
  ELEMENT(c, row, column) = sum;
}

#endif
