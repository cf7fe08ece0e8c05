// Embeds the sentences on standard input, one to a line, with a BERT model such as all-MiniLM-L6-v2.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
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

/// Waits for one line and takes those that have come with it, so that a pipe or a person gets each answer at once.
Batch read_batch(const embed::Tokenizer& tokenizer) {
  constexpr std::size_t enough_tokens = 2048;
  Batch batch;
  std::size_t tokens = 0;
  for (std::string line; tokens < enough_tokens && std::getline(std::cin, line);) {
    if (line.ends_with('\r')) line.pop_back();
    tokens += batch.sentences.emplace_back(tokenizer.encode(line)).size();
    batch.lines.push_back(line);
    if (std::cin.rdbuf()->in_avail() <= 0) break;
  }
  return batch;
}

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

/// The embeddings have length 1, so their dot product is the cosine of their angle.
void print_ranking(const std::vector<std::string>& lines, std::span<const float> rows, std::span<const float> query) {
  std::vector<std::pair<double, std::size_t>> ranking;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    ranking.emplace_back(std::inner_product(query.begin(), query.end(), &rows[i * query.size()], 0.0), i);
  }
  std::stable_sort(ranking.begin(), ranking.end(), [](const auto& a, const auto& b) { return a.first > b.first; });
  std::cout << std::fixed << std::setprecision(4);
  for (const auto& [cosine, i] : ranking) std::cout << cosine << '\t' << lines[i] << '\n';
}

void serve(const Request& request) {
  const embed::Checkpoint checkpoint(request.folder);
  const embed::Encoder encoder(checkpoint);
  const embed::Tokenizer tokenizer(request.folder, checkpoint.config().positions);
  const std::int64_t width = checkpoint.config().width;

  std::vector<std::string> lines;
  std::vector<float> rows;
  for (Batch batch = read_batch(tokenizer); !batch.lines.empty(); batch = read_batch(tokenizer)) {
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
  if (request.query) print_ranking(lines, rows, elements(encoder.encode({tokenizer.encode(*request.query)})));
  if (!std::cout.flush()) throw tl::Error("cannot write to standard output");
}

int run_command(int argc, char** argv) {
  Request request;
  CLI::App app("Reads one sentence a line from standard input, and prints the embedding of each on a line.");
  app.add_option("folder", request.folder, "A Hugging Face folder: config.json, model.safetensors and vocab.txt")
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
  std::ios::sync_with_stdio(false);  // Gives std::cin a buffer of its own, which `read_batch` looks into.
  try {
    return run_command(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "embed: " << error.what() << '\n';
    return 2;
  }
}
