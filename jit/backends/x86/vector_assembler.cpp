#include "jit/backends/x86/vector_assembler.hpp"

#include "jit/support/lasting.hpp"

namespace tilery::detail::lanes {
namespace {

/// The code is assembled in ordinary memory, and copied to executable pages when it is done.
struct PlainAllocator final : Xbyak::Allocator {
  [[nodiscard]] bool useProtect() const override { return false; }
};

Xbyak::Allocator* plain_allocator() {
  return &lasting([] { return PlainAllocator(); });
}

}  // namespace

VectorAssembler::VectorAssembler(bool avx512)
    : CodeGenerator(4096, Xbyak::AutoGrow, plain_allocator()), avx512(avx512) {
  setDefaultJmpNEAR(true);
}

Xbyak::RegExp VectorAssembler::table(const std::vector<std::uint32_t>& words) {
  const auto [entry, is_new] = pool_offsets_.try_emplace(words, 4 * pool_.size());
  if (is_new) pool_.insert(pool_.end(), words.begin(), words.end());
  return constants + entry->second;
}

Xbyak::RegExp VectorAssembler::constant(std::uint32_t bits) { return table(std::vector(lanes, bits)); }

Xbyak::RegExp VectorAssembler::lane_numbers(int first, int step) {
  std::vector<std::uint32_t> numbers(lanes);
  for (int lane = 0; lane < lanes; ++lane) numbers[lane] = first + lane * step;
  return table(numbers);
}

Xbyak::RegExp VectorAssembler::frame_vectors(int count) {
  const Xbyak::RegExp room = rsp + frame_bytes_;
  frame_bytes_ += static_cast<std::size_t>(count) * vector_bytes;
  return room;
}

void VectorAssembler::broadcast(const Vector& result, const Xbyak::Reg64& word) {
  vmovd(quad(result), word.cvt32());
  vpbroadcastd(result, quad(result));
}

void VectorAssembler::pack_halves(const Vector& result, const Vector& words) {
  if (avx512) return vpmovdw(half(result), words);
  vextracti128(quad(result), words, 1);
  vpackusdw(quad(result), quad(words), quad(result));
}

void VectorAssembler::enter(const std::vector<Xbyak::Reg64>& callee_saved) {
  pushed_ = callee_saved;
  pushed_.push_back(lane_index);
  for (const Xbyak::Reg64& saved : pushed_) push(saved);
  mov(scratch, rsp);
  sub(rsp, INT32_MAX);  // `leave` knows the size.
  frame_size_field_ = getSize() - 4;
  and_(rsp, -64);
  mov(qword[rsp], scratch);
  lea(constants, ptr[rip + pool_label_]);
}

ExecutableCode VectorAssembler::leave(std::string name) {
  rewrite(frame_size_field_, frame_bytes_, 4);
  mov(rsp, qword[rsp]);
  for (auto saved = pushed_.rbegin(); saved != pushed_.rend(); ++saved) pop(*saved);
  vzeroupper();
  ret();
  const std::size_t instruction_bytes = getSize();
  while (getSize() % 64 != 0) int3();
  L(pool_label_);
  for (const std::uint32_t word : pool_) dd(word);
  ready();
  return {std::move(name), {getCode(), getSize()}, getSize() - instruction_bytes};
}

}  // namespace tilery::detail::lanes
