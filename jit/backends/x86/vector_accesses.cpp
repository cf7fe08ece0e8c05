// The loads and stores of `StreamEmitter`, for each format and stride.
#include "jit/backends/x86/vector_streams.hpp"

namespace tilery::detail::lanes {
namespace {

/// Indices for vpshufb.
constexpr std::uint32_t no_bytes = 0x80808080;
constexpr std::uint32_t byte_pair(std::uint32_t pair) { return 0x0100 + 0x0202 * pair; }

}  // namespace

template <class Step>
void StreamEmitter::for_each_lane(const Node& node, Piece piece, const Step& step) {
  const Xbyak::Address stride = code_.qword[cursor_field(node.stream, offsetof(Cursor, inner_stride))];
  const Xbyak::Reg64& address = code_.lane_address;
  code_.lea(address, code_.ptr[code_.position + static_cast<std::size_t>(piece.copy) * code_.lanes]);
  code_.imul(address, stride);
  code_.add(address, base(node.stream));
  if (!piece.is_tail) {
    const Xbyak::Reg64& held_stride = code_.lane_index;
    code_.mov(held_stride, stride);
    for (std::size_t lane = 0; lane < static_cast<std::size_t>(code_.lanes); lane += 2) {
      if (lane > 0) code_.lea(address, code_.ptr[address + held_stride * 2]);
      step(address, 4 * lane);
      step(address + held_stride, 4 * lane + 4);
    }
    return;
  }
  Xbyak::Label next;
  code_.xor_(code_.lane_index, code_.lane_index);
  code_.L(next);
  step(address, code_.lane_index * 4);
  code_.add(address, stride);
  code_.inc(code_.lane_index);
  code_.cmp(code_.lane_index.cvt32(), tail_count());
  code_.jb(next);
}

Vector StreamEmitter::load(const Node& node, Piece piece) {
  const Vector result = registers_.temporary();
  if (moves_as_vector(node, piece)) {
    load_vector(node, piece, result);
    return result;
  }
  if (loop_.inner_strides[node.stream] != Stride::zero) {
    piece.is_tail ? load_tail_by_lane(node, piece, result) : load_by_lane(node, piece, result);
  } else if (accessed_bytes(node.format) == 4) {
    code_.vbroadcastss(result, code_.dword[base(node.stream) + accessed_offset(node.format)]);
  } else {
    load_element(node.format, base(node.stream));
    code_.broadcast(result, code_.scratch);
  }
  if (node.format == Format::upper) code_.vpslld(result, result, 16);
  if (node.format != Format::f16) return result;
  const Vector widened = registers_.temporary();
  code_.pack_halves(widened, result);
  code_.vcvtph2ps(widened, code_.half(widened));
  return widened;
}

/// Into the low word of `scratch`.
void StreamEmitter::load_element(Format format, const Xbyak::RegExp& address) {
  const Xbyak::Reg32 word = code_.scratch.cvt32();
  if (format == Format::i8) return code_.movsx(word, code_.byte[address]);
  if (format == Format::u8) return code_.movzx(word, code_.byte[address]);
  if (element_bytes(format) == 2) return code_.movzx(word, code_.word[address]);
  code_.mov(word, code_.dword[address + accessed_offset(format)]);
}

void StreamEmitter::load_vector(const Node& node, Piece piece, const Vector& result) {
  if (element_bytes(node.format) == 8) return load_halves(node, piece, result);
  const Xbyak::Address address = code_.ptr[adjacent(node, piece)];
  if (!piece.is_tail) return widen(node.format, result, address);
  // Short rows are mostly cut from long ones, whose next line a later tile reads. The CPU cannot foresee that.
  code_.prefetcht0(code_.ptr[address.getRegExp() + 64]);
  if (!code_.avx512) return code_.vmaskmovps(result, avx2_tail_mask(), address);
  // Plain moves, because not every emulator lets the mask of a conversion suppress a fault.
  const auto masked = [&](const Xbyak::Xmm& target) { return target | code_.tail_lanes | code_.T_z; };
  if (node.format == Format::word) return code_.vmovups(masked(result), address);
  const bool of_bytes = element_bytes(node.format) == 1;
  const Xbyak::Xmm packed = of_bytes ? code_.quad(result) : code_.half(result);
  of_bytes ? code_.vmovdqu8(masked(packed), address) : code_.vmovdqu16(masked(packed), address);
  widen(node.format, result, packed);
}

void StreamEmitter::widen(Format format, const Vector& result, const Xbyak::Operand& packed) {
  switch (format) {
    case Format::u8: return code_.vpmovzxbd(result, packed);
    case Format::i8: return code_.vpmovsxbd(result, packed);
    case Format::u16: return code_.vpmovzxwd(result, packed);
    case Format::f16: return code_.vcvtph2ps(result, packed);
    case Format::upper: return widen_to_upper(result, packed);
    default: return code_.vmovups(result, packed);
  }
}

void StreamEmitter::widen_to_upper(const Vector& result, const Xbyak::Operand& packed) {
  if (code_.avx512) {
    code_.vpmovzxwd(result, packed);
    return code_.vpslld(result, result, 16);
  }
  std::vector<std::uint32_t> order(code_.lanes);
  for (std::uint32_t lane = 0; lane < order.size(); ++lane) order[lane] = (byte_pair(lane) << 16) | (no_bytes >> 16);
  code_.vbroadcasti128(result, static_cast<const Xbyak::Address&>(packed));
  code_.vpshufb(result, result, registers_.table(order));
}

void StreamEmitter::pack_upper(const Vector& packed, const Vector& value) {
  if (code_.avx512) {
    code_.vpsrld(packed, value, 16);
    return code_.vpmovdw(code_.half(packed), packed);
  }
  constexpr std::uint32_t first = byte_pair(1) | byte_pair(3) << 16;
  constexpr std::uint32_t second = byte_pair(5) | byte_pair(7) << 16;
  const Xbyak::Xmm later_lanes = code_.quad(registers_.temporary());
  code_.vpshufb(packed, value,
                registers_.table({first, second, no_bytes, no_bytes, no_bytes, no_bytes, first, second}));
  code_.vextracti128(later_lanes, packed, 1);
  code_.vpor(code_.quad(packed), code_.quad(packed), later_lanes);
}

/// Every other word of two vectors.
void StreamEmitter::load_halves(const Node& node, Piece piece, const Vector& result) {
  const bool is_high = node.format == Format::high;
  const Xbyak::RegExp first = adjacent(node, piece);
  if (code_.avx512) {
    const Vector words = registers_.temporary();
    code_.vmovups(words, code_.ptr[first]);
    code_.vmovaps(result, code_.ptr[code_.lane_numbers(is_high ? 1 : 0, 2)]);
    code_.vpermi2d(result, words, code_.ptr[first + code_.vector_bytes]);
  } else {
    code_.vmovups(result, code_.ptr[first]);
    code_.vshufps(result, result, code_.ptr[first + code_.vector_bytes], is_high ? 0b11'01'11'01 : 0b10'00'10'00);
    code_.vpermpd(result, result, 0b11'01'10'00);
  }
}

void StreamEmitter::load_tail_by_lane(const Node& node, Piece piece, const Vector& result) {
  code_.vxorps(result, result, result);  // Stale words might be subnormal, and slow.
  code_.vmovaps(code_.ptr[buffer_], result);
  for_each_lane(node, piece, [&](const Xbyak::RegExp& element, const Xbyak::RegExp& offset) {
    load_element(node.format, element);
    code_.mov(code_.dword[buffer_ + offset], code_.scratch.cvt32());
  });
  code_.vmovaps(result, code_.ptr[buffer_]);
}

// This is as fast as a gather instruction, and takes strides of any size.
void StreamEmitter::load_by_lane(const Node& node, Piece piece, const Vector& result) {
  const Vector other = registers_.temporary();
  int lane = 0;
  for_each_lane(node, piece, [&](const Xbyak::RegExp& element, const Xbyak::RegExp& /*offset*/) {
    if (accessed_bytes(node.format) == 4 && !code_.avx512) {
      code_.vbroadcastss(lane == 0 ? result : other, code_.dword[element + accessed_offset(node.format)]);
      if (lane > 0) code_.vblendps(result, result, other, 1 << lane);
    } else {
      const Xbyak::Xmm quad = code_.quad(lane < 4 ? result : other);
      load_element(node.format, element);
      lane % 4 == 0 ? code_.vmovd(quad, code_.scratch.cvt32())
                    : code_.vpinsrd(quad, quad, code_.scratch.cvt32(), lane % 4);
      if (lane % 4 == 3 && lane > 3 && code_.avx512) code_.vinserti32x4(result, result, quad, lane / 4);
      if (lane == 7 && !code_.avx512) code_.vinserti128(result, result, quad, 1);
    }
    ++lane;
  });
}

void StreamEmitter::store(const Node& node, Piece piece, const Vector& value) {
  if (!moves_as_vector(node, piece)) {
    store_by_lane(node, piece, value, 0);
    if (node.arity() == 2) store_by_lane(node, piece, registers_.in_register(node.arguments[1]), 4);
    return;
  }
  if (node.arity() == 2) return store_halves(node, piece, value);
  if (node.format != Format::word) return store_packed(node, piece, value);
  const Xbyak::Address address = code_.ptr[adjacent(node, piece)];
  if (!piece.is_tail) return node.bypasses_cache ? code_.vmovntps(address, value) : code_.vmovups(address, value);
  if (code_.avx512) return code_.vmovups(address | code_.tail_lanes, value);
  store_tail_in_pieces(address, value);
}

// AVX2's masked store is microcoded on AMD's CPUs, where it takes several times as long.
void StreamEmitter::store_tail_in_pieces(const Xbyak::Address& address, const Vector& value) {
  const Xbyak::Xmm rest = code_.quad(registers_.temporary());
  const Xbyak::Address place = code_.ptr[code_.lane_address];
  code_.lea(code_.lane_address, address);
  code_.vmovaps(rest, code_.quad(value));
  for (const int lanes : {4, 2, 1}) {
    Xbyak::Label skip;
    code_.test(tail_count(), lanes);
    code_.jz(skip);
    if (lanes == 4) {
      code_.vmovups(place, rest);
      code_.vextractf128(rest, value, 1);
    } else if (lanes == 2) {
      code_.vmovlps(place, rest);
      code_.vunpckhpd(rest, rest, rest);
    } else {
      code_.vmovss(place, rest);
    }
    if (lanes > 1) code_.add(code_.lane_address, 4 * lanes);
    code_.L(skip);
  }
}

void StreamEmitter::store_packed(const Node& node, Piece piece, const Vector& value) {
  const Vector packed = registers_.temporary();
  const Xbyak::Address address = code_.ptr[adjacent(node, piece)];
  if (element_bytes(node.format) == 2) {
    if (node.format == Format::f16) code_.vcvtps2ph(code_.half(packed), value, 0);
    if (node.format == Format::upper) pack_upper(packed, value);
    if (node.format == Format::u16) code_.pack_halves(packed, value);
    if (piece.is_tail) return code_.vmovdqu16(address | code_.tail_lanes, code_.half(packed));
    return node.bypasses_cache ? code_.vmovntps(address, code_.half(packed))
                               : code_.vmovups(address, code_.half(packed));
  }
  const Xbyak::Xmm bytes = code_.quad(packed);
  if (code_.avx512) {
    code_.vpmovdb(bytes, value);
    return piece.is_tail ? code_.vmovdqu8(address | code_.tail_lanes, bytes) : code_.vmovups(address, bytes);
  }
  code_.vextracti128(bytes, value, 1);
  code_.vpackssdw(bytes, code_.quad(value), bytes);
  if (node.format == Format::i8) code_.vpacksswb(bytes, bytes, bytes);
  if (node.format == Format::u8) code_.vpackuswb(bytes, bytes, bytes);
  code_.vmovq(address, bytes);
}

void StreamEmitter::store_halves(const Node& node, Piece piece, const Vector& low) {
  const Vector high = registers_.in_register(node.arguments[1]);
  const Vector mixed = registers_.temporary();
  if (code_.avx512) {
    for (const int first : {0, 8}) {
      std::vector<std::uint32_t> order(code_.lanes);
      for (int word = 0; word < code_.lanes; ++word) order[word] = first + word / 2 + word % 2 * code_.lanes;
      code_.vmovaps(mixed, code_.ptr[code_.table(order)]);
      code_.vpermi2d(mixed, low, high);
      code_.vmovups(code_.ptr[adjacent(node, piece) + 8 * first], mixed);
    }
    return;
  }
  for (const int offset : {0, 16}) {
    offset == 0 ? code_.vunpcklps(mixed, low, high) : code_.vunpckhps(mixed, low, high);
    const Xbyak::RegExp address = adjacent(node, piece) + offset;
    code_.vmovups(code_.ptr[address], code_.quad(mixed));
    code_.vextractf128(code_.ptr[address + 32], mixed, 1);
  }
}

/// `within` is the place of the words in their elements.
void StreamEmitter::store_by_lane(const Node& node, Piece piece, const Vector& value, int within) {
  const Vector words = node.format == Format::f16 ? registers_.temporary() : value;
  if (node.format == Format::f16) {
    code_.vcvtps2ph(code_.half(words), value, 0);
    code_.vpmovzxwd(words, code_.half(words));
  }
  code_.vmovaps(code_.ptr[buffer_], words);
  for_each_lane(node, piece, [&](const Xbyak::RegExp& element, const Xbyak::RegExp& offset) {
    code_.mov(code_.scratch.cvt32(), code_.dword[buffer_ + offset]);
    if (node.format == Format::upper) code_.shr(code_.scratch.cvt32(), 16);
    code_.mov(code_.ptr[element + within], code_.scratch.changeBit(8 * accessed_bytes(node.format)));
  });
}

}  // namespace tilery::detail::lanes
