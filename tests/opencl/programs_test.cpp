// Programs, kernels, and a use of each extension and feature that devices advertise.
#include <fstream>
#include <map>
#include <set>

#include "tests/opencl/on_device.hpp"

namespace tandem::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Bytes = std::vector<unsigned char>;

Bytes sample(const std::string& name) {
  std::ifstream file(TANDEM_SAMPLES "/" + name, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

template <typename Function>
Function extension_function(const char* name) {
  return reinterpret_cast<Function>(clGetExtensionFunctionAddressForPlatform(cl::Platform::getDefault()(), name));
}

TEST_P(OnDevice, ABuildThatFailsSaysWhy) {
  const cl::Program program(context, "kernel void k() { nonsense; }");
  EXPECT_STATUS(CL_INVALID_BUILD_OPTIONS, program.build("-fplugin=x"));
  EXPECT_STATUS(CL_BUILD_PROGRAM_FAILURE, program.build());
  EXPECT_EQ(program.getBuildInfo<CL_PROGRAM_BUILD_STATUS>(device), CL_BUILD_ERROR);
  EXPECT_THAT(program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device), HasSubstr("nonsense"));
  EXPECT_STATUS(CL_INVALID_PROGRAM_EXECUTABLE, cl::Kernel(program, "k"));
}

TEST_P(OnDevice, EachDeviceKeepsItsOwnBuild) {
  const cl::Program program(context, "kernel void k(global uint* x) { *x = VALUE; }");
  program.build("-D VALUE=1");
  program.build({device}, "-DVALUE=2");
  EXPECT_EQ(run(program, {0}), Words{2});
  for (const auto& [built_for, options] : program.getBuildInfo<CL_PROGRAM_BUILD_OPTIONS>()) {
    EXPECT_EQ(options, built_for == device ? "-DVALUE=2" : "-D VALUE=1");
  }
  const cl::Kernel attached(program, "k");
  EXPECT_STATUS(CL_INVALID_OPERATION, program.build("-DVALUE=3"));
}

TEST_P(OnDevice, ObjectsHeadersAndLibrariesLink) {
  const cl::Program header(context, "uint twice(uint);");
  const cl::Program user(context, "#include \"lib/twice.h\"\nkernel void k(global uint* x) { *x = twice(*x); }");
  const char* name = "lib/twice.h";
  ASSERT_EQ(clCompileProgram(user(), 0, nullptr, "", 1, &header(), &name, nullptr, nullptr), CL_SUCCESS);
  const cl::Program helper(context, "uint twice(uint x) { return 2 * x; }");
  helper.compile();
  const cl::Program library = cl::linkProgram({helper}, "-create-library");
  EXPECT_EQ(library.getBuildInfo<CL_PROGRAM_BINARY_TYPE>(device), CL_PROGRAM_BINARY_TYPE_LIBRARY);
  EXPECT_EQ(run(cl::linkProgram(user, library), {21}), Words{42});
  // A failed link still gives a program, for its log. cl::linkProgram would leak it.
  cl_int status = CL_SUCCESS;
  const cl::Program unlinked(clLinkProgram(context(), 0, nullptr, nullptr, 1, &user(), nullptr, nullptr, &status));
  EXPECT_EQ(status, CL_LINK_PROGRAM_FAILURE);
  EXPECT_NE(unlinked.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device).find("twice"), std::string::npos);
  EXPECT_STATUS(CL_INVALID_OPERATION, cl::linkProgram({header}));
}

TEST_P(OnDevice, ABinaryRunsWithoutItsSourceUnlessItIsDamaged) {
  Bytes binary = build("kernel void k(global uint* x) { *x += 5; }").getInfo<CL_PROGRAM_BINARIES>().at(0);
  const cl::Program program(context, {device}, {binary});
  program.build();
  EXPECT_EQ(run(program, {1}), Words{6});
  binary[binary.size() / 2] ^= 1;
  EXPECT_STATUS(CL_INVALID_BINARY, cl::Program(context, {device}, {binary}));
}

TEST_P(OnDevice, ArgumentsAndRangesAreChecked) {
  cl::Kernel kernel(build("kernel void k(global const uint* restrict x, local uint* y, float z) {}"), "k");
  EXPECT_EQ(kernel.getArgInfo<CL_KERNEL_ARG_TYPE_NAME>(0), "uint*");
  EXPECT_EQ(kernel.getArgInfo<CL_KERNEL_ARG_TYPE_QUALIFIER>(0), CL_KERNEL_ARG_TYPE_CONST | CL_KERNEL_ARG_TYPE_RESTRICT);
  EXPECT_EQ(kernel.getArgInfo<CL_KERNEL_ARG_ADDRESS_QUALIFIER>(1), CL_KERNEL_ARG_ADDRESS_LOCAL);
  EXPECT_EQ(kernel.getArgInfo<CL_KERNEL_ARG_NAME>(2), "z");
  EXPECT_STATUS(CL_INVALID_ARG_INDEX, kernel.setArg(3, 1));
  EXPECT_STATUS(CL_INVALID_ARG_SIZE, kernel.setArg(2, 1.0));
  EXPECT_STATUS(CL_INVALID_ARG_VALUE, kernel.setArg(1, 1));
  EXPECT_STATUS(CL_INVALID_MEM_OBJECT, kernel.setArg(0, context));

  kernel.setArg(0, cl::Buffer());
  kernel.setArg(1, cl::Local(4));
  EXPECT_STATUS(CL_INVALID_KERNEL_ARGS, queue.enqueueNDRangeKernel(kernel, cl::NullRange, 1));
  kernel.setArg(2, 1.0F);
  EXPECT_STATUS(CL_SUCCESS, queue.enqueueNDRangeKernel(kernel, cl::NullRange, 0));
  EXPECT_STATUS(CL_INVALID_WORK_GROUP_SIZE, queue.enqueueNDRangeKernel(kernel, cl::NullRange, 10, 3));
  EXPECT_STATUS(CL_INVALID_WORK_ITEM_SIZE, queue.enqueueNDRangeKernel(kernel, cl::NullRange, 1 << 20, 1 << 20));
  EXPECT_STATUS(CL_INVALID_GLOBAL_OFFSET, queue.enqueueNDRangeKernel(kernel, SIZE_MAX, 2));
  kernel.setArg(1, cl::Local(SIZE_MAX));
  EXPECT_STATUS(CL_OUT_OF_RESOURCES, queue.enqueueNDRangeKernel(kernel, cl::NullRange, 1));
}

TEST_P(OnDevice, ACloneKeepsOffsetsLocalMemoryAndTheRequiredGroupSize) {
  cl::Kernel kernel(build(R"(
      __attribute__((reqd_work_group_size(2, 1, 1)))
      kernel void k(global uint* x, local char* small, local uint* ids) {
        size_t self = get_local_id(0);
        ids[self] = get_global_id(0);
        small[self] = 10;
        barrier(CLK_LOCAL_MEM_FENCE);
        x[get_global_id(0)] = ids[1 - self] + small[1 - self];
      })"),
                    "k");
  const cl::Buffer buffer = upload(Words(5));
  kernel.setArg(0, buffer);
  kernel.setArg(2, cl::Local(8));
  kernel.setArg(1, cl::Local(2));
  const cl::Kernel clone = kernel.clone();
  kernel.setArg(0, cl::Buffer());
  queue.enqueueNDRangeKernel(clone, 1, 4);
  EXPECT_THAT(download(buffer), ElementsAre(0, 12, 11, 14, 13));
  EXPECT_THAT(clone.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(device), ElementsAre(2, 1, 1));
}

TEST_P(OnDevice, PrintfReachesStandardOutput) {
  const cl::Program program = build(R"(kernel void k(global uint* x) { printf("x is %u\n", *x); })");
  testing::internal::CaptureStdout();
  std::ignore = run(program, {7});
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "x is 7\n");
}

/// Statements after which x[0] is 42, when one group of 6 runs them on zeros. `l` is a local word that starts at 0.
const std::map<std::string, std::string> kernel_uses{
    {"cl_khr_byte_addressable_store", "((global char*)x)[id] = id == 0 ? 42 : 0;"},
    {"cl_khr_fp64", "*x = (0x1p40 + x[1] + 42) - 0x1p40;"},
    {"cl_khr_global_int32_base_atomics", "atom_add(x, 7);"},
    {"cl_khr_global_int32_extended_atomics", "atom_max(x, 37 + id);"},
    {"cl_khr_local_int32_base_atomics", "atom_add(&l, 7); barrier(CLK_LOCAL_MEM_FENCE); *x = l;"},
    {"cl_khr_local_int32_extended_atomics", "atom_max(&l, 37 + id); barrier(CLK_LOCAL_MEM_FENCE); *x = l;"},
    {"cl_khr_int64_base_atomics", "atom_add((global long*)x, 7 + (1L << 40));"},
    {"cl_khr_int64_extended_atomics", "atom_max((global long*)x, (long)(47 - id) + ((long)id << 40));"},
    {"__opencl_c_atomic_order_acq_rel",
     "atomic_fetch_add_explicit((global atomic_uint*)x, 7, memory_order_acq_rel, memory_scope_work_group);"},
    {"__opencl_c_atomic_order_seq_cst", "atomic_fetch_add((global atomic_uint*)x, 7);"},
    {"__opencl_c_atomic_scope_all_devices",
     "atomic_fetch_add_explicit((global atomic_uint*)x, 7, memory_order_relaxed, memory_scope_all_devices);"},
    {"__opencl_c_atomic_scope_device",
     "atomic_fetch_add_explicit((global atomic_uint*)x, 7, memory_order_relaxed, memory_scope_device);"},
    {"__opencl_c_fp64", "*x = sqrt(1764.0 + x[1]);"},
    {"__opencl_c_generic_address_space", "uint* either = id == 0 ? (uint*)x : (uint*)&l; *either = 42 + id;"},
    {"__opencl_c_int64", "*x = ((42UL + x[1]) << 40) >> 40;"},
    {"__opencl_c_pipes", "*x = is_valid_reserve_id(CLK_NULL_RESERVE_ID) ? 0 : 42;"},
    {"__opencl_c_subgroups",
     "uint sum = sub_group_reduce_add(7u); if (get_sub_group_local_id() == 0) atomic_add(x, sum);"},
    {"__opencl_c_work_group_collective_functions", "*x = work_group_reduce_add(7);"},
};

/// The tests below use these. Every test uses cl_khr_icd, and the next one cl_khr_extended_versioning.
const std::set<std::string> host_extensions{"cl_khr_command_buffer",      "cl_khr_create_command_queue",
                                            "cl_khr_extended_versioning", "cl_khr_icd",
                                            "cl_khr_il_program",          "cl_khr_spir"};

TEST_P(OnDevice, EveryAdvertisedExtensionAndFeatureWorks) {
  auto advertised = device.getInfo<CL_DEVICE_EXTENSIONS_WITH_VERSION>();
  std::ranges::copy(device.getInfo<CL_DEVICE_OPENCL_C_FEATURES>(), std::back_inserter(advertised));
  for (const cl_name_version& entry : advertised) {
    const std::string name = entry.name;
    SCOPED_TRACE(name);
    if (!host_extensions.contains(name)) {
      ASSERT_TRUE(kernel_uses.contains(name));
      const std::string source = "kernel void k(global uint* x) {\n#ifdef " + name +
                                 "\nuint id = get_local_id(0); local uint l; l = 0; barrier(CLK_LOCAL_MEM_FENCE);" +
                                 kernel_uses.at(name) + "\n#endif\n}";
      EXPECT_EQ(run(build(source, name.starts_with("cl_") ? "" : "-cl-std=CL3.0"), {0, 0}, 6, 6)[0], 42);
    }
  }
}

TEST_P(OnDevice, SpirvRunsWithItsConstantsSpecialised) {
  const Bytes module = sample("constant.spv");
  const auto create = extension_function<clCreateProgramWithILKHR_fn>("clCreateProgramWithILKHR");
  cl::Program program(create(context(), module.data(), module.size(), nullptr));
  program.build();
  EXPECT_EQ(run(program, {0}), Words{3});
  program.setSpecializationConstant(7, cl_uint{42});
  EXPECT_STATUS(CL_INVALID_SPEC_ID, program.setSpecializationConstant(8, cl_uint{42}));
  EXPECT_STATUS(CL_INVALID_VALUE, program.setSpecializationConstant(7, cl_ulong{42}));
  program.build();
  EXPECT_EQ(run(program, {0}), Words{42});
  EXPECT_STATUS(CL_INVALID_VALUE, cl::Program(context, std::vector<char>(64, 'x')));
}

TEST_P(OnDevice, SpirBitcodeRuns) {
  const cl::Program program(context, {device}, {sample("squares.bc")});
  EXPECT_EQ(program.getBuildInfo<CL_PROGRAM_BINARY_TYPE>(device), CL_PROGRAM_BINARY_TYPE_INTERMEDIATE);
  program.build("-x spir -spir-std=1.2");
  EXPECT_THAT(run(program, Words(4), 4), ElementsAre(0, 1, 4, 9));
}

TEST_P(OnDevice, TheExtensionForQueuesTakesProperties) {
  const auto create =
      extension_function<clCreateCommandQueueWithPropertiesKHR_fn>("clCreateCommandQueueWithPropertiesKHR");
  const std::vector<cl_queue_properties_khr> properties{CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
  const cl::CommandQueue created(create(context(), device(), properties.data(), nullptr));
  EXPECT_EQ(created.getInfo<CL_QUEUE_PROPERTIES>(), CL_QUEUE_PROFILING_ENABLE);
}

}  // namespace
}  // namespace tandem::test
