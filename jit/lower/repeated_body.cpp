#include "jit/lower/repeated_body.hpp"

#include <vector>

#include "jit/step/first_slice.hpp"
#include "jit/support/small_buffer.hpp"

namespace tilery::detail {
namespace {

class RepeatedBody final : public StepBody {
 public:
  explicit RepeatedBody(const Step& step) : once_(step.body) {
    for (const Access& operand : step.operands) element_bytes_.push_back(operand.view.element_bytes());
  }

  void run(std::span<const TensorRef> operands, ConstantMemory* constant, Core& core) const override {
    const SmallBuffer<TensorRef, 12> current(operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) set_to_first_slice(current[i], operands[i]);
    for (std::int64_t left = operands[0].extents[0]; left > 0; --left) {
      once_->run({current.data(), operands.size()}, constant, core);
      for (std::size_t i = 0; i < operands.size(); ++i) {
        current[i].data = displaced(current[i].data, operands[i].strides[0] * element_bytes_[i]);
      }
    }
  }
  [[nodiscard]] std::string describe() const override { return once_->describe(); }
  [[nodiscard]] std::vector<MachineCode> machine_code() const override { return once_->machine_code(); }

 private:
  std::shared_ptr<const StepBody> once_;
  std::vector<int> element_bytes_;
};

}  // namespace

std::shared_ptr<const StepBody> repeated_body(const Step& step) { return std::make_shared<RepeatedBody>(step); }

}  // namespace tilery::detail
