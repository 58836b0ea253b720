// The rest of C's library that C++ kernels reach: complex numbers, behind std::complex, and comparing memory.
#include "common.h"

int memcmp(const uchar* left, const uchar* right, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) {
    if (left[i] != right[i]) {
      return left[i] - right[i];
    }
  }
  return 0;
}

size_t strlen(const char* text) {
  size_t length = 0;
  while (text[length] != 0) {
    ++length;
  }
  return length;
}

#define REAL float
#define C_NAME(name) name##f
#define MULTIPLY __mulsc3
#define DIVIDE __divsc3
#include "complex.h"

#define REAL double
#define C_NAME(name) name
#define MULTIPLY __muldc3
#define DIVIDE __divdc3
#include "complex.h"
