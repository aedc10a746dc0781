// The steps of a pickled Sequential that slide over a signal or an image.
#pragma once

#include <optional>

#include "io/pooling.hpp"
#include "io/torch/step_reader.hpp"

namespace kinkbound::io {

/// Shapes have no batch axis: they are the channels, then one or two lengths.
class ImageStep {
 public:
  static bool is_one(const std::string& type);

  ImageStep(const Located& step, StepReader& reader);

  [[nodiscard]] size_t axis_count() const { return axes_.size(); }
  /// 0 unless this is a convolution.
  [[nodiscard]] Index in_channels() const { return in_channels_; }
  /// Nothing if the step does not take this shape.
  [[nodiscard]] std::optional<Shape> output_shape(const Shape& input) const;
  /// Whether the last window reaches the end of each axis.
  [[nodiscard]] bool reads_all(const Shape& input) const;

  /// Updates `shape`.
  GraphBuilder::Value apply(GraphBuilder& builder, GraphBuilder::Value x, Shape& shape) const;

 private:
  enum class Kind : std::uint8_t { convolution, transposed, max, average, adaptive, pad, upsample };
  struct Axis : Convolution::Axis {
    /// The padding after the input, what a transposed convolution adds to its output, or the
    /// length that adaptive pooling gives.
    Index extra = 0;
  };

  static std::optional<Kind> kind_of(std::string_view type);
  void read_window(const Located& step, const StepReader& reader);
  void read_convolution(const Located& step, StepReader& reader);
  void read_resizing(const Located& step, const StepReader& reader);
  [[nodiscard]] Axis fitted(Axis axis, Index input) const;
  [[nodiscard]] AxisWindows windows(const Axis& axis) const;
  [[nodiscard]] LinearOperator convolution(const Shape& input) const;

  Kind kind_;
  std::vector<Axis> axes_;
  bool rounds_up_ = false;
  bool counts_padding_ = false;
  Index in_channels_ = 0;
  Index groups_ = 1;
  Matrix kernel_;
  Vector bias_;
};

/// Each entry repeated `count` times, as a channel's number is over its image.
Vector per_channel(const Vector& values, Index count);

}  // namespace kinkbound::io
