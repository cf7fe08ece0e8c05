// A file that only authors kernels needs the headers and no library.

#include <string_view>
#include <tilery/dsl.hpp>

namespace tl = tilery;

void project_rows(tl::Tensor x, tl::Tensor w, tl::Tensor out) {
  for (tl::Slice rows : tl::tiles(x.shape(0), 64)) out(rows) = tl::softmax(tl::matmul(x(rows), w));
}

int main() {
  try {
    project_rows({}, {}, {});
  } catch (const tl::Error& outside_a_trace) {
    return std::string_view(outside_a_trace.what()).find("authoring.cpp:") == std::string_view::npos ? 1 : 0;
  }
  return 1;
}
