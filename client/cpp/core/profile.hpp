// Profile files: a v1::Profile as JSON.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tandem/v1/node.pb.h"

namespace google::protobuf {
class Message;
}

namespace tandem::client {

/// Throws Error naming the file and what is wrong with it. The message never quotes the file, which holds a secret.
v1::Profile read_profile(const std::filesystem::path& file);
v1::Profile parse_profile(std::string_view text, const std::string& file_name);

/// Indented, with the field names of the .proto files and with every field present.
std::string to_json(const google::protobuf::Message& message);

}  // namespace tandem::client
