#include "dsl/control.hpp"
#include "dsl/primitives.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/plans.hpp"

using namespace tilery;

namespace {

using Loops = void (*)(Tensor x, Tensor y, Int n);

bool runs_in_parallel(Loops body) {
  const Kernel kernel = jit(
      "k", body, {{"x", detail::Role::undeclared, {{Dynamic, Dynamic}}}, input("y", {Dynamic, Dynamic}), scalar("n")});
  const Everywhere::Arguments args = {counting({24, 24}), counting({24, 24}, i32), 4};
  CHECK(kernel.verify(args).passed);
  const auto is_loop = [](const detail::Statement& statement) { return statement.as<detail::LoopNest>() != nullptr; };
  const detail::Statements& statements = plan_of(kernel, args).body;
  const auto first = std::ranges::find_if(statements, is_loop);
  REQUIRE((first != statements.end()));
  return first->as<detail::LoopNest>()->is_parallel;
}

}  // namespace

TEST_CASE("a loop is parallel if its index keeps the stores apart", "[compile][loops]") {
  const Loops independent[] = {
      [](Tensor x, Tensor y, Int n) {
        for (Int i : loop(n)) x(i) = y(i + 1) + y(0);
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n)) x(all, i + 2) += 1;
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n)) x(n - 1 - i) *= 2;
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n)) x(2 * i) = x(2 * i + 1);
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(1, 20, n)) x(Slice{i, i + n}) += 1;
      },
      [](Tensor x, Tensor, Int) {
        for (Slice rows : tiles(x.shape(0), 5)) x(rows) += 1;
      },
      [](Tensor x, Tensor, Int n) {
        for (Slice rows : tiles(x.shape(0), n)) x(rows) += 1;
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n * 3)) x(i / n, i % n) += 1;
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n)) {
          for (Int j : loop(3)) x(3 * i + j) += 1;
        }
      },
      [](Tensor x, Tensor y, Int n) {
        for (Int i : loop(n)) {
          const Tensor scratch = empty({x.shape(1)}, f32);
          scratch(all) = y(y(0, i).item());
          for (Int j : loop(i)) scratch(all) += y(j);
          cond(i % 2 == 0, [&] { x(i) = scratch; });
        }
      },
  };
  for (std::size_t i = 0; i < std::size(independent); ++i) {
    CAPTURE(i);
    CHECK(runs_in_parallel(independent[i]));
  }
}

TEST_CASE("a loop is serial if two iterations could meet, for any arguments", "[compile][loops]") {
  const Loops dependent[] = {
      [](Tensor x, Tensor y, Int n) {
        for (Int i : loop(n)) x(0) = y(i);
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n)) x(i + 1) = x(i);
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n)) x(i) = x(i + 1);
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n)) x(i) = x(i + n - 1);
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n)) x(i) = x(2 * i);
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n)) x(i) = x(n - 1 - i);
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n)) x(i) = x(all, i);
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n)) x(i) = sum(x, {.dim = 0});
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n)) x(Slice{2 * i, 2 * i + 3}) += 1;
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(3)) x(Slice{4 * i, 4 * i + n}) += 1;
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(3)) x(i * n) += 1;
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n)) x(i / 2) += 1;
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n * 3)) x(i % n) += 1;
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n * 3)) x(i / (n + 1), i % n) += 1;
      },
      [](Tensor x, Tensor y, Int n) {
        for (Int i : loop(n)) x(i + y(0, i).item()) += 1;
      },
      [](Tensor x, Tensor, Int n) {
        for (Int i : loop(n)) {
          for (Int j : loop(4)) x(3 * i + j) += 1;
        }
      },
      [](Tensor x, Tensor, Int n) {
        const Tensor shared = empty({x.shape(1)}, f32);
        for (Int i : loop(n)) {
          shared(all) = x(i);
          x(i) = shared * 2;
        }
      },
      [](Tensor x, Tensor, Int n) {
        Int total = 0;
        for (Int i : loop(n)) x(i) = (total += i);
      },
  };
  for (std::size_t i = 0; i < std::size(dependent); ++i) {
    CAPTURE(i);
    CHECK_FALSE(runs_in_parallel(dependent[i]));
  }
}

TEST_CASE("programs of 10,000 ops compile and run, in little memory", "[compile]") {
#ifdef TILERY_SANITIZED
  constexpr int ops = 1'000;
#else
  constexpr int ops = 10'000;
#endif
  using Program = Tensor (*)(Tensor x);
  const std::pair<const char*, Program> programs[] = {
      {"a chain",
       [](Tensor x) {
         Tensor y = clone(x);
         for (int i = 0; i < ops / 2; ++i) y = (y + i) * 3;
         return y;
       }},
      {"a step for every few ops",
       [](Tensor x) {
         Tensor y = clone(x);
         for (int i = 0; i < ops / 4; ++i) y = transpose(y, 0, 1) ^ (amax(y) + i);
         return y;
       }},
      {"values that all wait for their use",
       [](Tensor x) {
         std::vector<Tensor> terms;
         for (int i = 0; i < ops / 2; ++i) terms.push_back(x + i);
         Tensor y = clone(x);
         for (const Tensor& term : terms) y = term - y;
         return y;
       }},
      {"stores",
       [](Tensor x) {
         for (int i = 0; i < ops / 3; ++i) x(i % 8) += x((i + 3) % 8);
         return x;
       }},
  };
  for (const auto& [name, program] : programs) {
    CAPTURE(name);
    const Kernel kernel = jit("long", program);
    const Everywhere::Arguments args = {counting({8, 8}, i32)};
    const Floats got = values(kernel(counting({8, 8}, i32))[0]);
    CHECK(plan_of(kernel, args).local_bytes <= 256 * ops);
    const ScopedOption reference("backend", "interpreter");
    CHECK(got == values(kernel(args)[0]));
  }
}
