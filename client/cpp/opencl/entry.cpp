#include "client/cpp/opencl/entry.hpp"

#include <cstring>
#include <new>

namespace tandem::opencl {

cl_int status_of_exception() noexcept {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal.status;
  } catch (const std::bad_alloc&) {
    return CL_OUT_OF_HOST_MEMORY;
  } catch (const std::exception& error) {
    report(error.what());
    return CL_OUT_OF_RESOURCES;
  }
}

void Answer::give(std::size_t room, void* value, std::size_t* size) const {
  if (value != nullptr) {
    require(room >= bytes_.size(), CL_INVALID_VALUE);
    std::memcpy(value, bytes_.data(), bytes_.size());
  }
  if (size != nullptr) {
    *size = bytes_.size();
  }
}

const cl_icd_dispatch& dispatch_table() {
  static const cl_icd_dispatch table = [] {
    cl_icd_dispatch filled{};
    for (const auto add : {add_absent_calls, add_buffer_calls, add_context_calls, add_device_calls,
                           add_device_info_calls, add_event_calls, add_kernel_calls, add_launch_calls, add_pipe_calls,
                           add_platform_calls, add_program_calls, add_queue_calls, add_svm_calls, add_transfer_calls}) {
      add(filled);
    }
    return filled;
  }();
  return table;
}

}  // namespace tandem::opencl
