// The server's end of a lane, fed by a remote client that sends any segments.
#include "wire/pump.hpp"

#include "tests/fuzz/fuzzer.hpp"

namespace tandem::test {
namespace {

class ScriptedCall final : public wire::ReceivingCall {
 public:
  explicit ScriptedCall(std::string_view input) : choices_(choices_from(input)) {}

  bool write(const v1::Acknowledgement& /*message*/) override { return true; }
  void cancel() override {}

  bool read(v1::Segment& segment) override {
    segment.set_offset(choices_.ConsumeBool() ? choices_.ConsumeIntegral<std::uint64_t>()
                                              : choices_.ConsumeIntegral<std::uint8_t>());
    segment.set_data(choices_.ConsumeRandomLengthString());
    return choices_.remaining_bytes() > 0;
  }

 private:
  FuzzedDataProvider choices_;
};

}  // namespace

void fuzz(std::string_view input) {
  constexpr std::size_t capacity = std::size_t{1} << 20;
  static const support::Pages memory = support::looped_memory(capacity);
  wire::RingControl control{};
  wire::Ring ring(control, memory, capacity);
  ScriptedCall call(input);
  wire::LaneReceiver(ring).serve(call, {});
  require(ring.write_position() <= input.size());
}

}  // namespace tandem::test
