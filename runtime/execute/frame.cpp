#include "runtime/execute/frame.hpp"

#include <algorithm>
#include <cstring>

#include "jit/plan/cost.hpp"
#include "runtime/execute/observer.hpp"
#include "runtime/execute/profiling.hpp"

namespace tilery::detail {
namespace {

static_assert(local_memory_budget <= DeviceCore::local_memory_bytes);

std::int64_t value_of(const RegisterInput& input, const BoundArgument& argument) {
  switch (input.kind) {
    case RegisterInput::Kind::address: return reinterpret_cast<std::int64_t>(argument.array->data);
    case RegisterInput::Kind::extent: return argument.array->shape[input.dim];
    case RegisterInput::Kind::stride: return argument.array->strides[input.dim];
    case RegisterInput::Kind::integer: break;
  }
  return argument.integer;
}

template <class Element>
std::int64_t element_at(const std::byte* address) {
  Element element;
  std::memcpy(&element, address, sizeof element);
  return element;
}

}  // namespace

Frame::Frame(const Code& code, std::span<const BoundArgument> arguments, std::byte* local_memory, RunObserver* observer)
    : code_(code),
      arguments_(arguments),
      local_memory_(local_memory),
      observer_(observer),
      workspaces_(code.plan->workspace_count),
      registers_(code.initial_registers.size()) {
  std::copy(code.initial_registers.begin(), code.initial_registers.end(), registers_.data());
  for (const RegisterInput& input : code.inputs) {
    if (static_cast<std::size_t>(input.argument) < arguments.size())
      set(input.target, value_of(input, arguments[input.argument]));
  }
}

Frame::Frame(const Frame& outer, const LoopCode& loop, DeviceCore& core)
    : code_(outer.code_),
      arguments_(outer.arguments_),
      local_memory_(core.local_memory()),
      observer_(outer.observer_),
      workspaces_(code_.plan->workspace_count),
      registers_(code_.initial_registers.size()) {
  for (const Register captured : loop.captures) set(captured, outer[captured]);
  for (const LoopCode::Level& level : loop.levels) set(level.trips, outer[level.trips]);
}

void Frame::run(std::span<const Instruction> instructions, DeviceCore* core) {
  __extension__ __int128 excess = 0;
  const Frame& frame = *this;
  for (const Instruction& next : instructions) {
    switch (next.opcode) {
      case Opcode::copy: set(next.result, frame[next.a]); break;
      case Opcode::add_scaled:
      case Opcode::evaluate: set(next.result, compute(next, excess)); break;
      case Opcode::check:
        if (frame[next.a] == 0) fail(code_.checks[next.entry]);
        break;
      case Opcode::item: set(next.result, read(code_.items[next.entry])); break;
      case Opcode::place:
      case Opcode::reserve: set(next.result, reinterpret_cast<std::int64_t>(allocate(next))); break;
      case Opcode::step: run_step(code_.steps[next.entry], *core); break;
      case Opcode::loop: run_loop(code_.loops[next.entry], *core); break;
      case Opcode::choice:
        run(frame[next.a] != 0 ? code_.choices[next.entry].when_true : code_.choices[next.entry].when_false, core);
        break;
      case Opcode::overlap: run_overlap(code_.overlaps[next.entry], *core); break;
    }
  }
}

__extension__ inline std::int64_t Frame::compute(const Instruction& instruction, __int128& excess) const {
  const std::int64_t a = (*this)[instruction.a], b = (*this)[instruction.b];
  if (instruction.opcode == Opcode::add_scaled) {
    __int128 exact = static_cast<__int128>(b) * (*this)[instruction.c] + a;
    const bool is_known = !__builtin_add_overflow(exact, excess, &exact);
    const auto low_half = static_cast<std::int64_t>(exact);
    excess = exact - low_half;
    if (is_known && (excess == 0 || instruction.kind != ExprKind::sum)) return low_half;
    throw Error(Error::Kind::overflow, code_.locations[instruction.entry], "Int overflow in {} + {} * {}", a,
                (*this)[instruction.c], b);
  }
  if (const std::optional<std::int64_t> result = evaluate(instruction.kind, a, b)) return *result;
  throw Error(Error::Kind::overflow, code_.locations[instruction.entry], "Int overflow in {} {} {}", a,
              instruction.kind == ExprKind::product ? "*" : "/", b);
}

void Frame::fail(const CheckCode& check) {
  run(check.explanation, nullptr);
  std::vector<std::string> values;
  for (const Register value : check.values) values.push_back(to_text((*this)[value]));
  throw Error(check.node->where, "{}", fill_in(check.node->get<std::string>("message"), values));
}

inline void Frame::fill(TensorRef& ref, const ViewCode& view) const {
  const Frame& frame = *this;
  // An empty view may point anywhere, so this arithmetic wraps.
  const std::uint64_t bytes =
      static_cast<std::uint64_t>(frame[view.offset]) * static_cast<std::uint64_t>(view.element_bytes);
  ref.data = reinterpret_cast<std::byte*>(static_cast<std::uint64_t>(frame[view.base]) + bytes);
  ref.dtype = view.dtype;
  ref.rank = view.rank;
  for (int dim = 0; dim < view.rank; ++dim) {
    ref.extents[dim] = frame[view.extents[dim]];
    ref.strides[dim] = frame[view.strides[dim]];
  }
}

std::int64_t Frame::read(const ItemCode& item) const {
  TensorRef element;
  fill(element, item.view);
  if (observer_ != nullptr) observer_->item(*item.item, element);
  return integer_at(element);
}

std::int64_t integer_at(const TensorRef& element) {
  switch (element.dtype) {
    case i64: return element_at<std::int64_t>(element.data);
    case i32: return element_at<std::int32_t>(element.data);
    case i8: return element_at<std::int8_t>(element.data);
    case u8: return element_at<std::uint8_t>(element.data);
    default: return element_at<std::uint8_t>(element.data) != 0 ? 1 : 0;
  }
}

std::byte* Frame::allocate(const Instruction& instruction) {
  const auto id = static_cast<BufferId>(instruction.entry);
  const std::int64_t place = (*code_.plan)[id].place;
  const auto bytes = static_cast<std::size_t>((*this)[instruction.a]);
  std::byte* memory = nullptr;
  if (instruction.opcode == Opcode::place) {
    memory = local_memory_ + place;
  } else {
    PooledBlock& block = workspaces_[place];
    if (block.data() == nullptr || block.size() < bytes) {
      // Sizes that creep up from one iteration to the next must not allocate each time.
      const std::size_t next_step = block.size() + block.size() / 2;
      block = PooledBlock();
      block = PooledBlock(std::max({bytes, next_step, std::size_t{1}}));
    }
    memory = block.data();
  }
  if (observer_ != nullptr) observer_->allocated(id, {memory, bytes});
  return memory;
}

void Frame::run_step(const StepCode& step, DeviceCore& core) {
  const SmallBuffer<TensorRef, 12> refs(step.operands.size());
  for (std::size_t i = 0; i < step.operands.size(); ++i) fill(refs[i], step.operands[i]);
  const std::span<const TensorRef> operands(refs.data(), step.operands.size());
  const auto run_body = [&] {
    const auto number = static_cast<int>(&step - code_.steps.data());
    const Activity activity(core.log(), SpanKind::step, number);
    if (CoreLog* log = core.log()) count_call(*log, *step.step, operands);
    try {
      step.step->body->run(operands, step.constant < 0 ? nullptr : arguments_[step.constant].constant, core);
    } catch (const Error& error) {
      throw Error(step.step->where, "{}", error.what());
    }
  };
  observer_ != nullptr ? observer_->step(*step.step, operands, core, run_body) : run_body();
}

bool Frame::needs_order() const { return observer_ != nullptr && observer_->needs_order(); }

void Frame::run_loop(const LoopCode& loop, DeviceCore& core) {
  for (const LoopCode::Level& level : loop.levels) {
    if ((*this)[level.trips] <= 0) return;
  }
  std::int64_t count = 1;
  for (const LoopCode::Level& level : loop.levels) {
    if (__builtin_mul_overflow(count, (*this)[level.trips], &count)) {
      throw Error(Error::Kind::overflow, loop.nest->loops[0]->where,
                  "Int overflow in the number of iterations of these loops");
    }
  }
  const std::int64_t size = loop.batch ? batch_size(loop, count) : 1;
  const std::int64_t task_count = (count - 1) / size + 1;
  const auto run_task = [&](Frame& frame, std::int64_t number, DeviceCore& worker) {
    if (!loop.batch) return frame.run_iteration(loop, number, worker);
    frame.run_batch(loop, number * size, std::min(size, count - number * size), worker);
  };
  const bool is_shared = loop.nest->is_parallel && task_count > 1 && !needs_order() &&
                         static_cast<double>(task_count) * loop.iteration_ns >= worth_sharing_ns &&
                         core.available() > 1;
  const auto run_all = [&] {
    if (!is_shared) {
      for (std::int64_t number = 0; number < task_count; ++number) run_task(*this, number, core);
      return;
    }
    core.share(task_count, [&](DeviceCore& worker, Tasks& tasks) {
      Frame own(*this, loop, worker);
      while (const std::optional<std::int64_t> number = tasks.next()) run_task(own, *number, worker);
    });
  };
  observer_ != nullptr ? observer_->loop(*loop.nest, core, run_all) : run_all();
}

void Frame::run_iteration(const LoopCode& loop, std::int64_t number, DeviceCore& core) {
  for (std::size_t i = loop.levels.size() - 1; i > 0; --i) {
    const std::int64_t trips = (*this)[loop.levels[i].trips];
    set(loop.levels[i].counter, number % trips);
    number /= trips;
  }
  set(loop.levels[0].counter, number);
  if (observer_ == nullptr) return run(loop.body, &core);

  run(loop.indices, nullptr);
  const SmallBuffer<std::int64_t, 8> indices(loop.levels.size());
  for (std::size_t i = 0; i < loop.levels.size(); ++i) indices[i] = (*this)[loop.levels[i].index];
  observer_->iteration(*loop.nest, {indices.data(), loop.levels.size()}, core, [&] { run(loop.body, &core); });
}

void Frame::run_overlap(const OverlapCode& overlap, DeviceCore& core) {
  const auto run_all = [&] {
    if (overlap.overlap->is_concurrent && !needs_order() && core.available() > 1) {
      core.run_graph(overlap.overlap->successors, overlap.overlap->predecessor_counts,
                     [&](DeviceCore& worker, int part) { run(overlap.parts[part], &worker); });
      return;
    }
    for (const Instructions& part : overlap.parts) run(part, &core);
  };
  observer_ != nullptr ? observer_->super_kernel(*overlap.overlap, core, run_all) : run_all();
}

}  // namespace tilery::detail
