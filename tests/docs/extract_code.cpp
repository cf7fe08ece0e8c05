// usage: extract_code OUTPUT.cpp PAGE.md...
// Turns the C++ blocks of the manual into Catch2 tests. docs/building.md gives the rules for writers.

#include <fstream>
#include <iostream>
#include <regex>
#include <string>
#include <utility>

namespace {

class Page {
 public:
  explicit Page(std::string path) : path_(std::move(path)), file_(path_) {
    std::string line;
    std::smatch match;
    const std::regex excerpt_mark("<!-- from (.+) -->");
    while (next(line)) {
      if (line == "<!-- run -->") runs_ = true;
      if (line == "<!-- cpp") read_code("-->");
      if (line == "```cpp") read_code("```");
      if (std::regex_match(line, match, excerpt_mark)) read_excerpt(match[1]);
    }
  }

  [[nodiscard]] const std::string& includes() const { return includes_; }

  [[nodiscard]] std::string tests(int number) const {
    return "namespace page_" + std::to_string(number) + " {\n" + definitions_ + "void statements() {\n" + statements_ +
           std::string(blocks_, '}') + "\n}\nTEST_CASE(\"the code in " + path_ + " holds\", \"[docs]\") {\n" +
           excerpts_ + (runs_ ? "run_in_empty_folder(statements);\n" : "") + "}\n}\n";
  }

 private:
  bool next(std::string& line) {
    ++line_number_;
    return static_cast<bool>(std::getline(file_, line));
  }

  // Each block opens a scope inside that of the one before, so it sees their names and may declare them again.
  void read_code(const std::string& end) {
    static const std::regex opens_definition(
        R"((TEST_CASE\(|struct |template |(void|int|tl::Tensor|std::vector<tl::Tensor>) \w+\().*)");
    statements_ += "{\n";
    ++blocks_;
    bool in_definition = false;
    for (std::string line; next(line) && line != end;) {
      const std::string placed = "#line " + std::to_string(line_number_) + " \"" + path_ + "\"\n" + line + "\n";
      const bool opens = std::regex_match(line, opens_definition);
      in_definition = in_definition || opens;
      (line.starts_with("#include") ? includes_ : (in_definition ? definitions_ : statements_)) += placed;
      if (line.starts_with('}') || (opens && line.ends_with('}'))) in_definition = false;
    }
  }

  void read_excerpt(const std::string& source) {
    std::string line, text;
    while (next(line) && !line.starts_with("```")) continue;
    while (next(line) && line != "```") text += line + "\n";
    excerpts_ += "check_excerpt(\"" + source + "\", R\"excerpt(" + text + ")excerpt\");\n";
  }

  std::string path_;
  std::ifstream file_;
  std::string includes_, definitions_, statements_, excerpts_;
  int line_number_ = 0;
  int blocks_ = 0;
  bool runs_ = false;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: extract_code OUTPUT.cpp PAGE.md...\n";
    return 2;
  }
  std::string includes, tests;
  for (int i = 2; i < argc; ++i) {
    const Page page(argv[i]);
    includes += page.includes();
    tests += page.tests(i);
  }
  std::ofstream output(argv[1]);
  output << "#include \"tests/docs/pages.hpp\"\n" << includes << tests << std::flush;
  return output ? 0 : 1;
}
