#include <algorithm>
#include <cmath>
#include <tilery/tilery.hpp>

#include "bench/matmul/contenders.hpp"
#include "bench/matmul/groups.hpp"
#include "bench/matmul/shapes.hpp"
#include "bench/support/limits.hpp"

namespace tilery::bench {
namespace {

class Products {
 public:
  Products(Suite& suite, const std::vector<Peer>& peers, int cores) : suite_(suite), peers_(peers), cores_(cores) {}

  void measure_headline() {
    const std::vector<Goal> beat_onednn = {{"oneDNN matmul", 1}, {"oneDNN sgemm", 1}};
    for (const Shape& shape :
         {Shape{1024, 1024, 1024}, {2048, 2048, 2048}, {128, 768, 3072}, {257, 511, 383}, {64, 64, 64}}) {
      std::vector<Goal> goals = beat_onednn;
      if (shape.m >= 1024) goals.push_back({fma_peak_name, 0.9});
      race_peers("f32", shape, goals, fma_peak(cores_));
    }
  }

  void measure_models(bool constant) {
    const std::string group = constant ? "models_constant" : "models_variable";
    std::vector<double> leads;
    for (Shape shape : model_shapes()) {
      shape.constant = constant;
      const std::optional<Race> race = race_peers(group, shape, {}, fma_peak(cores_));
      const std::optional<double> lead = race ? lead_over_best_peer(*race) : std::nullopt;
      if (!lead) continue;
      // So near the peak, no library can lead by much.
      const bool is_at_peak = constant && race->has(fma_peak_name) && race->ratio_to(fma_peak_name).median >= 0.93;
      leads.push_back(is_at_peak ? std::max(*lead, 1.05) : *lead);
    }
    if (leads.size() != model_shapes().size()) return;
    double logarithms = 0;
    for (const double lead : leads) logarithms += std::log(lead);
    const double mean = std::exp(logarithms / static_cast<double>(leads.size()));
    suite_.add_figure({group, "geometric mean", cores_, mean, "x the best peer", constant ? 1.05 : 1.0});
    suite_.add_figure({group, "worst shape", cores_, *std::min_element(leads.begin(), leads.end()), "x the best peer",
                       constant ? std::optional(0.95) : std::nullopt});
  }

  void measure_regimes() {
    for (const Shape& shape : regime_shapes()) race_peers("regimes", shape, {}, fma_peak(cores_));
  }

  // Without VNNI, oneDNN's products of bytes saturate. So it is only a peer where it is exact.
  void measure_narrow_types() {
    for (const Shape& shape :
         {Shape{512, 1024, 1024, "", i8, i8}, {128, 768, 3072, "", u8, i8}, {512, 1024, 1024, "", i8, i8, false}}) {
      race_peers("int8", shape, {{vpmaddwd_peak_name, 0.8}, {"oneDNN matmul", 1}}, vpmaddwd_peak(cores_));
    }
    for (const DType dtype : {f16, bf16}) {
      race_peers("halves", {512, 1024, 1024, "", dtype, dtype}, {{"oneDNN matmul", 1}}, fma_peak(cores_));
    }
  }

  void measure_few_rows() {
    for (const auto& [a, b] : {std::pair{f16, f16}, {bf16, bf16}, {f32, i8}, {i8, i8}}) {
      for (const std::int64_t rows : {1, 2, 4, 8, 16}) {
        const Shape shape{rows, 4096, 11008, "", a, b};
        if (!suite_.wants("few_rows", shape.name())) continue;
        const Problem problem(shape);
        const std::int64_t bytes = shape.k * shape.n * size_of(b);
        std::vector<Contender> contenders = {checked(problem, whole_tensor(problem)), read_bandwidth(bytes, cores_)};
        // The arithmetic bounds it too, so its peak is shown as the rate at which it could consume these weights.
        if (const auto peak = is_float(a) ? fma_peak(cores_) : vpmaddwd_peak(cores_)) contenders.push_back(*peak);
        for (Contender& contender : contenders) {
          if (contender.name != read_bandwidth_name) contender.work *= static_cast<double>(bytes) / shape.operations();
        }
        std::vector<Goal> goals;
        if (rows <= 4) goals.push_back({read_bandwidth_name, 0.9});
        suite_.measure({"few_rows", shape.name(), cores_, "B", goals}, contenders);
      }
    }
  }

  void measure_highway() {
    if (backend_name() == "highway") return;
    for (const Shape& shape : {Shape{1024, 1024, 1024},
                               {128, 768, 3072},
                               {257, 511, 383},
                               {64, 64, 64},
                               {1, 4096, 11008, "", f16, f16},
                               {512, 1024, 1024, "", i8, i8}}) {
      if (!suite_.wants("highway", shape.name())) continue;
      const Problem problem(shape);
      Contender portable = whole_tensor(problem, "highway"), generated = whole_tensor(problem);
      portable.name = "Highway";
      generated.name = "xbyak";
      suite_.measure({"highway", shape.name(), cores_, "OP", {{"xbyak", 0.7}}},
                     {checked(problem, portable), checked(problem, generated)});
    }
  }

 private:
  std::optional<Race> race_peers(const std::string& group, const Shape& shape, const std::vector<Goal>& goals,
                                 const std::optional<Contender>& peak) {
    if (!suite_.wants(group, shape.name())) return std::nullopt;
    const Problem problem(shape);
    Row row{group, shape.name(), cores_, is_float(shape.a) ? "FLOP" : "OP", goals};
    std::vector<Contender> contenders = {checked(problem, whole_tensor(problem))};
    for (const Peer& peer : peers_) {
      for (const Contender& contender : peer.prepare(problem, cores_)) {
        if (problem.is_solved_by(contender.run)) {
          contenders.push_back(contender);
        } else {
          row.note += "(" + contender.name + " is left out, since its result is wrong)";
        }
      }
    }
    if (peak) contenders.push_back(*peak);
    return suite_.measure(row, contenders);
  }

  static std::optional<double> lead_over_best_peer(const Race& race) {
    std::optional<double> lead;
    for (const std::string& name : race.names()) {
      if (name == race.names().front() || name == fma_peak_name) continue;
      lead = std::min(lead.value_or(INFINITY), race.ratio_to(name).median);
    }
    return lead;
  }

  Suite& suite_;
  const std::vector<Peer>& peers_;
  int cores_;
};

}  // namespace

void measure_products(Suite& suite, const std::vector<Peer>& peers, int cores) {
  const ScopedOption option("cores", cores);
  Products products(suite, peers, cores);
  products.measure_headline();
  products.measure_models(/*constant=*/true);
  products.measure_models(/*constant=*/false);
  products.measure_regimes();
  products.measure_narrow_types();
  products.measure_few_rows();
  products.measure_highway();
}

}  // namespace tilery::bench
