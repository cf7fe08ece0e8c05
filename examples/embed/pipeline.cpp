#include "pipeline.hpp"

#include <algorithm>
#include <tilery/tilery.hpp>

#include "settings.hpp"

namespace embed {
namespace {

using Json = nlohmann::json;

/// Files list the modes by name, or in older ones have a flag for each. Flagged modes are joined in this order.
struct ModeSpelling {
  PoolingMode mode;
  const char* name;
  const char* flag;
};

constexpr ModeSpelling mode_spellings[] = {
    {PoolingMode::first, "cls", "pooling_mode_cls_token"},
    {PoolingMode::max, "max", "pooling_mode_max_tokens"},
    {PoolingMode::mean, "mean", "pooling_mode_mean_tokens"},
    {PoolingMode::sum_over_root, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {PoolingMode::weighted_mean, "weightedmean", "pooling_mode_weightedmean_tokens"},
    {PoolingMode::last, "lasttoken", "pooling_mode_lasttoken"}};

std::vector<PoolingMode> read_modes(const Settings& settings) {
  std::vector<std::string> known = {"pooling_mode", "include_prompt", "embedding_dimension",
                                    "word_embedding_dimension"};
  Json flagged = Json::array();
  for (const ModeSpelling& spelling : mode_spellings) {
    known.emplace_back(spelling.flag);
    if (settings.flag(spelling.flag).value_or(false)) flagged.push_back(spelling.name);
  }
  settings.expect_only(known);

  std::vector<PoolingMode> modes;
  // A loop over one JSON string visits that string.
  for (const Json& name : settings.has("pooling_mode") ? settings["pooling_mode"] : flagged) {
    const auto* found = std::ranges::find_if(mode_spellings, [&](const ModeSpelling& one) { return name == one.name; });
    if (found == std::end(mode_spellings)) settings.refuse("pooling_mode", "embed does not have " + name.dump());
    modes.push_back(found->mode);
  }
  return modes.empty() ? Pooling().modes : modes;
}

/// The first releases of sentence-transformers named this file after the model's family.
Settings read_transformer_settings(const std::string& folder) {
  const auto path = [&](const char* family) { return folder + "/sentence_" + family + "_config.json"; };
  for (const char* family : {"bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"}) {
    if (is_present(path(family))) return Settings::read(path(family));
  }
  return Settings::read_if_present(path("bert"));
}

void read_transformer(Pipeline& pipeline) {
  const Settings settings = read_transformer_settings(pipeline.folder);
  settings.expect_only(
      {"max_seq_length", "do_lower_case", "transformer_task", "modality_config", "module_output_name", "unpad_inputs"});
  settings.expect("transformer_task", "feature-extraction");
  settings.expect("modality_config", {{"text", {{"method", "forward"}, {"method_output_name", "last_hidden_state"}}}});
  settings.expect("module_output_name", "token_embeddings");
  if (settings.has("max_seq_length")) pipeline.max_tokens = settings.integer("max_seq_length", 2);
  pipeline.lower_case = settings.flag("do_lower_case").value_or(false);
}

/// The folder of each module: a Transformer, a Pooling, and perhaps a Normalize.
std::vector<std::string> module_folders(const std::string& folder) {
  const std::vector<std::string> classes = {".Transformer", ".Pooling", ".Normalize"};
  std::vector<std::string> folders;
  for (const Settings& module : Settings::read_list(folder + "/modules.json")) {
    // The classes have moved within their package from release to release.
    const std::string type = module.text("type"), path = module.text("path");
    if (folders.size() == classes.size() || !type.starts_with("sentence_transformers.") ||
        !type.ends_with(classes[folders.size()])) {
      module.refuse("type", "embed has only a Transformer, then a Pooling, then perhaps a Normalize");
    }
    folders.push_back(path.empty() ? folder : folder + "/" + path);
  }
  if (folders.size() < 2) throw tilery::Error("{}/modules.json: it has no Pooling module", folder);
  return folders;
}

}  // namespace

Pipeline read_pipeline(const std::string& folder) {
  if (!is_present(folder + "/modules.json")) return {folder};
  const std::vector<std::string> folders = module_folders(folder);
  Pipeline pipeline{folders[0]};
  read_transformer(pipeline);

  const Settings model = Settings::read_if_present(folder + "/config_sentence_transformers.json");
  model.expect("model_type", "SentenceTransformer");
  if (model.has("default_prompt_name")) pipeline.prompt = model.part("prompts").text(model.text("default_prompt_name"));
  if (model.has("truncate_dim")) pipeline.pooling.kept_width = model.integer("truncate_dim", 1);

  const Settings pooling = Settings::read(folders[1] + "/config.json");
  pipeline.pooling.modes = read_modes(pooling);
  if (!pipeline.prompt.empty()) pooling.expect("include_prompt", true);

  pipeline.pooling.normalises = folders.size() > 2;
  if (pipeline.pooling.normalises) {
    const Settings normalize = Settings::read_if_present(folders[2] + "/config.json");
    for (const char* name : {"module_input_name", "module_output_name"}) normalize.expect(name, "sentence_embedding");
  }
  return pipeline;
}

}  // namespace embed
