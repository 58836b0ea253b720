#pragma once

#include <initializer_list>

#include "client/cpp/core/server.hpp"

namespace tandem::client::cli {

/// Prints one object: the answers' own fields, with `server` and `reason` beside them.
void print_json(const Server& server, std::initializer_list<const google::protobuf::Message*> answers);

}  // namespace tandem::client::cli
