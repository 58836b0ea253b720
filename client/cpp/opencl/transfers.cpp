// The commands that read, write, copy, fill, map and migrate buffers.
#include <bit>

#include "client/cpp/core/region.hpp"
#include "client/cpp/opencl/checked_work.hpp"

namespace tandem::opencl {
namespace {

using std::size_t;

constexpr cl_mem_flags host_cannot_read = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags host_cannot_write = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;

Buffer& use(const Command& command, cl_mem handle) {
  Buffer& buffer = Buffer::plain(handle);
  command.require_context(*buffer.context);
  if (buffer.mirror) {
    buffer.mirror->before_use();
  }
  return buffer;
}

Buffer& use_from_host(const Command& command, cl_mem handle, cl_mem_flags forbidding) {
  Buffer& buffer = use(command, handle);
  require((buffer.flags & forbidding) == 0, CL_INVALID_OPERATION);
  if (buffer.mirror) {
    buffer.mirror->leave_to_program();
  }
  return buffer;
}

client::EventPtr written(const Buffer& buffer, client::EventPtr node) {
  if (buffer.mirror) {
    buffer.mirror->written_by(node);
  }
  return node;
}

/// The ends are the same where the program uses a buffer's memory in place.
client::EventPtr copy_bytes(const Command& command, void* destination, const void* source, size_t bytes) {
  return job().copy(command.placement(),
                    {.destination = destination, .source = source, .row_bytes = destination == source ? 0 : bytes});
}

// ------------------------------------------------------------------------------------------------------ Rectangles

/// Where one end of a rectangular copy lies, from the start of its memory.
struct Rectangle {
  Rectangle(const size_t* origin, const size_t* region, size_t given_row_pitch, size_t given_slice_pitch) {
    require(origin != nullptr && region != nullptr && region[0] > 0 && region[1] > 0 && region[2] > 0,
            CL_INVALID_VALUE);
    row_pitch = given_row_pitch != 0 ? given_row_pitch : region[0];
    const size_t dense_slice_pitch = multiply_add(region[1], row_pitch, 0);
    slice_pitch = given_slice_pitch != 0 ? given_slice_pitch : dense_slice_pitch;
    require(row_pitch >= region[0] && slice_pitch >= dense_slice_pitch && slice_pitch % row_pitch == 0,
            CL_INVALID_VALUE);
    offset = multiply_add(origin[2], slice_pitch, multiply_add(origin[1], row_pitch, origin[0]));
    extent = multiply_add(region[2] - 1, slice_pitch, multiply_add(region[1] - 1, row_pitch, region[0]));
  }

  static size_t multiply_add(size_t count, size_t pitch, size_t rest) {
    size_t sum = 0;
    require(!__builtin_mul_overflow(count, pitch, &sum) && !__builtin_add_overflow(sum, rest, &sum), CL_INVALID_VALUE);
    return sum;
  }

  [[nodiscard]] std::byte* in(const Buffer& buffer) const { return buffer.at(offset, extent); }
  [[nodiscard]] std::byte* in(const void* memory) const {
    require(memory != nullptr, CL_INVALID_VALUE);
    return static_cast<std::byte*>(const_cast<void*>(memory)) + offset;
  }

  size_t row_pitch;
  size_t slice_pitch;
  size_t offset;
  size_t extent;
};

client::Copy copy_of(const size_t* region, void* destination, const Rectangle& to, const void* source,
                     const Rectangle& from) {
  return {destination,  source,         region[0],      region[1],       region[2],
          to.row_pitch, to.slice_pitch, from.row_pitch, from.slice_pitch};
}

/// Walks both ends' rows in order of address.
bool overlaps_itself(const client::Copy& copy) {
  const auto from = client::Region::source_of(copy);
  const auto to = client::Region::destination_of(copy);
  if (from.start + from.extent().size() <= to.start || to.start + to.extent().size() <= from.start) {
    return false;
  }
  const size_t rows = copy.rows * copy.slices;
  for (size_t read = 0, written = 0; read < rows && written < rows;) {
    if (from.row(read) + copy.row_bytes <= to.row(written)) {
      ++read;
    } else if (to.row(written) + copy.row_bytes <= from.row(read)) {
      ++written;
    } else {
      return true;
    }
  }
  return false;
}

// -------------------------------------------------------------------------------------------------------- Commands

void read(cl_command_queue queue, cl_mem handle, cl_bool blocking, size_t offset, size_t bytes, void* memory,
          cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  const Command command(queue, CL_COMMAND_READ_BUFFER, wait_count, wait_list, event);
  const Buffer& buffer = use_from_host(command, handle, host_cannot_read);
  require(memory != nullptr, CL_INVALID_VALUE);
  command.conclude(copy_bytes(command, memory, buffer.at(offset, bytes), bytes), blocking);
}

void write(cl_command_queue queue, cl_mem handle, cl_bool blocking, size_t offset, size_t bytes, const void* memory,
           cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  const Command command(queue, CL_COMMAND_WRITE_BUFFER, wait_count, wait_list, event);
  const Buffer& buffer = use_from_host(command, handle, host_cannot_write);
  require(memory != nullptr, CL_INVALID_VALUE);
  command.conclude(copy_bytes(command, buffer.at(offset, bytes), memory, bytes), blocking);
}

/// Reads if the memory is not const, and else writes.
template <typename Memory>
void transfer_rectangle(cl_command_queue queue, cl_mem handle, cl_bool blocking, const size_t* buffer_origin,
                        const size_t* host_origin, const size_t* region, size_t buffer_row_pitch,
                        size_t buffer_slice_pitch, size_t host_row_pitch, size_t host_slice_pitch, Memory* memory,
                        cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  constexpr bool writes = std::is_const_v<Memory>;
  const Command command(queue, writes ? CL_COMMAND_WRITE_BUFFER_RECT : CL_COMMAND_READ_BUFFER_RECT, wait_count,
                        wait_list, event);
  const Buffer& buffer = use_from_host(command, handle, writes ? host_cannot_write : host_cannot_read);
  const Rectangle inside(buffer_origin, region, buffer_row_pitch, buffer_slice_pitch);
  const Rectangle outside(host_origin, region, host_row_pitch, host_slice_pitch);
  const client::Copy copy = writes ? copy_of(region, inside.in(buffer), inside, outside.in(memory), outside)
                                   : copy_of(region, outside.in(memory), outside, inside.in(buffer), inside);
  command.conclude(job().copy(command.placement(), copy), blocking);
}

template <cl_command_type type, typename... Shape>
struct Copying {
  static void enqueue(cl_command_queue queue, cl_mem from, cl_mem to, Shape... shape, cl_uint wait_count,
                      const cl_event* wait_list, cl_event* event) {
    const Command command(queue, type, wait_count, wait_list, event);
    const Buffer& source = use(command, from);
    const Buffer& destination = use(command, to);
    command.conclude(
        written(destination, job().copy(command.placement(), checked_copy(source, destination, shape...))));
  }
};

void fill(cl_command_queue queue, cl_mem handle, const void* pattern, size_t pattern_bytes, size_t offset, size_t bytes,
          cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  const Command command(queue, CL_COMMAND_FILL_BUFFER, wait_count, wait_list, event);
  const Buffer& buffer = use(command, handle);
  const std::span checked = checked_pattern(pattern, pattern_bytes, offset, bytes);
  command.conclude(written(buffer, job().fill(command.placement(), buffer.at(offset, bytes), bytes, checked)));
}

void* map(cl_command_queue queue, cl_mem handle, cl_bool blocking, cl_map_flags flags, size_t offset, size_t bytes,
          cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  const Command command(queue, CL_COMMAND_MAP_BUFFER, wait_count, wait_list, event);
  const bool discards = map_discards(flags);
  const cl_mem_flags forbidding =
      ((flags & CL_MAP_READ) != 0 ? host_cannot_read : 0) | ((flags & ~CL_MAP_READ) != 0 ? host_cannot_write : 0);
  Buffer& buffer = use_from_host(command, handle, forbidding);
  require(bytes > 0, CL_INVALID_VALUE);
  const std::byte* source = buffer.at(offset, bytes);
  std::byte* view = buffer.view() + offset;
  command.conclude(copy_bytes(command, view, source, discards ? 0 : bytes), blocking);
  buffer.add_mapping({.offset = offset, .bytes = bytes, .writable = flags != CL_MAP_READ});
  return view;
}

void unmap(cl_command_queue queue, cl_mem handle, void* view, cl_uint wait_count, const cl_event* wait_list,
           cl_event* event) {
  const Command command(queue, CL_COMMAND_UNMAP_MEM_OBJECT, wait_count, wait_list, event);
  Buffer& buffer = use(command, handle);
  const Buffer::Mapping mapping = buffer.take_mapping(view);
  client::EventPtr node =
      copy_bytes(command, buffer.address + mapping.offset, view, mapping.writable ? mapping.bytes : 0);
  if (buffer.mirror && mapping.writable) {
    buffer.mirror->unmapped_by(node);
  }
  command.conclude(std::move(node));
}

/// The server moves data to where it is needed by itself, so this command only takes its place in the order.
void migrate(cl_command_queue queue, cl_uint count, const cl_mem* handles, cl_mem_migration_flags flags,
             cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  const Command command(queue, CL_COMMAND_MIGRATE_MEM_OBJECTS, wait_count, wait_list, event);
  check_migration(count, static_cast<const void*>(handles), flags);
  for (cl_mem handle : std::span(handles, count)) {
    if (const Buffer& memory = Buffer::from(handle); memory.pipe) {
      command.require_context(*memory.context);
    } else {
      use(command, handle);
    }
  }
  command.conclude(job().marker(command.placement()));
}

}  // namespace

client::Copy without_overlap(const client::Copy& copy) {
  require(copy.row_bytes == 0 || !overlaps_itself(copy), CL_MEM_COPY_OVERLAP);
  return copy;
}

client::Copy checked_copy(const Buffer& source, const Buffer& destination, size_t source_offset,
                          size_t destination_offset, size_t bytes) {
  return without_overlap({.destination = destination.at(destination_offset, bytes),
                          .source = source.at(source_offset, bytes),
                          .row_bytes = bytes});
}

client::Copy checked_copy(const Buffer& source, const Buffer& destination, const size_t* source_origin,
                          const size_t* destination_origin, const size_t* region, size_t source_row_pitch,
                          size_t source_slice_pitch, size_t destination_row_pitch, size_t destination_slice_pitch) {
  const Rectangle from(source_origin, region, source_row_pitch, source_slice_pitch);
  const Rectangle to(destination_origin, region, destination_row_pitch, destination_slice_pitch);
  require(&source != &destination || from.row_pitch == to.row_pitch || from.slice_pitch == to.slice_pitch,
          CL_INVALID_VALUE);
  return without_overlap(copy_of(region, to.in(destination), to, from.in(source), from));
}

std::span<const std::byte> checked_pattern(const void* pattern, size_t pattern_bytes, size_t offset, size_t bytes) {
  require(pattern != nullptr && std::has_single_bit(pattern_bytes) && pattern_bytes <= base_alignment &&
              offset % pattern_bytes == 0 && bytes % pattern_bytes == 0,
          CL_INVALID_VALUE);
  return {static_cast<const std::byte*>(pattern), pattern_bytes};
}

bool map_discards(cl_map_flags flags) {
  const bool discards = flags == CL_MAP_WRITE_INVALIDATE_REGION;
  require(discards || (flags & ~cl_map_flags{CL_MAP_READ | CL_MAP_WRITE}) == 0, CL_INVALID_VALUE);
  return discards;
}

void check_migration(cl_uint count, const void* list, cl_mem_migration_flags flags) {
  constexpr cl_mem_migration_flags known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
  require(count > 0 && list != nullptr && (flags & ~known) == 0, CL_INVALID_VALUE);
}

void add_transfer_calls(cl_icd_dispatch& table) {
  using Sizes = const size_t*;
  table.clEnqueueReadBuffer = entry<read>;
  table.clEnqueueWriteBuffer = entry<write>;
  table.clEnqueueReadBufferRect = entry<transfer_rectangle<void>>;
  table.clEnqueueWriteBufferRect = entry<transfer_rectangle<const void>>;
  table.clEnqueueCopyBuffer = entry<Copying<CL_COMMAND_COPY_BUFFER, size_t, size_t, size_t>::enqueue>;
  table.clEnqueueCopyBufferRect =
      entry<Copying<CL_COMMAND_COPY_BUFFER_RECT, Sizes, Sizes, Sizes, size_t, size_t, size_t, size_t>::enqueue>;
  table.clEnqueueFillBuffer = entry<fill>;
  table.clEnqueueMapBuffer = entry<map>;
  table.clEnqueueUnmapMemObject = entry<unmap>;
  table.clEnqueueMigrateMemObjects = entry<migrate>;
}

}  // namespace tandem::opencl
