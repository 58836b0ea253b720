#pragma once

#include <atomic>

#include "client/cpp/opencl/queue.hpp"

namespace tandem::opencl {

/// A command's node, or for a user event a gate.
class Event : public Object<Event, cl_event, CL_INVALID_EVENT> {
 public:
  Event(Queue& queue, cl_command_type type, client::EventPtr node);
  explicit Event(Context& context);
  /// Nothing can set a user event any more, so one that is not set fails, and with it the commands that wait for it.
  ~Event();

  [[nodiscard]] Context& context() const { return *context_; }
  /// Empty for a user event.
  [[nodiscard]] const Reference<Queue>& queue() const { return queue_; }
  [[nodiscard]] cl_command_type type() const { return type_; }
  [[nodiscard]] const client::EventPtr& node() const { return gate_.closed; }

  /// The server does not say when a command starts, so this goes from CL_SUBMITTED straight to the end.
  [[nodiscard]] cl_int status() const;
  void set_user_status(cl_int status);

  /// While there is none, no command can be waiting for the program.
  static bool any_user_event_pending() { return pending_user_events_ > 0; }

 private:
  /// False if the status is set already.
  bool close_gate(cl_int status);

  static inline std::atomic<std::size_t> pending_user_events_ = 0;

  Reference<Context> context_;
  Reference<Queue> queue_;
  cl_command_type type_;
  client::Gate gate_;
  std::atomic<cl_int> user_status_ = CL_SUBMITTED;
};

/// The negative status of a command that failed so.
cl_int status_of_failure(const client::Error& failure);

}  // namespace tandem::opencl
