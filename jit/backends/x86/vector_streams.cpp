#include "jit/backends/x86/vector_streams.hpp"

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
      fresh_mask_(code.frame_vectors()),
      buffer_(code.frame_vectors()) {
  std::size_t next = 0;
  for (const int stream : busiest_streams(loop)) {
    code.mov(bases_[stream].emplace(address_registers[next++]),
             code.qword[cursor_field(stream, offsetof(Cursor, address))]);
  }
  code.mov(code.scratch, code.inner_count);
  code.and_(code.scratch, code.lanes - 1);
  code.mov(tail_count(), code.scratch.cvt32());
  store_mask(fresh_mask_, code.lane_numbers(code.lanes - 1, -1));
  store_mask(tail_mask_, code.lane_numbers());
}

/// Of the lanes whose bound is below the tail count, which is in `scratch`. On AVX-512 it stays in `tail_lanes` too.
void StreamEmitter::store_mask(const Xbyak::RegExp& place, const Xbyak::RegExp& bounds) {
  const Vector mask = code_.vector(0);  // No value has it yet.
  code_.broadcast(mask, code_.scratch);
  if (code_.avx512) {
    code_.vpcmpgtd(code_.tail_lanes, mask, code_.ptr[bounds]);
    code_.kmovw(code_.ptr[place], code_.tail_lanes);
  } else {
    code_.vpcmpgtd(mask, mask, code_.ptr[bounds]);
    code_.vmovaps(code_.ptr[place], mask);
  }
}

void StreamEmitter::load_tail_lanes() {
  if (code_.avx512) code_.kmovw(code_.tail_lanes, code_.ptr[tail_mask_]);
}

Vector StreamEmitter::fill_unused(const Vector& value, Piece piece, std::uint32_t filler) {
  if (!piece.is_tail && !piece.repeats) return value;
  const Xbyak::Address used_lanes = code_.ptr[piece.repeats ? fresh_mask_ : tail_mask_];
  const Vector filled = registers_.temporary();
  code_.vmovaps(filled, code_.ptr[code_.constant(filler)]);
  if (code_.avx512) {
    code_.kmovw(code_.condition, used_lanes);
    code_.vmovaps(filled | code_.condition, value);
  } else {
    const Vector mask = registers_.temporary();
    code_.vmovaps(mask, used_lanes);
    code_.vblendvps(filled, filled, value, mask);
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

/// Into `scratch`.
void StreamEmitter::load_outer_strides(int stream, int count) {
  const Xbyak::Address stride = code_.qword[cursor_field(stream, offsetof(Cursor, outer_stride))];
  count == 1 ? code_.mov(code_.scratch, stride) : code_.imul(code_.scratch, stride, count);
}

Xbyak::Reg64 StreamEmitter::base(int stream) {
  const Xbyak::Address address = code_.qword[cursor_field(stream, offsetof(Cursor, address))];
  if (row_ > 0) {
    load_outer_strides(stream, row_);
    bases_[stream] ? code_.add(code_.scratch, *bases_[stream]) : code_.add(code_.scratch, address);
    return code_.scratch;
  }
  if (bases_[stream]) return *bases_[stream];
  code_.mov(code_.scratch, address);
  return code_.scratch;
}

Xbyak::RegExp StreamEmitter::adjacent(const Node& node, Piece piece) {
  const int bytes = element_bytes(node.format);
  return base(node.stream) + code_.position * bytes + static_cast<std::size_t>(piece.copy) * code_.lanes * bytes;
}

void StreamEmitter::advance(int rows) {
  for (int stream = 0; stream < static_cast<int>(bases_.size()); ++stream) {
    load_outer_strides(stream, rows);
    if (bases_[stream]) {
      code_.add(*bases_[stream], code_.scratch);
    } else {
      code_.add(code_.qword[cursor_field(stream, offsetof(Cursor, address))], code_.scratch);
    }
  }
}

void StreamEmitter::prefetch(const Node& node, Piece piece) {
  const std::size_t bytes = element_bytes(node.format);
  const std::size_t first = bytes * piece.copy * code_.lanes;
  for (std::size_t line = (first + 63) / 64 * 64; line < first + bytes * code_.lanes; line += 64) {
    const Xbyak::Address address = code_.ptr[adjacent(node, {}) + line + bytes * node.immediate];
    // What another sweep will use stays out of the first cache, which this one fills.
    node.immediate == 0 ? code_.prefetcht1(address) : code_.prefetcht0(address);
  }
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
