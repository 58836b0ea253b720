// The commands of `tandem` that every user has. Each prints its result, and throws with a message for the user.
#pragma once

#include <string>
#include <vector>

namespace tandem::client::cli {

void list_devices(bool as_json);
void show_usage(bool as_json);

/// Stores a profile as the default, once its server has accepted it. A login that it replaces is kept beside it.
/// The files after the first add their nodes to it.
void log_in(const std::vector<std::string>& files);
/// Removes the stored login, if there is one. Its credential stays valid, and earlier logins that were kept stay too.
void log_out();

}  // namespace tandem::client::cli
