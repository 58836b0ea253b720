// The executor as commands.proto describes it, driven through its lanes.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <numeric>
#include <random>
#include <thread>

#include "tests/executor/rig.hpp"

namespace tandem::daemon {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr const char* count_up =
    "kernel void k(global uint* out, long first) { out[get_global_id(0)] = first + get_global_id(0); }";
constexpr const char* add_one =
    "kernel void k(global uint* out, global const uint* in) { out[get_global_id(0)] = in[get_global_id(0)] + 1; }";
constexpr const char* await_flag = "kernel void k(volatile global uint* flag) { flag[1] = 1; while (flag[0] == 0) {} }";

MATCHER(Succeeded, "") {
  *result_listener << arg.message();
  return arg.code() == v1::ERROR_CODE_UNSPECIFIED;
}

MATCHER_P2(FailedWith, code, text, "") {
  *result_listener << v1::ErrorCode_Name(arg.code()) << ": " << arg.message();
  return arg.code() == code && arg.message().find(text) != std::string::npos;
}

std::string counting(std::size_t count, std::uint32_t first) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return bytes_of(words);
}

class Executor : public testing::Test, protected Rig {
 protected:
  v1::Failed run(const Step& step) { return wait(then(step)); }
};

TEST_F(Executor, WithOnlyACpuThatIsTheOneDevice) {
  ASSERT_EQ(probed().devices_size(), 1);
  const v1::Device& cpu = probed().devices(0).info();
  EXPECT_EQ(cpu.kind(), v1::DEVICE_KIND_CPU);
  EXPECT_EQ(cpu.compute_units(), probed().devices(0).processors_size());
}

TEST_F(Executor, AKernelRunsWithoutAFlushAndEvenAfterItsProgramIsReleased) {
  const auto out = allocate(4'000'012);
  const auto launch = submit(Step::launch(kernel(count_up), {out, 7}, {1'000'003}).timed());
  v1::Command release;
  release.mutable_release_program()->set_program(1);
  send(release);
  ASSERT_THAT(wait(launch, false), Succeeded());
  EXPECT_TRUE(read(out, 4'000'012) == counting(1'000'003, 7));
  EXPECT_LE(timing(launch).submitted(), timing(launch).started());
  EXPECT_LT(timing(launch).started(), timing(launch).ended());
  EXPECT_EQ(status().devices[0].kernels_launched, 1);
  EXPECT_EQ(status().devices[0].running_since, 0);
  EXPECT_THAT(run(Step::launch(1, {out, 7}, {1})),
              FailedWith(v1::ERROR_CODE_INVALID_ARGUMENT, "kernel 1 is not defined"));
}

TEST_F(Executor, ALongChainOfTinyKernelsKeepsItsOrder) {
  const auto data = allocate(64);
  const auto increment = kernel(add_one);
  run(Step::upload(data, counting(16, 0)));
  for (int step = 1; step <= 20'000; ++step) {
    const auto node = submit(Step::launch(increment, {data, data}, {16}).access(data, 64, v1::ACCESS_MODE_READ_WRITE));
    if (step % 5000 == 10) {
      wait(node);
    }
  }
  EXPECT_EQ(read(data, 64), counting(16, 20'000));
}

TEST_F(Executor, ChoosesAGroupSizeThatDividesTheRangeOrTheRequiredOne) {
  const std::string body = "void k(global uint* out) { if (get_global_id(0) == 0) out[0] = get_local_size(0); }";
  const auto out = allocate(4);
  const auto group_size = [&, free = kernel("kernel " + body)](std::uint64_t items) {
    then(Step::launch(free, {out}, {items}));
    return read(out, 4);
  };
  EXPECT_EQ(group_size(1 << 20), bytes_of(Words{256}));
  EXPECT_EQ(group_size(100'003), bytes_of(Words{1}));
  const auto fixed = kernel("kernel __attribute__((reqd_work_group_size(5, 1, 1))) " + body);
  then(Step::launch(fixed, {out}, {80}));
  EXPECT_EQ(read(out, 4), bytes_of(Words{5}));
  EXPECT_THAT(run(Step::launch(fixed, {out}, {80}, {8})),
              FailedWith(v1::ERROR_CODE_INVALID_RANGE, "requires 5 x 1 x 1"));
}

TEST_F(Executor, AReductionCombinesAfterItsLaunchEvenIfThatIsEmpty) {
  const auto partials = allocate(400);
  const auto sum = allocate(4);
  const auto produce = kernel(count_up);
  const auto combine = kernel(
      "kernel void k(global uint* sum, global uint* in, long n) { *sum = 1000000; for (long i = 0; i < n; ++i) *sum += "
      "in[i]; }");
  for (const std::uint32_t items : {100, 0}) {
    Step step = Step::launch(produce, {partials, 1}, {items});
    v1::Reductions& reductions = *step.node.mutable_kernel()->mutable_reductions();
    *reductions.add_partials() = Step::fill(partials, 400, "").node.fill().range();
    *reductions.mutable_combine() = Step::launch(combine, {sum, partials, items}, {1}).node.kernel().launch();
    then(step);
    EXPECT_EQ(read(sum, 4), bytes_of(Words{1'000'000 + items * (items + 1) / 2}));
  }
}

TEST_F(Executor, WorkOfNoSizeSucceeds) {
  const auto nothing = allocate(0);
  for (const Step& step : {Step::launch(kernel(count_up), {8, 0}, {4, 0}), Step::copy(nothing, nothing, 0),
                           Step::copy(0, nothing, 0), Step::upload(nothing, 0, v1::UPLOAD_MODE_ON_REQUEST),
                           Step::fill(nothing, 0, "x"), Step::marker(), Step::release(nothing)}) {
    EXPECT_THAT(run(step), Succeeded());
  }
}

TEST_F(Executor, DataLargerThanTheLanesTravelsInBothUploadModes) {
  const std::string sent = counting(9'000'001, 3);
  const auto first = allocate(sent.size());
  const auto second = allocate(sent.size());
  send_chunks(submit(Step::upload(first, sent.size(), v1::UPLOAD_MODE_EAGER)), sent);
  const auto gate = then(Step::gate());
  const auto upload = then(Step::upload(second, sent.size(), v1::UPLOAD_MODE_ON_REQUEST));
  wait_until_opened(gate);
  wait(submit(Step::marker()));
  EXPECT_FALSE(opened(upload));
  close_gate(gate);
  wait_until_opened(upload);
  send_chunks(upload, sent, 1 << 20);
  wait(upload);
  EXPECT_TRUE(read(first, sent.size()) == sent);
  EXPECT_TRUE(read(second, sent.size()) == sent);
}

TEST_F(Executor, ChunksMayPrecedeTheirNodesAndAlternateAndAreDroppedIfTheNodeFails) {
  const auto data = allocate(8);
  send_chunks(1, "ab");
  send_chunks(3, "ef");
  send_chunks(2, "lost");
  send_chunks(1, "cd");
  send_chunks(3, "gh");
  submit(Step::upload(data, 4, v1::UPLOAD_MODE_EAGER));
  submit(Step::upload(data + 6, 4, v1::UPLOAD_MODE_EAGER));
  submit(Step::upload(data + 4, 4, v1::UPLOAD_MODE_EAGER));
  EXPECT_THAT(wait(2), FailedWith(v1::ERROR_CODE_INVALID_ARGUMENT, "4 bytes from offset 6 of an allocation of 8"));
  wait(1);
  EXPECT_EQ(read(data, 8), "abcdefgh");
}

TEST_F(Executor, RectangularCopiesTouchOnlyTheirRows) {
  std::mt19937 random(1);
  constexpr std::size_t size = 1 << 20;
  const auto first = allocate(size);
  const auto second = allocate(size);
  for (int round = 0; round < 30; ++round) {
    const std::size_t row_bytes = 1 + random() % 200;
    const std::size_t rows = 1 + random() % 300;
    const std::size_t slices = 1 + random() % 5;
    const auto random_end = [&](std::uint64_t base) {
      v1::CopyEnd end;
      end.set_address(base + random() % 100);
      end.set_row_pitch(row_bytes + random() % 3);
      end.set_slice_pitch(end.row_pitch() * (rows + random() % 2));
      return end;
    };
    const auto shaped = [&](const v1::CopyEnd& destination, const v1::CopyEnd& source) {
      Step step = Step::upload(0, row_bytes, v1::UPLOAD_MODE_EAGER);
      v1::Copy& copy = *step.node.mutable_copy();
      *copy.mutable_destination() = destination;
      *copy.mutable_source() = source;
      copy.set_rows(rows);
      copy.set_slices(slices);
      return step;
    };
    const v1::CopyEnd staged = random_end(first);
    const v1::CopyEnd copied = random_end(second);
    const std::string sent = counting(size / 4, random()).substr(0, row_bytes * rows * slices);
    then(Step::fill(second, size, "."));
    send_chunks(then(shaped(staged, {})), sent, 1 + random() % 5000);
    then(shaped(copied, staged));
    ASSERT_TRUE(data(then(shaped({}, copied)), sent.size()) == sent);

    std::string expected(size, '.');
    for (std::size_t row = 0; row < rows * slices; ++row) {
      expected.replace(copied.address() - second + row / rows * copied.slice_pitch() + row % rows * copied.row_pitch(),
                       row_bytes, sent, row * row_bytes, row_bytes);
    }
    ASSERT_TRUE(read(second, size) == expected);
  }
}

TEST_F(Executor, FillsRepeatPatternsOfAnyLength) {
  const auto data = allocate(3'000'001);
  then(Step::fill(data + 1, 3'000'000, "abc"));
  std::string expected;
  while (expected.size() < 3'000'000) {
    expected += "abc";
  }
  EXPECT_TRUE(read(data + 1, 3'000'000) == expected);
}

TEST_F(Executor, AGateClosedEarlyStillWaitsForItsTurn) {
  const auto first = submit(Step::gate());
  const auto second = then(Step::gate());
  close_gate(second);
  wait(submit(Step::marker()));
  EXPECT_FALSE(ended(second));
  close_gate(first);
  EXPECT_THAT(wait(second), Succeeded());
}

TEST_F(Executor, AFailurePoisonsItsWritesAndItsDependentsOnly) {
  const auto spoiled = allocate(8);
  const auto derived = allocate(8);
  run(Step::upload(spoiled, "12345678"));
  const auto gate = submit(Step::gate().access(spoiled, 4, v1::ACCESS_MODE_READ_WRITE));
  close_gate(gate, "the host task threw");
  EXPECT_THAT(wait(gate), FailedWith(v1::ERROR_CODE_HOST, "node 2: the host task threw"));

  EXPECT_EQ(read(spoiled + 4, 4), "5678");
  EXPECT_EQ(run(Step::launch(kernel(add_one), {derived, spoiled}, {2})).cause(), gate);
  EXPECT_EQ(run(Step::copy(0, derived, 8)).cause(), gate);
  const auto dependent = submit(Step::gate().after(gate));
  EXPECT_THAT(wait(dependent), FailedWith(v1::ERROR_CODE_POISONED, "depends on node 2"));
  close_gate(dependent);
  EXPECT_FALSE(opened(dependent));

  then(Step::fill(spoiled, 4, "x"));
  EXPECT_EQ(read(spoiled, 8), "xxxx5678");
  EXPECT_THAT(run(Step::release(derived).after(gate)), Succeeded());
  allocate_at(derived, 8);
  EXPECT_THAT(run(Step::copy(0, derived, 8)), Succeeded());
}

TEST_F(Executor, BadNodesFailAloneAndNameTheirFault) {
  const auto in = allocate(64);
  const auto out = allocate(64);
  const auto freed = allocate(64);
  const auto add = kernel(add_one);
  then(Step::upload(in, counting(16, 0)));
  then(Step::release(freed));
  Step greedy = Step::launch(add, {out, in}, {16});
  greedy.node.mutable_kernel()->mutable_launch()->set_local_bytes(1 << 30);
  Step pitched = Step::copy(out, in, 8);
  pitched.node.mutable_copy()->set_rows(2);
  pitched.node.mutable_copy()->mutable_destination()->set_row_pitch(UINT64_MAX);

  constexpr auto argument = v1::ERROR_CODE_INVALID_ARGUMENT;
  constexpr auto range = v1::ERROR_CODE_INVALID_RANGE;
  const std::vector<std::tuple<Step, v1::ErrorCode, std::string>> cases{
      {Step::launch(add, {out, freed}, {16}), argument, "node 3, kernel 'k': argument 1 'in' is 0x"},
      {Step::launch(add, {out}, {16}), argument, "the arguments have 8 bytes"},
      {Step::launch(add, {out, in}, {}), range, "1 to 3 dimensions"},
      {Step::launch(add, {out, in}, {1, 1, 1, 1}), range, "4 global sizes"},
      {Step::launch(add, {out, in}, {16}, {4, 4}), range, "2 group sizes"},
      {Step::launch(add, {out, in}, {16}, {5}), range, "5 does not divide the range 16"},
      {Step::launch(add, {out, in}, {16}, {0}), range, "0 does not divide"},
      {Step::launch(add, {out, in}, {128, 128}, {128, 128}), range, "exceeds the device's limit"},
      {Step::launch(add, {out, in}, {UINT64_MAX, 2}), range, "exceeds 2^62"},
      {greedy, v1::ERROR_CODE_OUT_OF_MEMORY, "local memory"},
      {Step::launch(add, {out, in}, {16}).on(1), argument, "there is no device 1"},
      {Step::launch(kernel("kernel void k( {"), {out}, {1}), v1::ERROR_CODE_BUILD, "did not build"},
      {Step::launch(kernel("kernel void other() {}"), {}, {1}), argument, "no such kernel"},
      {Step::marker().access(out, UINT64_MAX, v1::ACCESS_MODE_READ), argument, "an access covers"},
      {Step::copy(out, out + 4, 8), argument, "overlap"},
      {Step::copy(out, freed, 8), argument, "the source at"},
      {pitched, argument, "the destination has pitches"},
      {Step::fill(out, 64, ""), argument, "a pattern of 0 bytes"},
      {Step::fill(out, 64, "abc"), argument, "a pattern of 3 bytes"},
      {Step::release(in + 8), argument, "no live allocation starts"},
      {Step::release(freed), argument, "no live allocation starts"},
      {Step::fill(allocate(memory_limit), 1, "x"), v1::ERROR_CODE_OUT_OF_MEMORY, "no memory left"},
  };
  for (const auto& [step, code, text] : cases) {
    EXPECT_THAT(run(step), FailedWith(code, text));
  }
  EXPECT_EQ(read(in, 64), counting(16, 0));
  EXPECT_THAT(read(out, 64), HasSubstr("spoiled"));
  EXPECT_EQ(status().nodes_failed, cases.size() + 1);
}

TEST_F(Executor, LaunchesFailOnceTheCompilerHasGone) {
  end_compiler();
  EXPECT_THAT(run(Step::launch(kernel(count_up), {}, {1})), FailedWith(v1::ERROR_CODE_BUILD, "compiler has ended"));
}

TEST_F(Executor, AReleaseWaitsOnlyForNodesThatMayTouchItsAllocation) {
  const auto used = allocate(4096, v1::MEMORY_KIND_DEVICE);
  const auto unused = allocate(4096, v1::MEMORY_KIND_DEVICE);
  const auto gate = submit(Step::gate());
  const auto launch = then(Step::launch(kernel(count_up), {used, 0}, {1024}));
  const auto release = submit(Step::release(used));
  EXPECT_THAT(wait(submit(Step::release(unused))), Succeeded());
  EXPECT_FALSE(ended(release));
  close_gate(gate);
  wait(release);
  EXPECT_THAT(wait(launch), Succeeded());
  EXPECT_EQ(status().memory_bytes, 0);
}

TEST_F(Executor, SharedMemoryIsTheClientsOwnAndIsReturnedOnRelease) {
  const auto data = allocate(4, v1::MEMORY_KIND_SHARED);
  *shared(data) = 41;
  run(Step::launch(kernel(add_one), {data, data}, {1}));
  EXPECT_EQ(*shared(data), 42);
  run(Step::release(data));
  EXPECT_EQ(*shared(data), 0);
}

TEST_F(Executor, AddressesCanBeUsedAgainInAnySizeAndKind) {
  std::mt19937 random(2);
  for (int round = 0; round < 100; ++round) {
    const std::uint64_t address = address_base + random() % 1024 * 4096;
    const std::uint64_t bytes = 1 + random() % (round % 2 == 0 ? 6 << 20 : 1 << 16);
    const std::string letter(1, static_cast<char>('a' + round % 26));
    allocate_at(address, bytes, static_cast<v1::MemoryKind>(1 + random() % 3));
    then(Step::fill(address, bytes, letter));
    ASSERT_EQ(read(address + random() % bytes, 1), letter);
    run(Step::release(address));
  }
}

TEST_F(Executor, HoldsMoreAllocationsThanLinuxAllowsMappings) {
  std::vector<std::uint64_t> addresses(80'000);
  std::ranges::generate(addresses, [&] { return allocate(4); });
  for (std::size_t index = 0; index < addresses.size(); index += 2) {
    then(Step::release(addresses[index]));
  }
  then(Step::upload(addresses.back(), "last"));
  EXPECT_EQ(read(addresses.back(), 4), "last");
}

TEST_F(Executor, AGrantChangesTheProcessorsAndTheMemory) {
  Grant grant;
  grant.add_processors(probed().devices(0).processors(0).number());
  grant.set_memory_bytes(2 * memory_limit);
  send_grant(grant);
  // The grant travels apart from the commands.
  const auto fits = [&] {
    allocate_at(address_base, memory_limit + 1);
    const v1::Failed fill = run(Step::fill(address_base, 1 << 20, "x"));
    run(Step::release(address_base));
    return fill.code() == v1::ERROR_CODE_UNSPECIFIED;
  };
  int attempts = 0;
  while (!fits()) {
    ASSERT_LT(++attempts, 100'000);
  }
}

TEST_F(Executor, KeepsReadingWhileItsRepliesPileUp) {
  const std::string block = counting(16'384, 0);
  const auto source = allocate(block.size());
  const auto done = allocate(4, v1::MEMORY_KIND_SHARED);
  const auto upload = then(Step::upload(source, block));
  for (int count = 0; count < 200; ++count) {
    then(Step::copy(0, source, block.size()));
    then(Step::upload(source, block));
  }
  then(Step::fill(done, 4, "\1"));
  while (std::atomic_ref(*shared(done)) == 0) {
    std::this_thread::yield();
  }
  for (int count = 0; count < 200; ++count) {
    ASSERT_TRUE(data(upload + 1 + 2 * count, block.size()) == block);
  }
}

TEST_F(Executor, FindsTheCloseOfAGateBehindMoreNodesThanItLikesToHold) {
  const std::string block(65'536, 'x');
  const auto data = allocate(block.size());
  const auto gate = submit(Step::gate());
  for (int count = 0; count < 4500; ++count) {
    then(Step::upload(data, block));
  }
  close_gate(gate);
  EXPECT_EQ(read(data, 1), "x");
}

TEST_F(Executor, GoesOnWhileAKernelThatUsedToBeBriefDoesNotEnd) {
  const auto flags = allocate(8, v1::MEMORY_KIND_SHARED);
  const auto other = allocate(4);
  const Step waiting = Step::launch(kernel(await_flag), {flags}, {1});
  const std::atomic_ref go(shared(flags)[0]);
  const std::atomic_ref entered(shared(flags)[1]);
  go = 1;
  for (int count = 0; count < 10; ++count) {
    run(waiting);
  }
  go = 0;
  entered = 0;
  const auto earlier = submit(Step::upload(other, "...."));
  const auto stuck = submit(waiting);
  wait(earlier);
  while (entered == 0) {
    std::this_thread::yield();
  }
  submit(Step::fill(other, 4, "ok"));
  EXPECT_EQ(read(other, 4), "okok");
  EXPECT_NE(status().devices[0].running_since, 0);
  EXPECT_STREQ(status().devices[0].running_kernel.data(), "k");
  go = 1;
  EXPECT_THAT(wait(stuck), Succeeded());
  EXPECT_THAT(run(waiting), Succeeded());
}

TEST_F(Executor, TooMuchPrivateMemoryFailsOnlyThatLaunch) {
  const auto out = allocate(1024);
  const auto hoard = [&](const std::string& mebibytes, std::uint32_t group) {
    then(Step::upload(out, bytes_of(Words(256, 7))));
    const auto hoarder = kernel("#define WORDS (" + mebibytes + R"( << 18)
      kernel void k(global uint* out, long place) {
        uint own[WORDS];
        own[place] = get_local_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = own[out[get_global_id(0)]];
      })");
    return run(Step::launch(hoarder, {out, 7}, {256}, {group}));
  };
  const auto refused = FailedWith(v1::ERROR_CODE_BUILD, "private memory, and the CPU's limit is 256 MiB");
  EXPECT_THAT(hoard("64", 256), refused);
  EXPECT_THAT(hoard("4", 256), refused);
  ASSERT_THAT(hoard("4", 32), Succeeded());
  EXPECT_EQ(read(out, 128), counting(32, 0));
}

TEST_F(Executor, AKernelThatLeavesItsAllocationIsNamed) {
  const auto out = allocate(4096);
  // The index rests on data, so that the launch is not refused.
  submit(Step::launch(kernel("kernel void k(global uint* out) { out[1024 + out[0]] = 1; }"), {out}, {1}));
  EXPECT_THAT(last_words(), AllOf(HasSubstr("kernel 'k' crashed: invalid memory access"),
                                  HasSubstr(fmt::format("{:#x}", Rig::address_base + 4096))));
}

TEST(BrokenStreams, EndTheJobWithTheReason) {
  const auto command = [](const std::function<void(v1::Command&)>& fill) {
    return [fill](Rig& rig) {
      v1::Command message;
      fill(message);
      rig.send(message);
    };
  };
  const auto step = [](const Step& wrong) { return [wrong](Rig& rig) { rig.submit(wrong); }; };
  const auto raw = [](const Words& words) {
    return [words](Rig& rig) { rig.lanes().commands().write(std::as_bytes(std::span(words))); };
  };
  const auto chunks = [](std::size_t announced, std::size_t sent) {
    return [=](Rig& rig) {
      rig.send_chunks(rig.submit(Step::upload(rig.allocate(announced), announced, v1::UPLOAD_MODE_EAGER)),
                      std::string(sent, 'x'), sent);
    };
  };
  const auto patch = [](std::uint64_t as_of, std::uint64_t offset, const std::string& data) {
    return [=](Rig& rig) {
      v1::Command message;
      message.mutable_client_changes()->set_as_of(as_of);
      v1::Patch& changed = *message.mutable_client_changes()->add_patches();
      changed.set_address(rig.allocate(128, v1::MEMORY_KIND_MIRRORED) + offset);
      changed.add_masks(1);
      changed.add_masks(1);
      changed.set_data(data);
      rig.send(message);
    };
  };
  constexpr std::uint64_t base = Rig::address_base;
  Step short_data = Step::upload(base, "abc");
  short_data.node.mutable_copy()->set_row_bytes(4);

  // Each job has a page at `base`, a program 1 with its kernel, and a gate as node 1.
  const std::vector<std::pair<std::function<void(Rig&)>, std::string>> cases{
      {raw({4, 0xffffffff}), "malformed"},
      {raw({0xffffffff}), "exceeds the limit"},
      {command([](v1::Command&) {}), "no kind"},
      {patch(5, 64, "ab"), "leaves its allocation"},
      {patch(5, 0, "a"), "other bytes than its masks say"},
      {patch(6, 0, "ab"), "out of order"},
      {command([](v1::Command& wrong) { wrong.mutable_node()->set_id(5); }), "node 5 came where node 2 was due"},
      {command([](v1::Command& wrong) { wrong.mutable_build_program()->set_program(1); }), "built twice"},
      {command([](v1::Command& wrong) { wrong.mutable_define_kernel()->set_kernel(1); }), "defined twice"},
      {command([](v1::Command& wrong) { wrong.mutable_release_program()->set_program(9); }), "no program 9"},
      {step({}), "no work"},
      {step(Step::marker().after(2)), "not an earlier one"},
      {step(Step::marker().behind(0)), "not an earlier one"},
      {step(Step::marker().access(base, 1, v1::ACCESS_MODE_UNSPECIFIED)), "unknown mode"},
      {step(Step::copy(0, 0, 1)), "from the client to the client"},
      {step(short_data), "carries 3 bytes rather than 4"},
      {step(Step::upload(base, std::string(65'537, 'x'))), "the limit is 65536"},
      {[](Rig& rig) { rig.close_gate(2); }, "no open gate"},
      {[](Rig& rig) { rig.close_gate(rig.then(Step::marker())); }, "no open gate"},
      {[](Rig& rig) { rig.allocate_at(base + 8193, 1); }, "does not start at a page"},
      {[](Rig& rig) { rig.allocate_at(base - 8192, 1); }, "leaves the job's addresses"},
      {[](Rig& rig) { rig.allocate_at(base + 8192, UINT64_MAX); }, "leaves the job's addresses"},
      {[](Rig& rig) { rig.allocate_at(base + 4096, 1); }, "no unused page"},
      {[](Rig& rig) { rig.allocate(1, v1::MEMORY_KIND_UNSPECIFIED); }, "unknown kind"},
      {[](Rig& rig) { rig.send_chunks(1, "x"); }, "expects none"},
      {chunks(4, 5), "more than its 4 bytes"},
      {chunks(2 << 20, 2 << 20), "a chunk of 2097152 bytes"},
  };
  for (const auto& [misdeed, reason] : cases) {
    Rig rig;
    rig.allocate(4096);
    rig.kernel("");
    rig.submit(Step::gate());
    misdeed(rig);
    EXPECT_THAT(rig.last_words(), HasSubstr(reason));
  }
}

}  // namespace
}  // namespace tandem::daemon
