// The inputs of a graph, and how they are cut from the one vector that a network takes.
#pragma once

#include <optional>

#include "formats/onnx/node.hpp"
#include "formats/onnx/subgraph.hpp"

namespace kinkbound::io {

struct GraphInputs {
  struct Part {
    std::string_view name;
    Shape shape;
    Element element;
  };

  /// Takes an axis as 1 if neither the file nor `given` fixes it, and notes that.
  GraphInputs(const Subgraph& subgraph, const Shape& given, Notes& notes);

  /// The length of the first axis, if that is fixed, over 1, and the same in all parts.
  [[nodiscard]] std::optional<Index> fixed_batch() const;
  /// With this length of each first axis. The vector then holds one whole row after another.
  [[nodiscard]] GraphInputs with_rows(Index count) const;
  /// That of a single input, and else of the vector.
  [[nodiscard]] Shape joined_shape() const;
  [[nodiscard]] std::vector<Tensor> cut_from(shaped::TensorGraph& graph) const;
  [[nodiscard]] std::string names() const;
  void note_open_axis(const Part& part, size_t axis, Notes& notes) const;

  std::vector<Part> parts;
  /// Whether all first axes are open.
  bool open_batch = false;

 private:
  Index rows_ = 1;
};

}  // namespace kinkbound::io
