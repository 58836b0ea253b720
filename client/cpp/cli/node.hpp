// The commands of `tandem` for the node as a whole. Each prints its result, and throws with a message for the user.
#pragma once

#include <cstdint>
#include <string>

namespace tandem::client::cli {

/// With `check`, throws afterwards if the node is draining or a device is out of service.
void show_status(bool as_json, bool check);
/// On a terminal, draws the devices and the busiest jobs every second, for ever. Otherwise prints them once.
void show_top(bool as_json, bool once);

/// With `wait`, returns once no job is left.
void drain(const std::string& reason, bool wait);
void resume();
void reload();
void set_device_service(std::uint32_t device, bool in_service);

}  // namespace tandem::client::cli
