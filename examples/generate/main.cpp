// Continues a prompt with a language model in a GGUF file.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <iostream>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "model.hpp"
#include "sampler.hpp"
#include "tokenizer.hpp"

namespace {

namespace tl = tilery;
using generate::Cache, generate::Model, generate::Team, generate::Tokens;

struct Request {
  std::string path, prompt;
  std::optional<std::string> logits;
  std::int64_t tokens = 128, depth = 0;
  std::vector<std::int64_t> bench;
  generate::Sampling sampling;
  bool split = false;
};

void print(const Team& team, std::string_view text) {
  if (team.rank == 0 && !(std::cout << text << std::flush)) throw tl::Error("cannot write to standard output");
}

void continue_prompt(const Request& request, const Team& team, const Model& model, const generate::Tokenizer& tokenizer,
                     Tokens input) {
  generate::Sampler sampler(request.sampling);
  const std::int64_t context = model.config().context;
  Cache cache(model.config(), std::min(std::ssize(input) + request.tokens, context));
  // Machines may differ in the last bit of a probability, so all ranks go on with the token that the first has drawn.
  const tl::Kernel tokens_of_all = tl::jit("tokens_of_all", [&](tl::Tensor token) { return team.join(token); });
  std::string unprinted;
  for (std::int64_t count = 0; count < request.tokens; ++count) {
    if (cache.length == context) {
      if (team.rank == 0)
        std::cerr << "\ngenerate: stopped at the end of the model's context of " << context << " tokens\n";
      return;
    }
    const tl::Array logits = model.next_logits(input, cache);
    input = {sampler.draw({logits.data<float>(), static_cast<std::size_t>(logits.size())})};
    if (team.size > 1) input[0] = *tokens_of_all(tl::Array::view(input.data(), {1}))[0].data<std::int32_t>();
    if (tokenizer.ends_turn(input[0])) return;
    unprinted += tokenizer.bytes_of(input[0]);
    const std::size_t whole = generate::whole_characters(unprinted);
    print(team, unprinted.substr(0, whole));
    unprinted.erase(0, whole);
  }
}

void bench(const Team& team, const Model& model, std::int64_t prompt, std::int64_t tokens, std::int64_t depth) {
  Cache cache(model.config(), std::max(prompt, depth + tokens));
  Tokens ids(cache.capacity);
  std::mt19937 random;
  std::ranges::generate(ids, [&] { return static_cast<std::int32_t>(random() % model.config().words); });
  const auto tokens_per_second = [&](std::int64_t past, std::int64_t count, std::int64_t at_once) {
    cache.length = past;
    const auto start = std::chrono::steady_clock::now();
    for (std::int64_t done = 0; done < count; done += at_once) {
      (void)model.next_logits(std::span(ids).subspan(done, at_once), cache);
    }
    return static_cast<double>(count) / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  tokens_per_second(0, 1, 1);  // Compiles and packs.
  const double prefill = tokens_per_second(0, prompt, prompt);
  tokens_per_second(0, depth, depth);
  const double decode = tokens_per_second(depth, tokens, 1);
  print(team, R"({"prefill_tokens_per_s": )" + std::to_string(prefill) + R"(, "decode_tokens_per_s": )" +
                  std::to_string(decode) + R"(, "cache_bytes": )" + std::to_string(cache.bytes()) + "}\n");
}

void serve(const Request& request) {
  const Team team = request.split ? generate::team_of_all_ranks() : Team();
  const tl::GgufFile file = tl::load_gguf(request.path);
  const Model model(generate::read_checkpoint(file), team);
  const generate::Tokenizer tokenizer(file);
  if (!request.bench.empty()) return bench(team, model, request.bench[0], request.bench[1], request.depth);

  const Tokens prompt = tokenizer.encode(request.prompt);
  if (prompt.empty()) throw tl::Error("the prompt has no tokens");
  if (std::ssize(prompt) > model.config().context) {
    throw tl::Error("the prompt has {} tokens, but the model's context is {}", prompt.size(), model.config().context);
  }
  if (!request.logits) return continue_prompt(request, team, model, tokenizer, prompt);
  Cache cache(model.config(), std::ssize(prompt));
  const tl::Array logits = model.all_logits(prompt, cache);
  if (team.rank == 0) tl::save_npy(*request.logits, logits);
}

int run_command(int argc, char** argv) {
  Request request;
  generate::Sampling& sampling = request.sampling;
  const CLI::Range count(0, INT32_MAX), positive_count(1, INT32_MAX);
  CLI::App app("Continues a prompt with a model of the architecture llama, qwen2 or qwen3.");
  app.add_option("model", request.path, "A GGUF file")->required();
  auto* const prompt =
      app.add_option("--prompt", request.prompt, "The text to continue, in which special tokens are parsed");
  app.add_option("--tokens", request.tokens, "The most tokens to generate")->check(count)->capture_default_str();
  app.add_option("--temperature", sampling.temperature, "0 takes the likeliest token")->capture_default_str();
  app.add_option("--top-k", sampling.top_k, "Draws from so many tokens, or 0 for all")->capture_default_str();
  app.add_option("--top-p", sampling.top_p, "Draws from the fewest tokens with this probability")
      ->capture_default_str();
  app.add_option("--seed", sampling.seed, "The same seed gives the same text")->capture_default_str();
  app.add_option_function<int>(
      "--cores", [](int cores) { tl::set_option("cores", cores); }, "All by default");
  app.add_flag("--split", request.split, "Splits the model over the ranks that mpirun starts");
  app.add_option_function<std::string>(
         "--logits", [&](const std::string& path) { request.logits = path; },
         "Saves the logits at each token of the prompt to this .npy file instead")
      ->needs(prompt);
  auto* const timing =
      app.add_option("--bench", request.bench, "Times a prompt of so many tokens, and so many single ones");
  timing->expected(2)->check(positive_count)->excludes(prompt);
  app.add_option("--depth", request.depth, "The tokens in the cache before the single ones")
      ->check(count)
      ->needs(timing);
  try {
    app.parse(argc, argv);
    if (prompt->empty() && timing->empty()) throw CLI::RequiredError("--prompt or --bench");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  serve(request);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run_command(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "generate: " + std::string(error.what()) + "\n";  // In one piece, as other ranks may write too.
    return 2;
  }
}
