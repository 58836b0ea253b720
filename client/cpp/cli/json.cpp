#include "client/cpp/cli/json.hpp"

#include <fmt/core.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include "client/cpp/core/profile.hpp"
#include "client/cpp/core/text.hpp"

namespace tandem::client::cli {

void print_json(const Server& server, std::initializer_list<const google::protobuf::Message*> answers) {
  google::protobuf::Struct listing;
  for (const google::protobuf::Message* answer : answers) {
    google::protobuf::Struct fields;
    if (const auto status = google::protobuf::util::JsonStringToMessage(to_json(*answer), &fields); !status.ok()) {
      throw std::runtime_error(status.ToString());
    }
    listing.MergeFrom(fields);
  }
  (*listing.mutable_fields())["server"].set_string_value(as_utf8(server.address()));
  (*listing.mutable_fields())["reason"].set_string_value(as_utf8(server.reason));
  fmt::print("{}", to_json(listing));
}

}  // namespace tandem::client::cli
