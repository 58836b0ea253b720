#include "kernels/library/embedded.hpp"

#include "support/embed.hpp"

TANDEM_EMBED(tandem_library_archive, TANDEM_LIBRARY_ARCHIVE);
TANDEM_EMBED(tandem_opencl_base_header, TANDEM_OPENCL_BASE_HEADER);

namespace tandem::kernels {

std::string_view library_archive() { return {tandem_library_archive_begin, tandem_library_archive_end}; }

std::string_view opencl_base_header() { return {tandem_opencl_base_header_begin, tandem_opencl_base_header_end}; }

}  // namespace tandem::kernels
