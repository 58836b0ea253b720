// Comes before each of the other sources. T is a number: PART itself or, if COMPLEX, a pair of them.

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

#if COMPLEX
typedef JOIN(PART, 2) T __attribute__((aligned(sizeof(PART))));
T times(T a, T b) { return (T)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
T conjugate_if(long wanted, T a) { return (T)(a.x, wanted ? -a.y : a.y); }
#else
typedef PART T;
T times(T a, T b) { return a * b; }
T conjugate_if(long wanted, T a) { return a; }
#endif

// As wire::Scalar.
#define SCALAR(name) ulong name##_low, ulong name##_high
#if PART_BYTES * (COMPLEX + 1) == 4
#define VALUE_OF(name) __builtin_astype((uint)name##_low, T)
#elif PART_BYTES * (COMPLEX + 1) == 8
#define VALUE_OF(name) __builtin_astype(name##_low, T)
#else
#define VALUE_OF(name) __builtin_astype((ulong2)(name##_low, name##_high), T)
#endif

// A vector's increment, which DENSE promises to be 1.
#if DENSE
#define AT(x, i) x[i]
#else
#define AT(x, i) x[(i) * x##_step]
#endif
