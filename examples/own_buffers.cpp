// A kernel on memory that the program already has. Nothing is copied: views describe the layout with strides.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <tilery/tilery.hpp>
#include <vector>

namespace tl = tilery;

// An RGBA image whose rows have padding.
constexpr int height = 45, width = 61, row_bytes = 256;

void brighten(tl::Tensor colours, tl::Tensor gains, tl::Int lift) {
  colours(tl::all) = tl::cast(colours * gains + lift, tl::u8);  // A cast from float saturates.
}

int main() {
  std::vector<std::uint8_t> image(height * row_bytes);
  for (std::size_t i = 0; i < image.size(); ++i) image[i] = static_cast<std::uint8_t>(i * 7 % 251);
  const float gains[] = {1.5f, 1.0f, 0.25f};
  const int lift = 10;

  std::vector<std::uint8_t> expected = image;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      std::uint8_t* pixel = &expected[y * row_bytes + x * 4];
      for (int c = 0; c < 3; ++c) pixel[c] = static_cast<std::uint8_t>(std::min(pixel[c] * gains[c] + lift, 255.0f));
    }
  }

  const tl::Kernel kernel =
      tl::jit("brighten", brighten,
              {tl::inout("colours", {tl::Dynamic, tl::Dynamic, 3}), tl::input("gains", {3}), tl::scalar("lift")});
  // Strides count elements. This view leaves out the alpha channel and the padding, which stay as they are.
  const tl::Array colours = tl::Array::view(image.data(), {height, width, 3}, {row_bytes, 4, 1});
  kernel(colours, tl::Array::view(gains, {3}), lift);

  std::puts(image == expected ? "brighten changed the colours, and nothing else" : "brighten is wrong");
  return image == expected ? 0 : 1;
}
