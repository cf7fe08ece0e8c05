// A library for LD_PRELOAD, with which a CPU that has AVX2 runs the code that Tilery generates for later ones. It tells
// Tilery alone of the added features, so all other code stays native. Each illegal instruction then raises a signal,
// whose handler carries out that instruction and the vector instructions that follow it.
#include <dlfcn.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <unordered_map>

#include "jit/backends/x86/cpu.hpp"
#include "tests/emulator/machine.hpp"

namespace tilery::emulator {
namespace {

detail::CpuFeatures emulated;

[[noreturn]] void stop(const char* problem, const char* subject) {
  std::fprintf(stderr, "emulator: %s: %s\n", problem, subject);
  std::_Exit(EXIT_FAILURE);
}

[[noreturn]] void stop_at(const std::uint8_t* code, const char* problem) {
  ZydisDisassembledInstruction line{};
  ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, reinterpret_cast<std::uintptr_t>(code), code,
                        ZYDIS_MAX_INSTRUCTION_LENGTH, &line);
  stop(problem, line.text);
}

bool cpu_has(const ZydisDecodedInstruction& decoded) {
  const std::string_view set = ZydisISASetGetString(decoded.meta.isa_set);
  if (set.starts_with("AVX512_VNNI")) return emulated.avx512_vnni;
  if (set.starts_with("AVX512_BF16")) return emulated.avx512_bf16;
  if (set.starts_with("AVX512")) return emulated.avx512;
  return set != "AVX_VNNI" || emulated.avx_vnni;
}

Instruction decode(const std::uint8_t* code) {
  Instruction instruction;
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands{};
  ZydisDecodedInstruction& decoded = instruction.decoded;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, ZYDIS_MAX_INSTRUCTION_LENGTH, &decoded, operands.data()))) {
    stop("generated code is malformed", "no CPU has this instruction");
  }
  if (!cpu_has(decoded)) stop_at(code, "the emulated CPU lacks this instruction");
  for (const ZydisDecodedOperand& operand : std::span(operands).first(decoded.operand_count_visible)) {
    if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      instruction.immediate = static_cast<std::uint8_t>(operand.imm.value.u);
    } else if (operand.encoding != ZYDIS_OPERAND_ENCODING_MASK) {
      instruction.operands.push_back(operand);
    }
  }
  if (decoded.avx.rounding.mode != ZYDIS_ROUNDING_MODE_INVALID) return instruction;
  instruction.rule = written_rule(instruction);
  if (!instruction.rule) instruction.rule = lanewise_rule(instruction);
  return instruction;
}

class Thread {
 public:
  void resume(ucontext_t& context) {
    greg_t& counter = context.uc_mcontext.gregs[REG_RIP];
    const greg_t first = counter;
    machine_.load(context);
    while (true) {
      const auto* code = reinterpret_cast<const std::uint8_t*>(counter);
      const Instruction& instruction = instruction_at(code);
      if (instruction.rule) {
        if (!machine_.execute(instruction)) stop_at(code, "the address is not aligned");
      } else if (counter == first) {
        stop_at(code, "tests/emulator has no rule for this instruction");
      } else if (instruction.decoded.meta.category != ZYDIS_CATEGORY_PREFETCH) {
        return machine_.save();
      }
      counter += instruction.decoded.length;
    }
  }

 private:
  struct Known {
    std::array<std::uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH> bytes{};  ///< Other code may come to lie at its address.
    Instruction instruction;
  };

  const Instruction& instruction_at(const std::uint8_t* code) {
    Known& known = known_[code];
    const std::size_t length = known.instruction.decoded.length;
    if (length == 0 || std::memcmp(code, known.bytes.data(), length) != 0) {
      known.instruction = decode(code);
      std::memcpy(known.bytes.data(), code, known.instruction.decoded.length);
    }
    return known.instruction;
  }

  Machine machine_;
  std::unordered_map<const std::uint8_t*, Known> known_;
};

// It may allocate and lock, since the signal comes from generated code and never from within the C library.
void on_illegal_instruction(int /*signal*/, siginfo_t* /*info*/, void* context) {
  thread_local auto* const thread = new Thread();  // Never destroyed, as kernels may still run during `exit`.
  thread->resume(*static_cast<ucontext_t*>(context));
}

template <class Function>
Function* in_libc(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int set_action(int signal, const struct sigaction* action, struct sigaction* old) {
  static auto* const real = in_libc<decltype(set_action)>("sigaction");
  return real(signal, action, old);
}

}  // namespace

extern "C" void tilery_emulate_cpu(detail::CpuFeatures& cpu) {
  const char* variable = std::getenv("EMULATED_CPU");
  const std::string_view name = variable == nullptr ? "" : variable;
  if (name == "avx512") {
    emulated = {.avx2 = true, .avx512 = true, .avx512_vnni = true, .avx512_bf16 = true, .halves_avx512 = true};
  } else if (name == "avx512-base") {
    emulated = {.avx2 = true, .avx512 = true};
  } else if (name == "avx-vnni") {
    emulated = {.avx2 = true, .avx_vnni = true};
  } else {
    stop("the CPU must be avx512, avx512-base or avx-vnni, not", name.data());
  }
  if (!cpu.avx2) stop("this CPU lacks what the emulator runs on", "AVX2");
  cpu = emulated;

  struct sigaction action {};
  action.sa_sigaction = on_illegal_instruction;
  action.sa_flags = SA_SIGINFO;
  set_action(SIGILL, &action, nullptr);
}

}  // namespace tilery::emulator

// Catch2 would replace the handler with its own.
extern "C" int sigaction(int signal, const struct sigaction* action, struct sigaction* old) noexcept {
  return tilery::emulator::set_action(signal, signal == SIGILL ? nullptr : action, old);
}
