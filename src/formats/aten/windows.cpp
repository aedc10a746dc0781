// Convolutions and pooling, on one to three axes of space.
#include "lower/windows.hpp"

#include <algorithm>

#include "formats/aten/operators.hpp"

namespace kinkbound::io::aten {
namespace {

using shaped::Slides;

/// The lengths of the last axes of `self`. Channels come before them, and perhaps images.
Shape space_lengths(const Call& call, size_t axes) {
  const Shape shape = call.self().shape;
  require(shape.size() == axes + 1 || shape.size() == axes + 2,
          "shapes do not match: it works on {} axes of space, and is given {}", axes,
          shape_text(shape));
  return {shape.end() - static_cast<Index>(axes), shape.end()};
}

/// One number for each axis of space. An empty list is `absent`.
Shape per_axis(const Value& given, size_t axes, Index least, const Shape& absent) {
  Shape numbers = given.is<std::string>() ? Shape() : given.integers();
  numbers = numbers.empty() ? absent : numbers;
  if (numbers.size() == 1) {
    numbers.assign(axes, Index{numbers[0]});
  }
  require(numbers.size() == axes, "its window has {} axes, and it works on {}", numbers.size(),
          axes);
  shaped::require_moderate(numbers, least);
  return numbers;
}

Slides slides_of(const Call& call, const Shape& sizes, const Shape& default_strides) {
  const size_t axes = sizes.size();
  const Shape space = space_lengths(call, axes);
  const Shape strides = per_axis(call["stride"], axes, 1, default_strides);
  const Shape paddings = per_axis(call["padding"], axes, 0, {0});
  const Shape dilations = per_axis(call["dilation"], axes, 1, {1});
  Slides slides;
  for (size_t k = 0; k < axes; ++k) {
    Convolution::Axis axis{space[k], 1, sizes[k], strides[k], dilations[k], paddings[k]};
    axis.output = shaped::window_count(axis, axis.padding, call.flag("ceil_mode"));
    slides.push_back(axis);
  }
  return slides;
}

/// For each position of the result in one plane, and each entry of the kernel: the place that it
/// reads, or -1.
Places met_places(const Slides& slides) {
  Shape space;
  Shape shape;
  std::vector<Places> positions;
  for (const Convolution::Axis& axis : slides) {
    space.push_back(axis.input);
    shape.insert(shape.end(), {axis.output, axis.kernel});
    Places& line = positions.emplace_back(entry_count({axis.output, axis.kernel}));
    for (Index i = 0; i < std::ssize(line); ++i) {
      const Index met = axis.meets(i / axis.kernel, i % axis.kernel);
      line[i] = met < axis.input ? met : -1;
    }
  }
  Shape order = counting(0, std::ssize(shape), 2);
  std::ranges::copy(counting(1, std::ssize(shape), 2), std::back_inserter(order));
  return shaped::composed(shaped::along_last(space, positions), shaped::transposition(shape, order))
      .places;
}

Value convolution(const Call& call) {
  const Tensor kernel = call.tensor("weight");
  read_only_if(kernel.is_constant() || !call["self"].varies(), "its kernel depends on the input");
  require(kernel.rank() >= 3 && kernel.rank() <= 5, "its kernel is {}", shape_text(kernel.shape));
  const bool transposed = call.flag("transposed", call.name.starts_with("conv_transpose"));
  Slides slides = slides_of(call, {kernel.shape.begin() + 2, kernel.shape.end()}, {1});
  const Shape extra = per_axis(call["output_padding"], slides.size(), 0, {0});
  const bool same = call["padding"].is<std::string>() && call.text("padding", "") == "same";
  for (size_t k = 0; k < slides.size(); ++k) {
    Convolution::Axis& axis = slides[k];
    if (transposed) {
      axis.output = shaped::reach(axis) - 2 * axis.padding + extra[k];
    } else if (same) {
      axis.output = axis.input;
      axis.padding = (shaped::extent(axis) - 1) / 2;
    }
  }
  Tensor x = call.self();
  const bool one_image = x.rank() < kernel.rank();
  x.shape.insert(x.shape.begin(), one_image ? 1 : 0, 1);
  const Index groups = call.integer("groups", 1);
  shaped::require_moderate({groups}, 1);
  Tensor y = shaped::convolve(call.graph, x, kernel, slides, groups, transposed);
  y = call.graph.add(y, per_channel(call["bias"], y, 0));
  return fresh(reshaped(y, {y.shape.begin() + (one_image ? 1 : 0), y.shape.end()}));
}

/// Each window as a column.
Value im2col(const Call& call) {
  const Slides slides = slides_of(call, per_axis(call["kernel_size"], 2, 1, {}), {1});
  const Index taps = slides[0].kernel * slides[1].kernel;
  const Places met = met_places(slides);
  const Shape own = call.self().shape;
  const Index area = slides[0].input * slides[1].input;
  const Selection windows = shaped::along({entry_count(own) / area, area}, 1, met);
  Selection columns = shaped::composed(
      windows, shaped::transposition({windows.shape[0], std::ssize(met) / taps, taps}, {0, 2, 1}));
  columns.shape = {own.begin(), own.end() - 1};
  columns.shape.end()[-2] *= taps;
  columns.shape.back() = std::ssize(met) / taps;
  return fresh(call.graph.select(call.self(), std::move(columns)));
}

Value pooled(const Call& call, const std::vector<AxisWindows>& axes) {
  const bool largest = call.name.find("max") != std::string_view::npos;
  Value values = fresh(shaped::pool(call.graph, call.self(), axes, largest));
  return call.name.ends_with("indices") || call.name.starts_with("adaptive_max")
             ? list_of({values, Unknown{"the places of maxima jump, so they are not read"}})
             : values;
}

Value sliding_pool(const Call& call) {
  const Shape sizes = per_axis(call["kernel_size"], space_axes(call), 1, {});
  std::vector<AxisWindows> axes;
  for (const Convolution::Axis& axis : slides_of(call, sizes, sizes)) {
    require(axis.output > 0, "the window does not fit into the shape {}",
            shape_text(call.self().shape));
    axes.push_back(sliding_windows(axis, call.flag("count_include_pad", true), axis.padding));
    if (!call["divisor_override"].is_none()) {
      const Index divisor = axes.size() == 1 ? call["divisor_override"].integer() : 1;
      shaped::require_moderate({divisor}, 1);
      std::ranges::fill(axes.back().divisors, divisor);
    }
  }
  return pooled(call, axes);
}

Value adaptive_pool(const Call& call) {
  const Shape space = space_lengths(call, space_axes(call));
  const Shape sizes = per_axis(call["output_size"], space.size(), 1, {});
  // A pool that enlarges its image is cheap to describe, and dear to build.
  const Index entries = entry_count(call.self().shape);
  const Index made = entry_count({entries / entry_count(space), entry_count(sizes)});
  call.graph.spend(256 * std::max<Index>(made - entries, 0));
  std::vector<AxisWindows> axes;
  for (size_t k = 0; k < space.size(); ++k) {
    AxisWindows& axis = axes.emplace_back(AxisWindows{space[k], {}, {}});
    call.graph.spend(space[k] + 8 * sizes[k]);
    for (Index place = 0; place < sizes[k]; ++place) {
      axis.members.push_back(counting(place * space[k] / sizes[k],
                                      ((place + 1) * space[k] + sizes[k] - 1) / sizes[k]));
      axis.divisors.push_back(std::ssize(axis.members.back()));
    }
  }
  return pooled(call, axes);
}

}  // namespace

size_t space_axes(const Call& call) { return call.name[call.name.find_first_of("123")] - '0'; }

Operators window_operators() {
  return {
      {"conv1d conv2d conv3d _convolution_mode",
       "self|input weight bias stride padding dilation groups", convolution},
      {"conv_transpose1d conv_transpose2d conv_transpose3d",
       "self|input weight bias stride padding output_padding groups dilation", convolution},
      {"convolution _convolution",
       "self|input weight bias stride padding dilation transposed output_padding groups benchmark "
       "deterministic cudnn_enabled allow_tf32",
       convolution},
      {"im2col", "self kernel_size dilation padding stride", im2col, kPromotes | kExact},
      {"max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices "
       "max_pool3d_with_indices",
       "self kernel_size stride padding dilation ceil_mode", sliding_pool},
      {"avg_pool1d avg_pool2d avg_pool3d",
       "self kernel_size stride padding ceil_mode count_include_pad divisor_override",
       sliding_pool},
      {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d "
       "_adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d",
       "self output_size", adaptive_pool}};
}

}  // namespace kinkbound::io::aten
