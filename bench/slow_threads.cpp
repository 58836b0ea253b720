// Preloaded into PoCL-Remote's client, which hangs at its start on two cores unless each new thread gets a head start.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                              void* argument) {
  const auto create = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  const int result = create(thread, attributes, start, argument);
  usleep(20'000);
  return result;
}
