// Turns a photograph into an inked cartoon. The colours and the outlines are two independent branches of one graph:
//
//   picture -> smooth -> flatten colours -------------------> ink -> cartoon
//          \-> brightness -> blur rows -> blur columns -> edges -/
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#include <filesystem>
#include <optional>
#include <sycl/sycl.hpp>

#include "examples/arguments.hpp"

namespace {

namespace fs = std::filesystem;
using sycl::float3;
using sycl::uchar4;
template <typename Pixel>
using Image = sycl::buffer<Pixel, 2>;

float3 to_colour(uchar4 pixel) { return pixel.swizzle<0, 1, 2>().convert<float>() * (1.0F / 255); }

uchar4 to_pixel(float3 colour, std::uint8_t opacity) {
  return {(sycl::clamp(colour, 0.0F, 1.0F) * 255).convert<std::uint8_t>(), opacity};
}

float brightness_of(float3 colour) { return sycl::dot(colour, float3(0.299F, 0.587F, 0.114F)); }

/// The pixel at an offset from `at`, or the nearest one inside the image.
template <typename Accessor>
auto beside(const Accessor& image, sycl::item<2> at, int down, int right) {
  const int y = sycl::clamp(static_cast<int>(at[0]) + down, 0, static_cast<int>(at.get_range(0)) - 1);
  const int x = sycl::clamp(static_cast<int>(at[1]) + right, 0, static_cast<int>(at.get_range(1)) - 1);
  return image[y][x];
}

class Pipeline {
 public:
  explicit Pipeline(sycl::range<2> size) : size_(size) {}

  /// A new image whose pixels are `function(position, an accessor for each input...)`.
  template <typename Function, typename... Pixels>
  auto stage(const char* name, Function function, Image<Pixels>&... inputs) {
    using Pixel = decltype(function(std::declval<sycl::item<2>>(), sycl::accessor(inputs, sycl::read_only)...));
    Image<Pixel> result(size_);
    stages_.emplace_back(name, queue_.submit([&](sycl::handler& group) {
      sycl::accessor out(result, group, sycl::write_only, sycl::no_init);
      group.parallel_for(size_, [=, ... in = sycl::accessor(inputs, group, sycl::read_only)](sycl::item<2> at) {
        out[at] = function(at, in...);
      });
    }));
    return result;
  }

  void wait_and_report() {
    queue_.wait_and_throw();
    std::printf("%-18s %9s  %s\n", "stage", "ms", "ran on");
    for (const auto& [name, event] : stages_) {
      const auto nanoseconds = event.get_profiling_info<sycl::info::event_profiling::command_end>() -
                               event.get_profiling_info<sycl::info::event_profiling::command_start>();
      const sycl::device device = event.get_profiling_info<sycl::ext::tandem::info::event_profiling::device>();
      std::printf("%-18s %9.3f  %s\n", name, 1e-6 * nanoseconds, device.get_info<sycl::info::device::name>().c_str());
    }
  }

 private:
  sycl::range<2> size_;
  sycl::queue queue_{examples::rethrow, sycl::property::queue::enable_profiling()};
  std::vector<std::pair<const char*, sycl::event>> stages_;
};

/// One ray through a scene of five balls on a chequered floor.
uchar4 trace_scene(sycl::item<2> at) {
  const float height = at.get_range(0);
  const float3 eye(0, 2.4F, -11);
  const float3 ray =
      sycl::fast_normalize(float3((at[1] - 0.5F * at.get_range(1)) / height, 0.26F - at[0] / height, 1.75F));
  const float3 sun = sycl::fast_normalize(float3(-0.6F, 0.8F, -0.5F));
  constexpr int balls = 5;
  constexpr float radius = 0.8F;
  constexpr float far = 60;

  const auto centre = [&](int ball) { return float3(1.75F * (ball - 2), radius, 1.6F * sycl::cos(1.3F * (ball - 2))); };
  const auto distance_to = [&](int ball, float3 from, float3 along) {
    const float3 offset = centre(ball) - from;
    const float middle = sycl::dot(offset, along);
    const float square = radius * radius - sycl::dot(offset, offset) + middle * middle;
    return square > 0 && middle > 0 ? middle - sycl::sqrt(square) : far;
  };

  float depth = ray.y() < 0 ? sycl::fmin(-eye.y() / ray.y(), far) : far;
  float3 point = eye + ray * depth;
  float3 normal(0, 1, 0);
  const bool is_dark = (static_cast<int>(sycl::floor(point.x() / 2) + sycl::floor(point.z() / 2)) & 1) != 0;
  float3 paint = is_dark ? float3(0.45F, 0.6F, 0.4F) : float3(0.9F, 0.88F, 0.75F);
  for (int ball = 0; ball < balls; ++ball) {
    if (const float distance = distance_to(ball, eye, ray); distance < depth) {
      depth = distance;
      point = eye + ray * depth;
      normal = (point - centre(ball)) / radius;
      paint = 0.55F + 0.45F * sycl::cos(float3(0, 4.2F, 2.1F) + 1.25F * ball);
    }
  }

  float light = sycl::fmax(sycl::dot(normal, sun), 0.0F);
  for (int ball = 0; ball < balls; ++ball) {
    light = distance_to(ball, point, sun) < far ? 0 : light;
  }
  const float gleam = sycl::pown(sycl::fmax(sycl::dot(normal, sycl::fast_normalize(sun - ray)), 0.0F), 80);
  const float3 sky =
      sycl::mix(float3(0.95F, 0.9F, 0.8F), float3(0.3F, 0.55F, 0.95F), sycl::clamp(7 * ray.y(), 0.0F, 1.0F));
  return to_pixel(sycl::mix(paint * (0.4F + 0.7F * light) + gleam * light, sky, sycl::smoothstep(15.0F, 50.0F, depth)),
                  255);
}

Image<uchar4> draw_cartoon(Pipeline& pipeline, Image<uchar4>& picture) {
  // A bilateral filter: it averages neighbours of similar colour, and so keeps edges sharp.
  const auto smooth_pixel = [](sycl::item<2> at, auto in) {
    const float3 own = to_colour(in[at]);
    float3 sum(0);
    float weights = 0;
    for (int down = -3; down <= 3; ++down) {
      for (int right = -3; right <= 3; ++right) {
        const float3 other = to_colour(beside(in, at, down, right));
        const float weight =
            sycl::exp(-0.08F * (down * down + right * right) - 30 * sycl::dot(other - own, other - own));
        sum += weight * other;
        weights += weight;
      }
    }
    return to_pixel(sum / weights, in[at].a());
  };
  const auto flatten_pixel = [](sycl::item<2> at, auto in) {
    constexpr float levels = 6;
    const float3 colour = to_colour(in[at]);
    const float brightness = brightness_of(colour);
    const float level = sycl::floor(brightness * levels);
    const float banded = (level + sycl::smoothstep(0.45F, 0.55F, brightness * levels - level)) / levels;
    return to_pixel(banded + 1.25F * (colour - brightness), in[at].a());
  };
  auto smooth = pipeline.stage("smooth", smooth_pixel, picture);
  auto flat = pipeline.stage("flatten colours", flatten_pixel, smooth);

  const auto blur = [](int down, int right) {
    return [=](sycl::item<2> at, auto in) {
      const auto pair = [&](int step) {
        return beside(in, at, step * down, step * right) + beside(in, at, -step * down, -step * right);
      };
      return (6 * in[at] + 4 * pair(1) + pair(2)) / 16;
    };
  };
  const auto sobel = [](sycl::item<2> at, auto in) {
    const float falling = beside(in, at, 1, 1) - beside(in, at, -1, -1);
    const float rising = beside(in, at, -1, 1) - beside(in, at, 1, -1);
    const float across = falling + rising + 2 * (beside(in, at, 0, 1) - beside(in, at, 0, -1));
    const float down = falling - rising + 2 * (beside(in, at, 1, 0) - beside(in, at, -1, 0));
    return sycl::sqrt(across * across + down * down);
  };
  auto grey =
      pipeline.stage("brightness", [](sycl::item<2> at, auto in) { return brightness_of(to_colour(in[at])); }, picture);
  auto streaked = pipeline.stage("blur rows", blur(0, 1), grey);
  auto blurred = pipeline.stage("blur columns", blur(1, 0), streaked);
  auto edges = pipeline.stage("edges", sobel, blurred);

  const auto ink_pixel = [](sycl::item<2> at, auto colours, auto strength) {
    return to_pixel(to_colour(colours[at]) * (1 - 0.9F * sycl::smoothstep(0.12F, 0.35F, strength[at])),
                    colours[at].a());
  };
  return pipeline.stage("ink", ink_pixel, flat, edges);
}

Image<uchar4> load(const fs::path& file) {
  if (!fs::is_regular_file(file)) {
    throw std::runtime_error(file.string() + " is not a file");
  }
  int width = 0;
  int height = 0;
  const std::shared_ptr<uchar4> pixels(
      reinterpret_cast<uchar4*>(stbi_load(file.string().c_str(), &width, &height, nullptr, 4)), stbi_image_free);
  if (!pixels) {
    throw std::runtime_error("cannot read " + file.string() + " as a PNG or JPEG: " + stbi_failure_reason());
  }
  return {pixels, sycl::range(height, width)};
}

bool is_jpeg(const fs::path& file) {
  std::string extension = file.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (extension != ".png" && extension != ".jpg" && extension != ".jpeg") {
    throw std::runtime_error("the output's name must end in .png or .jpg: " + file.string());
  }
  return extension != ".png";
}

void make_cartoon(const examples::Arguments& arguments) {
  const bool has_input = !arguments.empty();
  const fs::path output = arguments.size() > 1 ? arguments[1]
                          : has_input          ? fs::path(arguments[0]).stem().string() + "-cartoon.png"
                                               : "cartoon.png";
  const bool as_jpeg = is_jpeg(output);
  if (std::error_code missing; has_input && fs::equivalent(arguments[0], output, missing)) {
    throw std::runtime_error("the output would overwrite the input, " + arguments[0]);
  }

  std::optional<Image<uchar4>> picture = has_input ? std::optional(load(arguments[0])) : std::nullopt;
  const sycl::range size = picture ? picture->get_range() : sycl::range(900, 1600);
  Pipeline pipeline(size);
  if (!picture) {
    picture = pipeline.stage("draw a scene", [](sycl::item<2> at) { return trace_scene(at); });
  }
  Image<uchar4> cartoon = draw_cartoon(pipeline, *picture);
  pipeline.wait_and_report();

  const sycl::host_accessor pixels(cartoon, sycl::read_only);
  const int width = size[1];
  const int height = size[0];
  if ((as_jpeg ? stbi_write_jpg(output.string().c_str(), width, height, 4, pixels.get_pointer(), 92)
               : stbi_write_png(output.string().c_str(), width, height, 4, pixels.get_pointer(), 0)) == 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + output.string());
  }
  std::printf("wrote %s, %d x %d\n", output.string().c_str(), width, height);
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run(argc, argv, "image_pipeline [IMAGE [OUTPUT]]", 2, make_cartoon);
}
