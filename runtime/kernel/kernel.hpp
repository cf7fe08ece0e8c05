#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "../array/tolerance.hpp"
#include "../device/stream.hpp"
#include "../options/options.hpp"
#include "../source/kernel_source.hpp"
#include "../verify/report.hpp"

namespace tilery {

namespace detail {

class KernelState;

inline void append_to(std::vector<KernelArgument>& all, const KernelArgument& arg) { all.push_back(arg); }
template <class Element>
void append_to(std::vector<KernelArgument>& all, const std::vector<Element>& args) {
  all.insert(all.end(), args.begin(), args.end());
}

/// The arguments of a call, among which a `std::vector` stands for its elements.
template <class... Args>
auto collect(const Args&... args) {
  if constexpr ((std::is_constructible_v<KernelArgument, const Args&> && ...)) {
    return std::array<KernelArgument, sizeof...(Args)>{KernelArgument(args)...};
  } else {
    std::vector<KernelArgument> all;
    (append_to(all, args), ...);
    return all;
  }
}
inline ArgumentSpan collect(const std::vector<KernelArgument>& args) { return args; }

}  // namespace detail

/// A function that is traced and compiled when it is first called with new dtypes, static extents or options.
/// Copies share their state. Safe to use from many threads at once.
class Kernel {
 public:
  explicit Kernel(detail::KernelSource source);

  /// Runs and waits. Gives the tensors that the function returns.
  template <class... Args>
  std::vector<Array> operator()(const Args&... args) const {
    return run(fit(detail::collect(args...)));
  }

  /// Compiles now, and queues the run. The arrays that it gives hold their values once the stream has got that far.
  template <class... Args>
  std::vector<Array> launch(Stream& stream, const Args&... args) const {
    return enqueue(stream, fit(detail::collect(args...)));
  }

  /// Compiles and packs the constants, without running.
  template <class... Args>
  void compile(const Args&... args) const {
    prepare(fit(detail::collect(args...)));
  }

  /// The plan for these arguments as text: its regions and steps, tile shapes and memory.
  template <class... Args>
  [[nodiscard]] std::string explain(const Args&... args) const {
    return describe(fit(detail::collect(args...)));
  }

  /// Writes a case for the `tilery` command: the program, these arguments, and the results as its goldens.
  template <class... Args>
  void save(const std::string& folder, const Args&... args) const {
    write_case(folder, fit(detail::collect(args...)));
  }

  /// An option for this kernel alone.
  void set_option(std::string_view name, const OptionValue& value);

  /// Later calls compare each argument that has a golden, and throw with a report if it differs. Entries after the
  /// last argument are for the returned tensors. An empty list ends the checks.
  void set_verify_golden_data(std::vector<std::optional<Array>> goldens, Tolerance tolerance = {});

  /// The same for the intermediate that `probe` gave this name. The report starts with the first that departs.
  /// `std::nullopt` ends the check.
  void set_probe_golden(const std::string& probe, const std::optional<Array>& golden, Tolerance tolerance = {});

  /// Runs and waits, and compares the results with the interpreter and with any goldens. A mismatch does not throw.
  template <class... Args>
  [[nodiscard]] Report verify(const Args&... args) const {
    return audit(fit(detail::collect(args...)));
  }

  /// The intermediates that `probe` has named, from a run that leaves the arguments as they are.
  template <class... Args>
  [[nodiscard]] std::map<std::string, Array> probes(const Args&... args) const {
    return record_probes(fit(detail::collect(args...)));
  }

  /// How many variants have been compiled.
  [[nodiscard]] int compile_count() const;
  [[nodiscard]] const std::string& name() const;

 private:
  friend class detail::KernelState;

  [[nodiscard]] detail::FittedArguments fit(detail::ArgumentSpan args) const;
  std::vector<Array> run(detail::ArgumentSpan args) const;
  std::vector<Array> enqueue(Stream& stream, detail::ArgumentSpan args) const;
  void prepare(detail::ArgumentSpan args) const;
  [[nodiscard]] std::string describe(detail::ArgumentSpan args) const;
  void write_case(const std::string& folder, detail::ArgumentSpan args) const;
  [[nodiscard]] Report audit(detail::ArgumentSpan args) const;
  [[nodiscard]] std::map<std::string, Array> record_probes(detail::ArgumentSpan args) const;

  std::shared_ptr<detail::KernelState> state_;
};

/// The back end that the option `backend` stands for on this thread and CPU, such as "avx2".
[[nodiscard]] std::string backend_name();

namespace detail {

template <class T>
constexpr ParameterType parameter_type() {
  static_assert(std::is_same_v<T, Tensor> || std::is_same_v<T, Int> || std::is_same_v<T, std::vector<Tensor>>,
                "a kernel's parameters are Tensor and Int, and the last may be a std::vector<Tensor>");
  if constexpr (std::is_same_v<T, Tensor>) return ParameterType::tensor;
  return std::is_same_v<T, Int> ? ParameterType::integer : ParameterType::tensors;
}

template <class T>
T parameter_at(std::span<const Binding> bindings, std::size_t position) {
  if constexpr (parameter_type<T>() == ParameterType::tensors) {
    return T(bindings.begin() + position, bindings.end());
  } else {
    return T(bindings[position]);
  }
}

template <class Function>
struct KernelFunction;

template <class Result, class... Parameters>
struct KernelFunction<std::function<Result(Parameters...)>> {
  template <class Function, std::size_t... positions>
  static std::vector<Tensor> call(Function& function, [[maybe_unused]] std::span<const Binding> bindings,
                                  std::index_sequence<positions...> /*positions*/) {
    static_assert(((positions + 1 == sizeof...(positions) ||
                    parameter_type<std::decay_t<Parameters>>() != ParameterType::tensors) &&
                   ...),
                  "only a kernel's last parameter may be a std::vector<Tensor>");
    if constexpr (std::is_void_v<Result>) {
      function(parameter_at<std::decay_t<Parameters>>(bindings, positions)...);
      return {};
    } else {
      return {function(parameter_at<std::decay_t<Parameters>>(bindings, positions)...)};
    }
  }

  template <class Function>
  static Kernel make(const std::string& name, Function function, std::optional<Signature> signature, Location where) {
    KernelBody body = [function](std::span<const Binding> bindings) mutable {
      return call(function, bindings, std::index_sequence_for<Parameters...>());
    };
    return Kernel(make_source(name, {parameter_type<std::decay_t<Parameters>>()...}, std::move(signature),
                              std::move(body), where));
  }
};

}  // namespace detail

/// Makes a kernel of a function or lambda whose parameters are `Tensor` and `Int`. A last `std::vector<Tensor>` takes
/// the remaining arguments. It may store into some, and may return a `Tensor` or a `std::vector<Tensor>`. Without a
/// signature every extent is static.
template <class Function>
Kernel jit(const std::string& name, Function function, Location where = Location::current()) {
  return detail::KernelFunction<decltype(std::function(function))>::make(name, function, std::nullopt, where);
}

template <class Function>
Kernel jit(const std::string& name, Function function, Signature signature, Location where = Location::current()) {
  return detail::KernelFunction<decltype(std::function(function))>::make(name, function, std::move(signature), where);
}

}  // namespace tilery
