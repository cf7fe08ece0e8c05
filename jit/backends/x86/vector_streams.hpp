#pragma once

#include <optional>
#include <vector>

#include "jit/backends/x86/vector_registers.hpp"

namespace tilery::detail::lanes {

/// The lanes that one copy of a node works on.
struct Piece {
  int copy = 0;          ///< It starts this many vectors past the position.
  bool is_tail = false;  ///< Only the lanes below the inner count are valid, and no memory beyond them is touched.
  bool repeats = false;  ///< It ends at the inner count, so its first lanes are the last of the vector before.
};

/// Emits the accesses to a loop's streams.
class StreamEmitter {
 public:
  /// The busiest streams get a register for their address, and the others use their cursor. This gives those of the
  /// registers that a function must preserve.
  [[nodiscard]] static std::vector<Xbyak::Reg64> callee_saved(const Loop& loop);

  /// Emits the set-up, once for each call.
  StreamEmitter(VectorAssembler& code, VectorRegisters& registers, const Loop& loop);

  [[nodiscard]] Vector load(const Node& node, Piece piece);
  void store(const Node& node, Piece piece, const Vector& value);
  void prefetch(const Node& node, Piece piece);
  void store_first_lane(int stream, const Vector& value);

  /// By so many outer steps.
  void advance(int rows);
  /// Makes the following accesses go so many outer steps ahead.
  void select_row(int row) { row_ = row; }

  /// `value`, with `filler` in the lanes that the piece lacks or repeats.
  [[nodiscard]] Vector fill_unused(const Vector& value, Piece piece, std::uint32_t filler);
  [[nodiscard]] Xbyak::Address tail_count() const { return code_.dword[tail_count_]; }

  /// Needed after a function call.
  void load_tail_lanes();

  [[nodiscard]] Xbyak::RegExp cursor_field(int stream, std::size_t offset) const;

 private:
  void store_mask(const Xbyak::RegExp& place, const Xbyak::RegExp& bounds);
  [[nodiscard]] Vector avx2_tail_mask();
  void load_outer_strides(int stream, int count);
  [[nodiscard]] Xbyak::Reg64 base(int stream);
  [[nodiscard]] Xbyak::RegExp adjacent(const Node& node, Piece piece);
  [[nodiscard]] bool moves_as_vector(const Node& node, Piece piece) const;

  void load_element(Format format, const Xbyak::RegExp& address);
  void load_vector(const Node& node, Piece piece, const Vector& result);
  void widen(Format format, const Vector& result, const Xbyak::Operand& packed);
  void widen_to_upper(const Vector& result, const Xbyak::Operand& packed);
  void pack_upper(const Vector& packed, const Vector& value);
  void load_halves(const Node& node, Piece piece, const Vector& result);
  void load_by_lane(const Node& node, Piece piece, const Vector& result);
  void load_tail_by_lane(const Node& node, Piece piece, const Vector& result);
  void store_tail_in_pieces(const Xbyak::Address& address, const Vector& value);
  void store_packed(const Node& node, Piece piece, const Vector& value);
  void store_halves(const Node& node, Piece piece, const Vector& low);
  void store_by_lane(const Node& node, Piece piece, const Vector& value, int within);

  /// Emits `step` for each valid lane, with the address of its element and the offset of its word in a vector.
  template <class Step>
  void for_each_lane(const Node& node, Piece piece, const Step& step);

  VectorAssembler& code_;
  VectorRegisters& registers_;
  const Loop& loop_;
  std::vector<std::optional<Xbyak::Reg64>> bases_;
  Xbyak::RegExp tail_count_, tail_mask_, fresh_mask_, buffer_;
  int row_ = 0;
};

}  // namespace tilery::detail::lanes
