#pragma once

#include <type_traits>
#include <utility>

namespace tilery::detail {

template <class Signature>
class FunctionRef;

/// A callable that is borrowed, so that passing one allocates nothing. It must not outlive what it was made from.
template <class Result, class... Parameters>
class FunctionRef<Result(Parameters...)> {
 public:
  template <class Callable>
  requires(!std::is_same_v<Callable, FunctionRef>) FunctionRef(const Callable& callable)
      : callable_(&callable), call_([](const void* target, Parameters... arguments) -> Result {
          return (*static_cast<const Callable*>(target))(std::forward<Parameters>(arguments)...);
        }) {}

  Result operator()(Parameters... arguments) const { return call_(callable_, std::forward<Parameters>(arguments)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Parameters...);
};

}  // namespace tilery::detail
