#include <algorithm>
#include <cmath>
#include <tilery/tilery.hpp>

#include "bench/matmul/contenders.hpp"
#include "bench/matmul/groups.hpp"
#include "bench/matmul/shapes.hpp"
#include "bench/support/limits.hpp"

namespace tilery::bench {
namespace {

/// Tilery's speed over that of the fastest peer in a race.
struct Lead {
  std::string peer;
  double ratio;
};

class Products {
 public:
  Products(Suite& suite, const std::vector<Peer>& peers, int cores) : suite_(suite), peers_(peers), cores_(cores) {}

  void measure_headline() {
    for (const Shape& shape :
         {Shape{1024, 1024, 1024}, {2048, 2048, 2048}, {128, 768, 3072}, {257, 511, 383}, {64, 64, 64}}) {
      std::vector<Goal> goals;
      if (shape.m >= 1024) goals.push_back({fma_peak_name, 0.9});
      if (const std::optional<Lead> lead = race_peers("f32", shape, goals, fma_peak(cores_))) {
        suite_.add_figure({"f32", shape.name(), cores_, lead->ratio, "x the fastest peer, " + lead->peer, 1});
      }
    }
  }

  void measure_models(bool constant) {
    const std::string group = constant ? "models_constant" : "models_variable";
    std::vector<double> leads;
    for (Shape shape : model_shapes()) {
      shape.constant = constant;
      if (const std::optional<Lead> lead = race_peers(group, shape, {}, fma_peak(cores_))) leads.push_back(lead->ratio);
    }
    if (leads.size() != model_shapes().size()) return;
    double logarithms = 0;
    for (const double lead : leads) logarithms += std::log(lead);
    const double mean = std::exp(logarithms / static_cast<double>(leads.size()));
    suite_.add_figure({group, "geometric mean", cores_, mean, "x the fastest peer", constant ? 1.05 : 1.0});
    suite_.add_figure({group, "worst shape", cores_, std::ranges::min(leads), "x the fastest peer",
                       constant ? std::optional(0.95) : std::nullopt});
  }

  void measure_regimes() {
    for (const Shape& shape : regime_shapes()) race_peers("regimes", shape, {}, fma_peak(cores_));
    race_peers("regimes", {900, 1100, 12}, {{"oneDNN matmul", 0.95}}, fma_peak(cores_));
  }

  // Without VNNI, oneDNN's products of bytes saturate. So it is only a peer where it is exact.
  void measure_narrow_types() {
    for (const Shape& shape : {Shape{512, 1024, 1024, "", i8, i8},
                               {384, 1536, 1280, "", i8, i8},
                               {128, 768, 3072, "", u8, i8},
                               {512, 1024, 1024, "", i8, i8, false}}) {
      race_peers("int8", shape, {{vpmaddwd_peak_name, 0.8}, {"oneDNN matmul", 1}}, vpmaddwd_peak(cores_));
    }
    for (const Shape& shape :
         {Shape{512, 1024, 1024, "", f16, f16}, {512, 1024, 1024, "", bf16, bf16}, {384, 1536, 1280, "", bf16, bf16}}) {
      race_peers("halves", shape, {{"oneDNN matmul", 1}}, fma_peak(cores_));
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
  /// Nothing, if the row is not wanted or no peer solves it.
  std::optional<Lead> race_peers(const std::string& group, const Shape& shape, const std::vector<Goal>& goals,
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
    const std::size_t end_of_peers = contenders.size();
    if (peak) contenders.push_back(*peak);
    const Race race = suite_.measure(row, contenders);

    std::optional<Lead> least;
    for (std::size_t peer = 1; peer < end_of_peers; ++peer) {
      const Lead lead{contenders[peer].name, race.ratio_to(contenders[peer].name).median};
      if (!least || lead.ratio < least->ratio) least = lead;
    }
    return least;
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
