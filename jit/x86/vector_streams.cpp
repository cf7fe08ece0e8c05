#include "jit/x86/vector_streams.hpp"

#include <algorithm>
#include <cstddef>

namespace tilery::detail::lanes {
namespace {

using Code = Xbyak::Operand::Code;
constexpr std::array address_registers = {Code::R8, Code::R9, Code::RBX, Code::R12, Code::R13, Code::R14, Code::R15};
constexpr std::size_t caller_saved_addresses = 2;

/// The streams whose addresses stay in registers.
std::vector<int> busiest_streams(const Loop& loop) {
  std::vector<int> streams;
  // Prefetches come first in the body, and matter least.
  for (int id = loop.size() - 1; id >= loop.body_begin && streams.size() < address_registers.size(); --id) {
    const Node& node = loop.nodes[id];
    if (node.stream == none || node.op == Op::reduce) continue;
    if (std::find(streams.begin(), streams.end(), node.stream) == streams.end()) streams.push_back(node.stream);
  }
  return streams;
}

}  // namespace

std::vector<Xbyak::Reg64> StreamEmitter::callee_saved(const Loop& loop) {
  std::vector<Xbyak::Reg64> saved;
  const std::size_t used = busiest_streams(loop).size();
  for (std::size_t index = caller_saved_addresses; index < used; ++index) saved.emplace_back(address_registers[index]);
  return saved;
}

StreamEmitter::StreamEmitter(VectorAssembler& code, VectorRegisters& registers, const Loop& loop)
    : code_(code),
      registers_(registers),
      loop_(loop),
      bases_(loop.inner_strides.size()),
      tail_count_(code.frame_vectors()),
      tail_mask_(code.frame_vectors()),
      buffer_(code.frame_vectors()) {
  std::size_t next = 0;
  for (const int stream : busiest_streams(loop)) {
    code.mov(bases_[stream].emplace(address_registers[next++]),
             code.qword[cursor_field(stream, offsetof(Cursor, address))]);
  }
  const Vector mask = code.vector(0);  // No value has it yet.
  code.mov(code.scratch, code.inner_count);
  code.and_(code.scratch, code.lanes - 1);
  code.mov(tail_count(), code.scratch.cvt32());
  code.broadcast(mask, code.scratch);
  if (code.avx512) {
    code.vpcmpgtd(code.tail_lanes, mask, code.ptr[code.lane_numbers()]);
    code.kmovw(code.ptr[tail_mask_], code.tail_lanes);
  } else {
    code.vpcmpgtd(mask, mask, code.ptr[code.lane_numbers()]);
    code.vmovaps(code.ptr[tail_mask_], mask);
  }
}

void StreamEmitter::load_tail_lanes() {
  if (code_.avx512) code_.kmovw(code_.tail_lanes, code_.ptr[tail_mask_]);
}

Vector StreamEmitter::fill_tail(const Vector& value, std::uint32_t filler) {
  const Vector filled = registers_.temporary();
  code_.vmovaps(filled, code_.ptr[code_.constant(filler)]);
  if (code_.avx512) {
    code_.vmovaps(filled | code_.tail_lanes, value);
  } else {
    code_.vblendvps(filled, filled, value, avx2_tail_mask());
  }
  return filled;
}

Vector StreamEmitter::avx2_tail_mask() {
  const Vector mask = registers_.temporary();
  code_.vmovaps(mask, code_.ptr[tail_mask_]);
  return mask;
}

Xbyak::RegExp StreamEmitter::cursor_field(int stream, std::size_t offset) const {
  return code_.cursors + (stream * sizeof(Cursor) + offset);
}

Xbyak::Reg64 StreamEmitter::base(int stream) {
  if (bases_[stream]) return *bases_[stream];
  code_.mov(code_.scratch, code_.qword[cursor_field(stream, offsetof(Cursor, address))]);
  return code_.scratch;
}

Xbyak::RegExp StreamEmitter::adjacent(const Node& node, Piece piece) {
  const int bytes = element_bytes(node.format);
  return base(node.stream) + code_.position * bytes + static_cast<std::size_t>(piece.copy) * code_.lanes * bytes;
}

void StreamEmitter::advance() {
  for (int stream = 0; stream < static_cast<int>(bases_.size()); ++stream) {
    const Xbyak::Address stride = code_.qword[cursor_field(stream, offsetof(Cursor, outer_stride))];
    if (bases_[stream]) {
      code_.add(*bases_[stream], stride);
    } else {
      code_.mov(code_.scratch, stride);
      code_.add(code_.qword[cursor_field(stream, offsetof(Cursor, address))], code_.scratch);
    }
  }
}

void StreamEmitter::prefetch(const Node& node, Piece piece) {
  const bool starts_line = piece.copy * code_.lanes * element_bytes(node.format) % 64 == 0;
  if (starts_line) code_.prefetcht0(code_.ptr[adjacent(node, piece)]);
}

void StreamEmitter::store_first_lane(int stream, const Vector& value) {
  code_.vmovss(code_.dword[base(stream)], code_.quad(value));
}

// AVX2 has masks for words alone.
bool StreamEmitter::moves_as_vector(const Node& node, Piece piece) const {
  if (loop_.inner_strides[node.stream] != Stride::unit) return false;
  if (element_bytes(node.format) == 8) return !piece.is_tail;
  return !piece.is_tail || code_.avx512 || node.format == Format::word;
}

}  // namespace tilery::detail::lanes
