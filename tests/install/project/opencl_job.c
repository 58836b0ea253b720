// Runs the kernel "cubes" of the OpenCL C or SPIR-V on its standard input, and prints the results.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(cl_int status, const char* step) {
  if (status != CL_SUCCESS) {
    fprintf(stderr, "cannot %s: error %d\n", step, status);
    exit(1);
  }
}

int main(void) {
  cl_platform_id platform;
  cl_device_id device;
  cl_int status;
  check(clGetPlatformIDs(1, &platform, NULL), "find a platform");
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL), "find a device");
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status, "create a context");
  int values[5];
  const size_t count = sizeof values / sizeof *values;
  cl_mem buffer = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof values, NULL, &status);

  // The job is open by now, and stays so until the input comes.
  static char input[1 << 16];
  const char* text = input;
  const size_t bytes = fread(input, 1, sizeof input, stdin);
  const int is_spirv = memcmp(input, "\x03\x02\x23\x07", 4) == 0;
  cl_program program = is_spirv ? clCreateProgramWithIL(context, input, bytes, &status)
                                : clCreateProgramWithSource(context, 1, &text, &bytes, &status);
  check(clBuildProgram(program, 1, &device, "", NULL, NULL), "build");

  cl_kernel kernel = clCreateKernel(program, "cubes", &status);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
  check(clSetKernelArg(kernel, 0, sizeof buffer, &buffer), "set the argument");
  check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL), "launch");
  check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL), "read");
  for (size_t i = 0; i < count; ++i) {
    printf("%d ", values[i]);
  }
  return 0;
}
