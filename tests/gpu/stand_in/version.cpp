// What differs between the versions of HIP. Compiled once for each, with HIP_VERSION defined.
#include <cstring>

#include "tests/gpu/stand_in/runtime.hpp"

namespace tandem::test::hip {

const int version = HIP_VERSION;

namespace {

int fill_properties(const char* function, void* properties, int device, std::size_t bytes,
                    std::size_t architecture_offset) {
  return Runtime::get().call(function, [&](Runtime&) {
    std::memset(properties, 'x', bytes);
    std::strcpy(static_cast<char*>(properties), gpus.at(device).name);
    std::strcpy(static_cast<char*>(properties) + architecture_offset, gpus.at(device).architecture);
  });
}

}  // namespace

extern "C" int hipGetDeviceProperties(void* properties, int device) {
  return fill_properties(__func__, properties, device, 792, 396);
}

#if HIP_VERSION >= 60000000
extern "C" int hipGetDevicePropertiesR0600(void* properties, int device) {
  return fill_properties(__func__, properties, device, 1472, 1160);
}
#endif

}  // namespace tandem::test::hip
