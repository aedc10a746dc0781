#include "paper/law/floor_request.hpp"

#include <algorithm>
#include <cmath>

#include "base/require.hpp"

namespace kinkbound::law {
namespace {

constexpr double kSmallestParameter = 1e-100;

void require_count(const char* what, std::int64_t count, std::int64_t least) {
  require(least <= count && count <= kLargestCount, "{} is {}, but must be from {} to 1e12", what,
          count, least);
}

void require_error(double mse) {
  require(std::isfinite(mse) && mse >= 0, "the MSE is {}, but must be finite and not negative",
          mse);
}

void require_noise(double noise) {
  require(noise == 0 || (noise >= kSmallestParameter && noise <= 1),
          "the noise variance is {}, but must be 0 or from 1e-100 to 1: scale the labels into "
          "[-1, 1]",
          noise);
}

void validate_setting(const LawSetting& setting) {
  require_count("the number of samples", setting.samples, 1);
  require_count("the dimension", setting.dim, 1);
  require_count("the number of outputs", setting.outputs, 1);
  require(setting.delta >= kSmallestParameter && setting.delta < 1,
          "delta is {}, but must be at least 1e-100 and below 1", setting.delta);
  require(setting.concentration >= 1e-12 && setting.concentration <= 1e12,
          "the concentration constant is {}, but must be from 1e-12 to 1e12",
          setting.concentration);
  require_error(setting.mse);
  require_noise(setting.noise.value_or(1));
  std::ranges::for_each(setting.output_mse, require_error);
  std::ranges::for_each(setting.output_noise, require_noise);
  for (const auto listed : {std::ssize(setting.output_mse), std::ssize(setting.output_noise)}) {
    require(listed == 0 || listed == setting.outputs,
            "there are {} outputs but {} errors or noise levels: give one for each",
            setting.outputs, listed);
  }
}

void validate_layers(const FloorOptions& options) {
  require(!options.kinks && !options.width && options.positions == 1 && !options.max_width,
          "hidden layers go with no kinks, width, positions or largest width");
  require(options.hidden.size() <= kMostHiddenLayers,
          "there are {} hidden layers, but may be at most {}", options.hidden.size(),
          kMostHiddenLayers);
  for (const HiddenLayer& layer : options.hidden) {
    require_count("the width of a hidden layer", layer.width, 1);
  }
  require(options.norms.size() == options.hidden.size() + 1,
          "there are {} layers, the output layer included, but {} norms: give one for each",
          options.hidden.size() + 1, options.norms.size());
  for (const double norm : options.norms) {
    require(norm >= kSmallestParameter && norm <= kLargestLayerNorm,
            "the norm of a layer is {}, but must be from 1e-100 to 1e100", norm);
  }
}

}  // namespace

std::int64_t kinks_per_unit(const Activation& activation) {
  std::int64_t kinks = 0;
  for (size_t i = 1; i < activation.slopes().size(); ++i) {
    kinks += activation.slopes()[i] != activation.slopes()[i - 1] ? 1 : 0;
  }
  return kinks;
}

void validate_request(const FloorOptions& options) {
  validate_setting(options.setting);
  if (!options.hidden.empty()) {
    validate_layers(options);
    return;
  }
  require(options.norms.empty(), "norms go with the widths of the hidden layers");
  require(options.kinks.has_value() != options.width.has_value(),
          "give the size of the network as either its kinks or its width");
  if (!options.width) {
    require_count("the number of kinks", options.kinks.value_or(0), 0);
    require(options.activation.is_piecewise_linear(),
            "{} has no kinks to count: give the width instead", options.activation.name());
    require(options.positions == 1 && !options.max_width,
            "positions and a largest width go with a width, not with a number of kinks");
    return;
  }
  require_count("the width", *options.width, 0);
  require_count("the number of positions", options.positions, 1);
  const std::int64_t per_unit = std::max<std::int64_t>(kinks_per_unit(options.activation), 1);
  require(*options.width <= kLargestCount / options.positions / per_unit,
          "width x positions x breakpoints must be at most 1e12");
  if (options.max_width) {
    require_count("the largest width", *options.max_width, 1);
    require(1 <= *options.width && *options.width <= *options.max_width,
            "the width is {}, but must be from 1 to the largest width, {}", *options.width,
            *options.max_width);
    require(!options.measured,
            "a measured floor holds for all widths: leave out the largest width");
  }
}

}  // namespace kinkbound::law
