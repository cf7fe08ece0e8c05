#include "bench/matmul/peers.hpp"

#ifdef TILERY_HAS_ONEDNN
#include <omp.h>

#include <oneapi/dnnl/dnnl.hpp>

#include "dsl/error.hpp"

namespace tilery::bench {
namespace {

using dnnl::memory;

memory::data_type onednn_type(DType dtype) {
  switch (dtype) {
    case f32: return memory::data_type::f32;
    case f16: return memory::data_type::f16;
    case bf16: return memory::data_type::bf16;
    case i32: return memory::data_type::s32;
    case i8: return memory::data_type::s8;
    default: return memory::data_type::u8;
  }
}

memory onednn_view(const Array& array, bool transposed, const dnnl::engine& engine) {
  memory::dims shape(array.shape().begin(), array.shape().end());
  memory::dims strides(array.strides().begin(), array.strides().end());
  if (transposed) {
    std::swap(shape.back(), shape.end()[-2]);
    std::swap(strides.back(), strides.end()[-2]);
  }
  return {{shape, onednn_type(array.dtype()), strides}, engine, array.raw_data()};
}

/// Empty if oneDNN has nothing for these types on this CPU. It picks the layout of constant weights.
dnnl::matmul::primitive_desc find_matmul(const Problem& problem, const memory& a, const memory& b, const memory& out) {
#if DNNL_VERSION_MAJOR >= 3
  const memory::desc any(b.get_desc().get_dims(), onednn_type(problem.b), memory::format_tag::any);
  return {a.get_engine(), a.get_desc(), problem.constant ? any : b.get_desc(), out.get_desc(), {}, true};
#else
  const memory::desc any(b.get_desc().dims(), onednn_type(problem.b), memory::format_tag::any);
  return {{a.get_desc(), problem.constant ? any : b.get_desc(), out.get_desc()}, a.get_engine(), true};
#endif
}

void add_matmul_primitive(const Problem& problem, std::vector<Contender>& contenders) {
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const memory a = onednn_view(problem.left, problem.transpose_a, engine);
  memory b = onednn_view(problem.right, problem.transpose_b, engine);
  const memory out = onednn_view(problem.result, false, engine);
  const dnnl::matmul::primitive_desc found = find_matmul(problem, a, b, out);
  // Its reference loops are no peer, and would take minutes.
  if (!found || std::string_view(found.impl_info_str()).starts_with("ref")) return;

  memory weights = b;
  if (found.weights_desc() != b.get_desc()) {
    weights = memory(found.weights_desc(), engine);
    dnnl::reorder(b, weights).execute(stream, b, weights);
    stream.wait();
  }
  const std::unordered_map<int, memory> arguments = {
      {DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_DST, out}};
  const auto run = [engine, stream, arguments, matmul = dnnl::matmul(found)]() mutable {
    matmul.execute(stream, arguments);
    stream.wait();
  };
  contenders.push_back({"oneDNN matmul", run, problem.operations()});
}

std::vector<Contender> prepare_onednn(const Problem& p, int cores) {
  omp_set_num_threads(cores);
  std::vector<Contender> contenders;
  add_matmul_primitive(p, contenders);
  if (!p.is_f32() || p.batch > 1) return contenders;
  const auto sgemm = [&p, a = p.left.data<float>(), b = p.right.data<float>(), out = p.result.data<float>()] {
    dnnl_sgemm(p.transpose_a ? 'T' : 'N', p.transpose_b ? 'T' : 'N', p.m, p.n, p.k, 1, a, p.left.shape().back(), b,
               p.right.shape().back(), 0, out, p.n);
  };
  contenders.push_back({"oneDNN sgemm", sgemm, p.operations()});
  return contenders;
}

}  // namespace

Peer onednn() {
  const dnnl::version_t& version = *dnnl::version();
  return {"oneDNN", detail::message("{}.{}.{}", version.major, version.minor, version.patch), prepare_onednn};
}

Sgemm onednn_sgemm(int cores) {
  omp_set_num_threads(cores);
  return [](std::int64_t m, std::int64_t k, std::int64_t n, const float* a, const float* b, float* out) {
    dnnl_sgemm('N', 'N', m, n, k, 1, a, k, b, n, 0, out, n);
  };
}

}  // namespace tilery::bench
#else
namespace tilery::bench {

Peer onednn() { return {"oneDNN"}; }
Sgemm onednn_sgemm(int /*cores*/) { return nullptr; }

}  // namespace tilery::bench
#endif
