#include <xbyak/xbyak.h>

#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>

#include "tests/emulator/instruction.hpp"

namespace tilery::emulator {
namespace {

constexpr std::string_view with_equal_widths =
    " vaddps vsubps vmulps vdivps vminps vmaxps vsqrtps vcmpps vandps vandnps vorps vxorps vshufps vunpcklps vunpckhps"
    " vunpcklpd vunpckhpd vmovshdup vmovsldup vcvtdq2ps vcvtps2dq vcvttps2dq vfmadd132ps vfmadd213ps vfmadd231ps"
    " vfmsub132ps vfmsub213ps vfmsub231ps vfnmadd132ps vfnmadd213ps vfnmadd231ps vroundps vpand vpandn vpor vpxor"
    " vpaddb vpaddw vpaddd vpaddq vpsubb vpsubw vpsubd vpsubq vpmullw vpmulld vpmaddwd vpmaddubsw vpabsb vpabsw vpabsd"
    " vpsignb vpminsd vpmaxsd vpminub vpmaxub vpcmpeqb vpcmpeqw vpcmpeqd vpcmpgtb vpcmpgtw vpcmpgtd vpsllw vpslld"
    " vpsllq vpsrlw vpsrld vpsrlq vpsraw vpsrad vpsllvd vpsrlvd vpsravd vpshufb vpshufd vpalignr vpackssdw vpacksswb"
    " vpackusdw vpackuswb vpunpcklbw vpunpckhbw vpunpcklwd vpunpckhwd vpunpckldq vpunpckhdq vpunpcklqdq vpunpckhqdq"
    " vpmuludq ";
constexpr std::string_view conversions =
    " vcvtph2ps vcvtps2ph vpmovsxbw vpmovsxbd vpmovsxwd vpmovzxbw vpmovzxbd vpmovzxwd ";

bool is_among(std::string_view names, ZydisMnemonic mnemonic) {
  return names.find(std::string(" ") + ZydisMnemonicGetString(mnemonic) + " ") != std::string_view::npos;
}

ZydisMnemonic name_in_avx(const Instruction& instruction) {
  switch (instruction.decoded.mnemonic) {
    case ZYDIS_MNEMONIC_VPANDD:
    case ZYDIS_MNEMONIC_VPANDQ: return ZYDIS_MNEMONIC_VPAND;
    case ZYDIS_MNEMONIC_VPANDND:
    case ZYDIS_MNEMONIC_VPANDNQ: return ZYDIS_MNEMONIC_VPANDN;
    case ZYDIS_MNEMONIC_VPORD:
    case ZYDIS_MNEMONIC_VPORQ: return ZYDIS_MNEMONIC_VPOR;
    case ZYDIS_MNEMONIC_VPXORD:
    case ZYDIS_MNEMONIC_VPXORQ: return ZYDIS_MNEMONIC_VPXOR;
    case ZYDIS_MNEMONIC_VRNDSCALEPS:
      return instruction.immediate < 16 ? ZYDIS_MNEMONIC_VROUNDPS : ZYDIS_MNEMONIC_INVALID;
    default: return instruction.decoded.mnemonic;
  }
}

using LaneFunction = void (*)(void* result, const void* first, const void* second, const void* third);

/// Runs the instruction on xmm0, xmm1 and xmm2. Null if AVX has no such form of it.
LaneFunction assemble(ZydisMnemonic mnemonic, int registers, int immediate) {
  ZydisEncoderRequest request{};
  request.machine_mode = ZYDIS_MACHINE_MODE_LONG_64;
  request.allowed_encodings = ZYDIS_ENCODABLE_ENCODING_VEX;
  request.mnemonic = mnemonic;
  for (int index = 0; index < registers; ++index) {
    ZydisEncoderOperand& operand = request.operands[request.operand_count++];
    operand.type = ZYDIS_OPERAND_TYPE_REGISTER;
    operand.reg.value = ZydisRegisterEncode(ZYDIS_REGCLASS_XMM, index);
  }
  if (immediate >= 0) {
    ZydisEncoderOperand& operand = request.operands[request.operand_count++];
    operand.type = ZYDIS_OPERAND_TYPE_IMMEDIATE;
    operand.imm.u = immediate;
  }
  std::array<std::uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH> bytes{};
  ZyanUSize length = bytes.size();
  if (!ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(&request, bytes.data(), &length))) return nullptr;

  using namespace Xbyak::util;
  auto& code = *new Xbyak::CodeGenerator(4096, Xbyak::DontSetProtectRWE);
  code.vmovups(xmm0, ptr[rsi]);
  code.vmovups(xmm1, ptr[rdx]);
  code.vmovups(xmm2, ptr[rcx]);
  code.db(bytes.data(), length);
  code.vmovups(ptr[rdi], xmm0);
  code.ret();
  code.setProtectModeRE();
  return code.getCode<LaneFunction>();
}

LaneFunction lane_function(ZydisMnemonic mnemonic, int registers, int immediate) {
  static std::mutex mutex;
  static auto& functions = *new std::map<std::tuple<ZydisMnemonic, int, int>, LaneFunction>();  // Outlives `exit`.
  const std::lock_guard lock(mutex);
  LaneFunction& function = functions[{mnemonic, registers, immediate}];
  if (function == nullptr) function = assemble(mnemonic, registers, immediate);
  return function;
}

}  // namespace

Rule lanewise_rule(const Instruction& instruction) {
  const ZydisMnemonic mnemonic = name_in_avx(instruction);
  const bool converts = is_among(conversions, mnemonic);
  if (!converts && !is_among(with_equal_widths, mnemonic)) return {};

  const int bits = instruction.decoded.avx.vector_length, lanes = bits / 128;
  const int count = static_cast<int>(instruction.operands.size());
  std::array<int, 3> steps = {16, 16, 16};
  for (int index = 0; index < count; ++index) {
    const ZydisDecodedOperand& operand = instruction.operands[index];
    if (is_mask(operand) || is_repeated(instruction, operand)) continue;
    if (!converts && operand.size != bits) return {};  // A shift by one count for all lanes.
    steps.at(index) = operand.size / 8 / lanes;
  }
  const LaneFunction function = lane_function(mnemonic, count, instruction.immediate);
  if (function == nullptr) return {};
  return [=](const Inputs& in) {
    Value result;
    for (std::size_t lane = 0; lane < static_cast<std::size_t>(lanes); ++lane) {
      const auto part = [&](int index) { return &in.operands[index].bytes[lane * steps[index]]; };
      function(&result.bytes[lane * steps[0]], part(0), part(1), part(2));
    }
    return result;
  };
}

}  // namespace tilery::emulator
