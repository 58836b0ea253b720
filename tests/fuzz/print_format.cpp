// A kernel's printf format, with any values.
#include "daemon/executor/print_format.hpp"

#include <vector>

#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) {
  using kernels::PrintedValue;
  FuzzedDataProvider choices = choices_from(input);
  kernels::PrintCall call;
  call.add_values()->set_elements(1);
  std::vector<std::uint64_t> words = {0};
  for (int values = choices.ConsumeIntegralInRange(0, 4); values > 0; --values) {
    PrintedValue& value = *call.add_values();
    value.set_kind(static_cast<PrintedValue::Kind>(choices.ConsumeIntegralInRange<int>(0, PrintedValue::Kind_MAX)));
    value.set_elements(choices.PickValueInArray({1, 1, 1, 2, 3, 4, 8, 16}));
    value.set_bits(choices.PickValueInArray({1, 8, 16, 32, 64}));
    words.resize(words.size() + value.elements(), choices.ConsumeIntegral<std::uint64_t>());
  }
  std::string text;
  daemon::format_call(call, words, choices.ConsumeRemainingBytesAsString(), text);
  require(text.size() <= (input.size() + 5000) * (words.size() + 1));
}
