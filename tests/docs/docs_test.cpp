#include <filesystem>
#include <fstream>
#include <iterator>
#include <regex>
#include <sstream>

#include "tests/docs/pages.hpp"
#include "tests/support/temp_folder.hpp"

namespace fs = std::filesystem;

namespace {

const fs::path checkout = TILERY_SOURCE_DIR;

std::string text_of(const fs::path& path) {
  std::ifstream file(path);
  REQUIRE(file.is_open());
  return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<fs::path> manual_pages() {
  std::vector<fs::path> pages = {checkout / "README.md"};
  for (const auto& entry : fs::directory_iterator(checkout / "docs")) {
    if (entry.path().extension() == ".md") pages.push_back(entry.path());
  }
  return pages;
}

}  // namespace

void check_excerpt(const std::string& source, const std::string& excerpt) {
  CAPTURE(source);
  const std::string text = text_of(checkout / source);
  std::istringstream lines(excerpt);
  std::size_t position = 0;
  for (std::string line; std::getline(lines >> std::ws, line);) {
    if (line == "// ...") continue;
    CAPTURE(line);
    position = text.find(line, position);
    REQUIRE(position != std::string::npos);
  }
}

void run_in_empty_folder(void (*statements)()) {
  const TempFolder folder;
  const fs::path before = fs::current_path();
  fs::current_path(folder.path());
  CHECK_NOTHROW(statements());
  fs::current_path(before);
}

TEST_CASE("every link in the manual leads to a file", "[docs]") {
  const std::regex link(R"(\]\(([\w./-]+\.\w+|[\w./-]+/)[#)])");
  for (const fs::path& page : manual_pages()) {
    const std::string text = text_of(page);
    for (std::sregex_iterator match(text.begin(), text.end(), link), end; match != end; ++match) {
      const std::string target = (*match)[1];
      CAPTURE(page, target);
      CHECK(fs::exists(page.parent_path() / target));
    }
  }
}
