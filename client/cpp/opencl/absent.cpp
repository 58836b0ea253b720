// The entry points of optional features that Tandem lacks. Each fails as the standard has it for such a device.
#include <tuple>

#include "client/cpp/opencl/buffer.hpp"
#include "client/cpp/opencl/kernel.hpp"
#include "client/cpp/opencl/queue.hpp"

namespace tandem::opencl {
namespace {

/// Makes a call fail with `status`, once its first argument has proved to be an `Owner`, unless that is void.
template <cl_int status, typename Owner, typename Result, typename First, typename... Rest>
void refuse_one(Result (*&call)(First, Rest...)) {
  call = []([[maybe_unused]] First first, [[maybe_unused]] Rest... rest) -> Result {
    const cl_int result = status_of([&] {
      if constexpr (!std::is_void_v<Owner>) {
        Owner::from(first);
      }
      throw Refusal(status);
    });
    if constexpr (std::is_pointer_v<Result>) {
      give_status(result, std::get<sizeof...(Rest) - 1>(std::tie(rest...)));
      return nullptr;
    } else {
      return result;
    }
  };
}

template <cl_int status, typename Owner = void>
void refuse(auto&... calls) {
  (refuse_one<status, Owner>(calls), ...);
}

void get_image_formats(cl_context context, cl_mem_flags /*flags*/, cl_mem_object_type /*type*/, cl_uint room,
                       cl_image_format* formats, cl_uint* count) {
  Context::from(context);
  require(formats == nullptr || room > 0, CL_INVALID_VALUE);
  if (count != nullptr) {
    *count = 0;
  }
}

void add_image_calls(cl_icd_dispatch& table) {
  table.clGetSupportedImageFormats = entry<get_image_formats>;
  refuse<CL_INVALID_OPERATION, Context>(table.clCreateImage, table.clCreateImageWithProperties, table.clCreateImage2D,
                                        table.clCreateImage3D, table.clCreateSampler,
                                        table.clCreateSamplerWithProperties);
  refuse<CL_INVALID_OPERATION, Queue>(table.clEnqueueReadImage, table.clEnqueueWriteImage, table.clEnqueueCopyImage,
                                      table.clEnqueueFillImage, table.clEnqueueCopyImageToBuffer,
                                      table.clEnqueueCopyBufferToImage, table.clEnqueueMapImage);
  refuse<CL_INVALID_MEM_OBJECT>(table.clGetImageInfo);
  refuse<CL_INVALID_SAMPLER>(table.clRetainSampler, table.clReleaseSampler, table.clGetSamplerInfo);
}

/// No context is ever made from one of OpenGL or EGL.
void add_graphics_calls(cl_icd_dispatch& table) {
  refuse<CL_INVALID_CONTEXT>(table.clCreateFromGLBuffer, table.clCreateFromGLTexture, table.clCreateFromGLTexture2D,
                             table.clCreateFromGLTexture3D, table.clCreateFromGLRenderbuffer,
                             table.clCreateEventFromGLsyncKHR);
  refuse<CL_INVALID_CONTEXT, Queue>(table.clEnqueueAcquireGLObjects, table.clEnqueueReleaseGLObjects);
  refuse<CL_INVALID_GL_OBJECT, Buffer>(table.clGetGLObjectInfo, table.clGetGLTextureInfo);
  refuse<CL_INVALID_OPERATION>(table.clGetGLContextInfoKHR, table.clCreateFromEGLImageKHR,
                               table.clEnqueueAcquireEGLObjectsKHR, table.clEnqueueReleaseEGLObjectsKHR,
                               table.clCreateEventFromEGLSyncKHR);
}

}  // namespace

void add_absent_calls(cl_icd_dispatch& table) {
  add_image_calls(table);
  add_graphics_calls(table);
  refuse<CL_INVALID_OPERATION, Context>(table.clSetDefaultDeviceCommandQueue);
  refuse<CL_INVALID_OPERATION, Queue>(table.clEnqueueNativeKernel, table.clSetCommandQueueProperty);
  refuse<CL_INVALID_OPERATION, Device>(table.clGetDeviceAndHostTimer, table.clGetHostTimer, table.clCreateSubDevicesEXT,
                                       table.clRetainDeviceEXT, table.clReleaseDeviceEXT);
  refuse<CL_INVALID_OPERATION, Program>(table.clSetProgramReleaseCallback);
  refuse<CL_INVALID_VALUE, Context>(table.clCreateProgramWithBuiltInKernels);
}

}  // namespace tandem::opencl
