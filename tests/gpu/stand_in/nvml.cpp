// A stand-in for libnvidia-ml, with one card that does not tell its power.
#include <string_view>

namespace {

constexpr int success = 0;
constexpr int uninitialised = 1;
constexpr int not_supported = 3;
constexpr int not_found = 6;

bool initialised = false;
int the_card = 0;

}  // namespace

extern "C" {

int nvmlInit_v2() {
  initialised = true;
  return success;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, void** card) {
  *card = &the_card;
  return !initialised ? uninitialised : std::string_view(address) == "0000:17:00.0" ? success : not_found;
}

int nvmlDeviceGetTemperature(void* card, int sensor, unsigned* degrees) {
  *degrees = 61;
  return card == &the_card && sensor == 0 ? success : not_found;
}

int nvmlDeviceGetPowerUsage(void* /*card*/, unsigned* /*milliwatts*/) { return not_supported; }

}  // extern "C"
