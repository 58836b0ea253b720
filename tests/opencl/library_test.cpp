// The driver as a library in other people's programs, and its settings.
#include <gmock/gmock.h>

#include "client/cpp/core/devices.hpp"
#include "tests/harness/daemon.hpp"

namespace tandem::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* prelude = R"(
import numpy as np, pyopencl as cl
platform = cl.get_platforms()[0]
def adder(device):
    context = cl.Context([device])
    add = cl.Program(context, "kernel void add(global int* x) { x[get_global_id(0)] += 1; }").build().add
    return context, cl.CommandQueue(context), add
)";

class Library : public testing::Test {
 protected:
  /// What a Python program prints.
  [[nodiscard]] std::string python(const std::string& program, Environment settings = {}) const {
    settings.merge(daemon_.local_environment());
    const Outcome outcome = run({TANDEM_PYTHON, "-c", prelude + program}, settings);
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
    return outcome.output + outcome.errors;
  }

  const Daemon daemon_{{.config = "[devices]\ntest_devices = 1\n"}};
};

TEST(Exports, AreTheEntryPointsAlone) {
  const std::string library = built("lib/libtandem-opencl.so");
  EXPECT_EQ(run({"nm", "--dynamic", "--defined-only", "--just-symbols", library}).output,
            "clGetExtensionFunctionAddress\nclGetPlatformInfo\nclIcdGetPlatformIDsKHR\n");
  EXPECT_THAT(run({"readelf", "--dynamic", library}).output, Not(HasSubstr("libgrpc")));
}

TEST(Domains, DivideAnyRunOfAMachineWithSeveral) {
  v1::Device cpu;
  for (std::uint32_t unit = 0; unit < 16; ++unit) {
    v1::UnitPlace& place = *cpu.add_unit_places();
    place.set_numa_node(unit / 8);
    place.set_l3_cache(unit / 4);
  }
  EXPECT_THAT(client::domain_sizes(cpu, {0, 16}, client::Domain::numa_node), ElementsAre(8, 8));
  EXPECT_THAT(client::domain_sizes(cpu, {3, 7}, client::Domain::l3_cache), ElementsAre(1, 4, 2));
}

TEST(WithNoDaemon, TheReasonIsPrintedOnce) {
  const TemporaryFolder folder;
  const std::string socket = folder.path() / "nobody.sock";
  const Outcome outcome = run({"clinfo"}, {{"TANDEM_SERVER", "unix:" + socket}, {"TANDEM_PROFILE", std::nullopt}});
  EXPECT_THAT(outcome.errors, HasSubstr(socket));
  EXPECT_EQ(outcome.errors.rfind("tandem: there are no OpenCL devices"), 0);
}

TEST_F(Library, SharesAProcessWithAnotherGrpcAndProtobuf) {
  EXPECT_EQ(python(R"(
import grpc, os
from google.protobuf import empty_pb2
def describe():
    with grpc.insecure_channel(os.environ["TANDEM_SERVER"]) as channel:
        return channel.unary_unary("/tandem.v1.Node/ListJobs")(empty_pb2.Empty().SerializeToString())
before = describe()
context, queue, add = adder(platform.get_devices()[0])
print(len(before), len(describe()) > 0))"),
            "0 True\n");
}

TEST_F(Library, OffersTheNodeAsAGpuOnlyIfAsked) {
  const std::string program = R"(print(["node" in gpu.name for gpu in platform.get_devices(cl.device_type.GPU)]))";
  EXPECT_EQ(python(program), "[False]\n");
  EXPECT_EQ(python(program, {{"TANDEM_NODE_AS_GPU", "1"}}), "[True, False]\n");
  EXPECT_THAT(python(program, {{"TANDEM_NODE_AS_GPU", "yes"}}), HasSubstr("TANDEM_NODE_AS_GPU is not one of 0, 1"));
}

TEST_F(Library, TreatsUnmappedHostMemoryAsTheSettingSays) {
  const std::string program = R"(
context, queue, add = adder(platform.get_devices()[0])
host = np.zeros(1, np.int32)
buffer = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=host)
for step in range(2):
    host += 10
    add(queue, (1,), None, buffer).wait()
print(host[0]))";
  EXPECT_EQ(python(program), "12\n");
  EXPECT_EQ(python(program, {{"TANDEM_HOST_POINTERS", "mirror"}}), "22\n");
  EXPECT_EQ(python(program, {{"TANDEM_HOST_POINTERS", "strict"}}), "20\n");
}

// Workers start when they are first needed, each pinned to its processor.
TEST_F(Library, ASubDeviceUsesItsOwnProcessorOnly) {
  EXPECT_EQ(python("daemon = " + std::to_string(daemon_.id()) + R"(
import glob, os
def threads(process):
    for task in glob.glob(f"/proc/{process}/task/*"):
        yield task
        for child in open(task + "/children").read().split():
            yield from threads(child)
def workers():
    named = [task for task in threads(daemon) if open(task + "/comm").read() == "tandem-worker\n"]
    return [os.sched_getaffinity(int(os.path.basename(task))) for task in named]
cpu = platform.get_devices(cl.device_type.CPU)[0]
parts = cpu.create_sub_devices([cl.device_partition_property.EQUALLY, 1]) if cpu.max_compute_units > 1 else [cpu]
for count, part in enumerate(parts[:2], 1):
    context, queue, add = adder(part)
    add(queue, (1 << 22,), None, cl.Buffer(context, 0, 4 << 22)).wait()
    assert len(workers()) == len(set.union(*workers())) == count, workers()
print("done"))"),
            "done\n");
}

}  // namespace
}  // namespace tandem::test
