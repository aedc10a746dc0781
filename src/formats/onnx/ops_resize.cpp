// Resize and Upsample, by nearest neighbour or linear interpolation, one axis at a time.
#include <algorithm>
#include <cmath>

#include "formats/containers/file.hpp"
#include "formats/onnx/axes.hpp"
#include "formats/onnx/operators.hpp"
#include "lower/windows.hpp"

namespace kinkbound::io {
namespace {

struct ResizedAxis {
  Index axis;
  Index input;
  Index output;
  double scale;
};

struct Interpolation {
  bool linear = false;
  std::string coordinates = "asymmetric";
  /// Empty before opset 11: down when enlarging, and up when shrinking.
  std::string rounding;

  template <typename Real>
  [[nodiscard]] Real source(const ResizedAxis& axis, Index position) const {
    const auto x = static_cast<Real>(position);
    const auto scale = static_cast<Real>(axis.scale);
    const Real half = 0.5;
    if (coordinates == "asymmetric") {
      return x / scale;
    }
    if (coordinates == "tf_half_pixel_for_nn") {
      return (x + half) / scale;
    }
    if (coordinates != "half_pixel" && axis.output == 1) {
      return 0;
    }
    return coordinates == "align_corners"
               ? x * static_cast<Real>(axis.input - 1) / static_cast<Real>(axis.output - 1)
               : (x + half) / scale - half;
  }

  [[nodiscard]] Index nearest(const ResizedAxis& axis, double x) const {
    double whole = std::floor(x);
    if (rounding == "ceil" || (rounding.empty() && axis.scale < 1)) {
      whole = std::ceil(x);
    } else if (rounding.starts_with("round")) {
      whole = rounding == "round_prefer_floor" ? std::ceil(x - 0.5) : std::floor(x + 0.5);
    }
    return static_cast<Index>(std::clamp(whole, 0.0, static_cast<double>(axis.input - 1)));
  }
};

std::string one_of(Node& node, std::string_view attribute,
                   std::initializer_list<std::string_view> known) {
  std::string text = node.text(attribute).value_or(std::string(*known.begin()));
  require(std::ranges::count(known, text) > 0, "its '{}' is {}, which is not read", attribute,
          in_quotes(text));
  return text;
}

Interpolation interpolation_of(Node& node, bool old) {
  Interpolation way;
  way.linear = one_of(node, "mode", {"nearest", "linear", "bilinear"}) != "nearest";
  if (!old) {
    way.coordinates = one_of(node, "coordinate_transformation_mode",
                             {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric",
                              "tf_half_pixel_for_nn"});
    way.rounding =
        one_of(node, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    one_of(node, "keep_aspect_ratio_policy", {"stretch"});
    require(node.integer("antialias").value_or(0) == 0, "its 'antialias' is not read");
    // These matter only in modes that are not read.
    for (const char* name : {"cubic_coeff_a", "exclude_outside", "extrapolation_value"}) {
      node.ignore(name);
    }
  }
  return way;
}

std::vector<ResizedAxis> resized_axes(Node& node, bool old) {
  const Tensor& tensor = node.input(0);
  const auto list = [&](size_t i) {
    return node.has_input(i) ? std::vector(node.constant(i).constants().begin(),
                                           node.constant(i).constants().end())
                             : std::vector<double>();
  };
  const std::vector<double> scales = node.reals("scales").value_or(list(old ? 1 : 2));
  const std::vector<double> sizes = list(3);
  const Shape axes =
      checked_axes(node.integers("axes").value_or(counting(0, tensor.rank())), tensor.rank());
  require(scales.empty() != sizes.empty() && scales.size() + sizes.size() == axes.size(),
          "it needs either one scale or one size for each of {} axes", axes.size());
  require(tensor.size() > 0, "it acts on a tensor with no elements");
  std::vector<ResizedAxis> found;
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto length = static_cast<double>(tensor.shape[axes[i]]);
    const double scale = sizes.empty() ? scales[i] : sizes[i] / length;
    const double output = sizes.empty() ? std::floor(length * scale) : sizes[i];
    require(length >= 1 && output >= 1 && output <= kMaxElements,
            "it resizes an axis of length {} to {}", length, output);
    require(!sizes.empty() || output == std::floor(static_cast<float>(length * scale)),
            "the length of its output depends on the runtime's rounding: give it sizes");
    found.push_back({axes[i], tensor.shape[axes[i]], static_cast<Index>(output), scale});
  }
  return found;
}

Places nearest_positions(const ResizedAxis& axis, const Interpolation& way, Notes& notes) {
  Places positions = counting(0, axis.output);
  for (Index& position : positions) {
    const Index exact = way.nearest(axis, way.source<double>(axis, position));
    position = way.nearest(axis, way.source<float>(axis, position));
    if (position != exact) {
      notes.assume(
          "Resize finds nearest neighbours in float32: in float64 some ties fall otherwise");
      notes.guess("float32 as the arithmetic of Resize", "resize by a whole factor");
    }
  }
  return positions;
}

shaped::Tensor resized(const Node& node, const shaped::Tensor& tensor, const ResizedAxis& axis,
                       const Interpolation& way) {
  if (!way.linear) {
    const Places positions = nearest_positions(axis, way, node.reading());
    return node.graph().select(tensor, shaped::along(tensor.shape, axis.axis, positions));
  }
  shaped::require_weights(2 * tensor.size() / axis.input * axis.output);
  std::vector<shaped::Blend> blends(axis.output);
  bool rounded = false;
  for (Index position = 0; position < axis.output; ++position) {
    const double x =
        std::clamp(way.source<double>(axis, position), 0.0, static_cast<double>(axis.input - 1));
    const double share = x - std::floor(x);
    blends[position][static_cast<Index>(std::ceil(x))] = share;
    blends[position][static_cast<Index>(x)] = 1 - share;
    rounded = rounded || x != static_cast<float>(x);
  }
  return shaped::blended(node.graph(), tensor, axis.axis, blends, rounded);
}

bool moves_elements(const ResizedAxis& axis, const Interpolation& way) {
  return axis.scale != 1 && std::ranges::any_of(counting(0, axis.output), [&](Index position) {
           const double x = std::clamp(way.source<double>(axis, position), 0.0,
                                       static_cast<double>(axis.input - 1));
           return way.linear ? x != static_cast<double>(position)
                             : way.nearest(axis, way.source<float>(axis, position)) != position;
         });
}

Tensor read_resize(Node& node) {
  const bool old = node.op() == "Upsample" || node.reading().opset < 11;
  const Interpolation way = interpolation_of(node, old);
  const bool by_corners = way.coordinates == "align_corners";
  shaped::Tensor tensor = node.input(0);
  const std::vector<ResizedAxis> axes = resized_axes(node, old);
  // onnxruntime then copies the input, whatever the scales are.
  const bool keeps_lengths =
      std::ranges::all_of(axes, [](const ResizedAxis& axis) { return axis.input == axis.output; });
  for (const ResizedAxis& axis : axes) {
    require(!keeps_lengths || !moves_elements(axis, way),
            "runtimes disagree on scales other than 1 that keep all lengths: give it sizes");
    const double excess =
        axis.scale * static_cast<double>(axis.input) - static_cast<double>(axis.output);
    require(!by_corners || std::abs(excess) < 1e-3,
            "runtimes disagree on 'align_corners' with a scale that gives no whole length");
    if (axis.scale != 1) {
      tensor = resized(node, tensor, axis, way);
    }
  }
  return node.result(tensor);
}

}  // namespace

std::span<const Operator> resize_operators() {
  static constexpr Operator kTable[] = {{"Resize", Role::affine, 4, read_resize},
                                        {"Upsample", Role::affine, 2, read_resize}};
  return kTable;
}

}  // namespace kinkbound::io
