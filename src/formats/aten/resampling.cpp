// Upsampling, as torch.nn.functional.interpolate calls it.
#include <algorithm>
#include <cmath>

#include "formats/aten/operators.hpp"
#include "lower/windows.hpp"

namespace kinkbound::io::aten {
namespace {

struct ResampledAxis {
  Index input;
  Index output;
  /// How far apart two positions of the result lie in the input.
  double spacing;
};

/// One overload takes a list of factors, and the other one factor for each axis.
std::vector<ResampledAxis> resampled_axes(const Call& call) {
  const Shape shape = call.self().shape;
  const Shape sizes = call["output_size"].integers();
  const std::vector<Value> factors =
      call["first"].is<List>() ? call["first"].items()
                               : std::vector{call["first"], call["second"], call["third"]};
  const size_t count = space_axes(call);
  require(shape.size() == count + 2 && factors.size() >= count &&
              (sizes.empty() || sizes.size() == count),
          "shapes do not match: it works on {} axes of space, and is given {}", count,
          shape_text(shape));
  std::vector<ResampledAxis> axes;
  for (size_t k = 0; k < count; ++k) {
    const auto input = static_cast<double>(shape[k + 2]);
    const double factor = factors[k].is_none() ? 0 : factors[k].number();
    require(factor == 0 || factor > 0x1p-20, "its factor is {}", factor);
    const Index output = sizes.empty() ? Value(std::floor(input * factor)).integer() : sizes[k];
    shaped::require_moderate({output}, 1);
    require(output != shape[k + 2] || factor == 0 || factor == 1,
            "PyTorch's kernels differ on a factor of {} that keeps the length", factor);
    axes.push_back(
        {shape[k + 2], output, factor > 0 ? 1 / factor : input / static_cast<double>(output)});
  }
  return axes;
}

Value nearest(const Call& call) {
  const double middle = call.name.find("exact") != std::string_view::npos ? 0.5 : 0;
  std::vector<Places> positions;
  for (const auto& [input, output, spacing] : resampled_axes(call)) {
    for (Index& position : positions.emplace_back(counting(0, output))) {
      const double at = static_cast<double>(position) + middle;
      // The kernels work this out in either width, and halve the position for a doubled length.
      const float wide = std::floor(static_cast<float>(at * spacing));
      const float narrow = std::floor(static_cast<float>(at) * static_cast<float>(spacing));
      require(wide == narrow && (output != 2 * input || static_cast<Index>(wide) == position / 2),
              "PyTorch's kernels differ on which pixel is nearest, from {} to {}", input, output);
      position = std::min(static_cast<Index>(wide), input - 1);
    }
  }
  return fresh(call.graph.select(call.self(), shaped::along_last(call.self().shape, positions)));
}

/// The kernel of Keys (1981), with PyTorch's coefficient.
double cubic_weight(double distance) {
  constexpr double kA = -0.75;
  return distance <= 1 ? ((kA + 2) * distance - (kA + 3)) * distance * distance + 1
                       : ((kA * distance - 5 * kA) * distance + 8 * kA) * distance - 4 * kA;
}

/// By the positions that one position of the result reads.
shaped::Blend blend_weights(const ResampledAxis& axis, Index position, bool corners, bool cubic) {
  const auto at = static_cast<double>(position);
  const auto span = static_cast<double>(std::max<Index>(axis.output - 1, 1));
  double source =
      corners ? static_cast<double>(axis.input - 1) / span * at : axis.spacing * (at + 0.5) - 0.5;
  source = cubic ? source : std::max(source, 0.0);
  const Index below = Value(std::floor(source)).integer();
  shaped::Blend weights;
  for (Index tap = below - (cubic ? 1 : 0); tap <= below + (cubic ? 2 : 1); ++tap) {
    const double distance = std::abs(source - static_cast<double>(tap));
    weights[std::clamp<Index>(tap, 0, axis.input - 1)] +=
        cubic ? cubic_weight(distance) : 1 - distance;
  }
  return weights;
}

/// One axis at a time.
Value blended(const Call& call) {
  const bool cubic = call.name == "upsample_bicubic2d";
  Tensor x = call.self();
  size_t place = 2;
  for (const ResampledAxis& axis : resampled_axes(call)) {
    std::vector<shaped::Blend> blends(axis.output);
    for (Index position = 0; position < axis.output; ++position) {
      blends[position] = blend_weights(axis, position, call.flag("align_corners"), cubic);
    }
    x = shaped::blended(call.graph, x, place++, blends, true);
  }
  return fresh(x);
}

}  // namespace

Operators resampling_operators() {
  return {{"upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
           "_upsample_nearest_exact2d _upsample_nearest_exact3d",
           "self|input output_size first|scale_factors second third", nearest, kPromotes | kExact},
          {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d",
           "self|input output_size align_corners first|scale_factors second third", blended}};
}

}  // namespace kinkbound::io::aten
