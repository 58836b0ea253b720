// All that wire_api.txt lists must stay in the API as it is, and anything may be added. The test leaves the present
// list in the build folder's tests/; each release copies that over the committed one.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>
#include <set>

#include "support/files.hpp"
#include "tandem/v1/administration.pb.h"
#include "tandem/v1/commands.pb.h"
#include "tandem/v1/detached.pb.h"
#include "tandem/v1/node.pb.h"
#include "tandem/v1/trace.pb.h"
#include "tests/detached/desk.hpp"

namespace tandem::test {
namespace {

namespace protobuf = google::protobuf;

/// A line for each field, enum value and method. Names count too, since profiles and listings are JSON.
class Listing {
 public:
  void add(const protobuf::FileDescriptor& file) {
    EXPECT_EQ(file.package(), "tandem.v1");
    add_each(file, file.message_type_count(), &protobuf::FileDescriptor::message_type);
    add_each(file, file.enum_type_count(), &protobuf::FileDescriptor::enum_type);
    add_each(file, file.service_count(), &protobuf::FileDescriptor::service);
  }

  std::set<std::string> lines;

 private:
  static std::string name_of(const auto& part) { return part.full_name().substr(std::strlen("tandem.v1.")); }

  void add_each(const auto& whole, int count, auto part) {
    for (int index = 0; index < count; ++index) {
      add(*std::invoke(part, whole, index));
    }
  }

  void add(const protobuf::Descriptor& message) {
    add_each(message, message.field_count(), &protobuf::Descriptor::field);
    add_each(message, message.nested_type_count(), &protobuf::Descriptor::nested_type);
    add_each(message, message.enum_type_count(), &protobuf::Descriptor::enum_type);
  }

  void add(const protobuf::EnumDescriptor& values) {
    add_each(values, values.value_count(), &protobuf::EnumDescriptor::value);
  }

  void add(const protobuf::ServiceDescriptor& service) {
    add_each(service, service.method_count(), &protobuf::ServiceDescriptor::method);
  }

  void add(const protobuf::FieldDescriptor& field) {
    const std::string type = field.message_type() != nullptr ? name_of(*field.message_type())
                             : field.enum_type() != nullptr  ? name_of(*field.enum_type())
                                                             : field.type_name();
    const protobuf::OneofDescriptor* choice = field.containing_oneof();
    lines.insert(fmt::format("{} = {}: {}{}{}", name_of(field), field.number(), field.is_repeated() ? "repeated " : "",
                             type, choice != nullptr ? " in " + choice->name() : ""));
  }

  void add(const protobuf::EnumValueDescriptor& value) {
    // The one value that is meant to change.
    if (value.name() != "REVISION_CURRENT") {
      lines.insert(fmt::format("{}.{} = {}", name_of(*value.type()), value.name(), value.number()));
    }
  }

  void add(const protobuf::MethodDescriptor& method) {
    lines.insert(fmt::format("{}({}{}): {}{}", name_of(method), method.client_streaming() ? "stream " : "",
                             name_of(*method.input_type()), method.server_streaming() ? "stream " : "",
                             name_of(*method.output_type())));
  }
};

TEST(WireApi, KeepsAllThatEarlierClientsUse) {
  Listing present;
  for (const protobuf::Descriptor* one_of_each_file :
       {v1::NodeStatus::descriptor(), v1::Command::descriptor(), v1::Submission::descriptor(), v1::Device::descriptor(),
        v1::NodeInfo::descriptor(), v1::TraceRecord::descriptor()}) {
    present.add(*one_of_each_file->file());
  }
  std::ofstream(built("tests/wire_api.txt")) << fmt::format("{}\n", fmt::join(present.lines, "\n"));

  std::vector<std::string> lost = lines_of(support::read_file(SAMPLES "/wire_api.txt"));
  ASSERT_THAT(lost, testing::Contains("Node.Send(stream Segment): stream Acknowledgement"));
  std::erase_if(lost, [&](const std::string& line) { return present.lines.contains(line); });
  EXPECT_THAT(lost, testing::IsEmpty());
}

}  // namespace
}  // namespace tandem::test
