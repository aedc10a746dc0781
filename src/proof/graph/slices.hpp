// The norm of a matrix is the largest over its slices, which a tree can split.
//
// From the 1-norm a slice is a column, and into the inf-norm it is a row. From the inf-norm into
// another norm it is a choice of signs for the inputs, and from the 2-norm into the 1-norm one for
// the outputs. From the 2-norm into the 2-norm there is one slice.
#pragma once

#include <algorithm>
#include <vector>

#include "model/dual_norm.hpp"

namespace kinkbound::proof {

/// The slices from `first` up to `last`, which is left out.
struct SliceRange {
  Index first;
  Index last;

  [[nodiscard]] Index size() const { return last - first; }
};

/// The inputs, or the outputs, that some slices cover.
struct SidePart {
  struct Entry {
    Index index;
    /// An input's scale or 1, with its sign if it is tied.
    double factor;
  };
  std::vector<Entry> entries;
  /// The first entries have known signs, and form one group. Every other is a group of its own.
  Index tied = 1;

  [[nodiscard]] Index groups() const { return std::ssize(entries) - tied + 1; }
  [[nodiscard]] Index group_of(Index place) const { return std::max<Index>(place - tied + 1, 0); }
};

class JacobianSlices {
 public:
  JacobianSlices() = default;
  /// An input whose scale is 0 does not vary.
  JacobianSlices(Norm input_norm, Vector input_scales, Norm output_norm, Index outputs);

  /// All norms of one number are the same: one input has the 2-norm, and one output the inf-norm.
  [[nodiscard]] Norm input_norm() const { return inputs_.norm; }
  [[nodiscard]] Norm output_norm() const { return outputs_.norm; }
  [[nodiscard]] const Vector& input_scales() const { return input_scales_; }
  [[nodiscard]] bool is_scaled() const { return scaled_; }
  [[nodiscard]] bool by_signs() const { return inputs_.by_signs || outputs_.by_signs; }

  [[nodiscard]] Index count() const { return inputs_.slices * outputs_.slices; }
  [[nodiscard]] SidePart inputs(SliceRange slices) const;
  [[nodiscard]] SidePart outputs(SliceRange slices) const;

 private:
  struct Side {
    Norm norm = Norm::l2;
    std::vector<SidePart::Entry> entries;
    Index slices = 1;
    bool by_signs = false;

    void split_by_signs();
    [[nodiscard]] SidePart part(Index first, Index last) const;
  };

  Side inputs_;
  Side outputs_;
  Vector input_scales_;
  bool scaled_ = false;
};

}  // namespace kinkbound::proof
