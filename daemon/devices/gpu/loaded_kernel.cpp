#include "daemon/devices/gpu/loaded_kernel.hpp"

namespace tandem::daemon::gpu {

LoadedKernel::LoadedKernel(std::shared_ptr<Context> context, kernels::MachineCode code)
    : context_(std::move(context)), code_(std::move(code)) {
  const Driver& driver = context_->enter();
  code_.set_binary(driver.image_of(code_.binary()));
  check(driver->load_module(&module_, code_.binary().c_str()), "load the kernel into the GPU");
  if (const int result = driver->get_function(&function_, module_, kernels::entry_name); result != status::success) {
    driver->unload_module(module_);
    throw DriverError(result, "find the kernel in its code");
  }
}

LoadedKernel::~LoadedKernel() { context_->enter()->unload_module(module_); }

}  // namespace tandem::daemon::gpu
