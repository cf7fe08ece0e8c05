// Embeds the sentences on standard input, one to a line, with a BERT model such as all-MiniLM-L6-v2.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "encoder.hpp"
#include "tokenizer.hpp"

namespace {

namespace tl = tilery;

struct Request {
  std::string folder;
  std::optional<std::string> output, query;
};

struct Batch {
  std::vector<std::string> lines;
  std::vector<embed::Tokens> sentences;
};

class Reader {
 public:
  Reader(const embed::Pipeline& pipeline, const embed::Config& config)
      : tokenizer_(embed::read_tokenizer(pipeline, config)), prompt_(pipeline.prompt) {}

  /// An error starts with `source`.
  [[nodiscard]] embed::Tokens tokens_of(const std::string& text, const std::string& source) const {
    try {
      return tokenizer_.encode(prompt_ + text);
    } catch (const tl::Error& error) {
      throw tl::Error("{}: {}", source, error.what());
    }
  }

  /// Waits for one line and takes those that have come with it, so that a pipe or a person gets each answer at once.
  Batch next_batch() {
    constexpr std::size_t enough_tokens = 2048;
    Batch batch;
    std::size_t tokens = 0;
    for (std::string line; tokens < enough_tokens && std::getline(std::cin, line);) {
      if (++line_number_ == 1 && line.starts_with(embed::byte_order_mark)) line.erase(0, embed::byte_order_mark.size());
      if (line.ends_with('\r')) line.pop_back();
      if (line_number_ == 1 && std::cin.eof() && line.find('\r') != std::string::npos) {
        throw tl::Error("the lines end in carriage returns alone; convert them first, as with tr '\\r' '\\n'");
      }
      tokens += batch.sentences.emplace_back(tokens_of(line, "line " + std::to_string(line_number_))).size();
      batch.lines.push_back(line);
      if (std::cin.rdbuf()->in_avail() <= 0) break;
    }
    if (std::cin.bad()) throw tl::Error("cannot read standard input");
    return batch;
  }

 private:
  embed::Tokenizer tokenizer_;
  std::string prompt_;
  std::int64_t line_number_ = 0;
};

std::span<const float> elements(const tl::Array& array) {
  return {array.data<const float>(), static_cast<std::size_t>(array.size())};
}

void print_rows(std::span<const float> values, std::size_t width) {
  std::string text;
  for (std::size_t i = 0; i < values.size(); ++i) {
    char digits[32];
    text.append(digits, std::to_chars(digits, std::end(digits), values[i]).ptr);
    text += (i + 1) % width == 0 ? '\n' : ' ';
  }
  std::cout << text << std::flush;
}

double cosine_of(std::span<const float> a, std::span<const float> b) {
  const auto dot = [](auto x, auto y) { return std::inner_product(x.begin(), x.end(), y.begin(), 0.0); };
  return dot(a, b) / std::max(std::sqrt(dot(a, a) * dot(b, b)), 1e-24);
}

void print_ranking(const std::vector<std::string>& lines, std::span<const float> rows, std::span<const float> query) {
  std::vector<std::pair<double, std::size_t>> ranking;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    ranking.emplace_back(cosine_of(query, rows.subspan(i * query.size(), query.size())), i);
  }
  std::stable_sort(ranking.begin(), ranking.end(), [](const auto& a, const auto& b) { return a.first > b.first; });
  std::cout << std::fixed << std::setprecision(4);
  for (const auto& [cosine, i] : ranking) std::cout << cosine << '\t' << lines[i] << '\n';
}

void serve(const Request& request) {
  const embed::Pipeline pipeline = embed::read_pipeline(request.folder);
  const embed::Checkpoint checkpoint(pipeline.folder);
  const embed::Encoder encoder(checkpoint, pipeline.pooling);
  Reader reader(pipeline, checkpoint.config());
  const embed::Tokens query = reader.tokens_of(request.query.value_or(""), "--query");
  const std::int64_t width = encoder.width();

  std::vector<std::string> lines;
  std::vector<float> rows;
  for (Batch batch = reader.next_batch(); !batch.lines.empty(); batch = reader.next_batch()) {
    const tl::Array embeddings = encoder.encode(batch.sentences);
    const std::span<const float> values = elements(embeddings);
    if (request.output || request.query) {
      lines.insert(lines.end(), batch.lines.begin(), batch.lines.end());
      rows.insert(rows.end(), values.begin(), values.end());
    } else {
      print_rows(values, width);
    }
  }
  if (request.output) tl::save_npy(*request.output, tl::Array::view(rows.data(), {std::ssize(lines), width}));
  if (request.query) print_ranking(lines, rows, elements(encoder.encode({query})));
  if (!std::cout.flush()) throw tl::Error("cannot write to standard output");
}

int run_command(int argc, char** argv) {
  Request request;
  CLI::App app("Reads one sentence a line from standard input, and prints the embedding of each on a line.");
  app.add_option("folder", request.folder, "A BERT model, as sentence-transformers or transformers saves it")
      ->required();
  app.add_option_function<std::string>(
      "-o,--output", [&](const std::string& path) { request.output = path; },
      "Saves the embeddings to this .npy file instead");
  app.add_option_function<std::string>(
      "--query", [&](const std::string& text) { request.query = text; },
      "Prints the sentences instead, the nearest to this text first, each after its cosine");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  serve(request);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);  // Gives std::cin a buffer of its own, which `next_batch` looks into.
  try {
    return run_command(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "embed: " << error.what() << '\n';
    return 2;
  }
}
