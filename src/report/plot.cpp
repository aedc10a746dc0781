#include "report/plot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

namespace kinkbound::report {
namespace {

constexpr double kPlotWidth = 780;
constexpr double kAxisRoom = 44;
// Within these, differences and powers of ten neither overflow nor underflow.
constexpr double kLargestPlotted = 1e200;
constexpr double kSmallestPlotted = 1e-200;

bool can_show(const Axis& axis, double value) {
  return value <= kLargestPlotted &&
         value >= (axis.logarithmic ? kSmallestPlotted : -kLargestPlotted);
}

std::vector<Tick> linear_ticks(double least, double greatest, bool whole) {
  const double size = std::max(std::abs(least), std::abs(greatest));
  if (greatest - least <= std::max(size * 1e-12, kSmallestPlotted)) {
    const bool zero = size < kSmallestPlotted;
    least = zero ? 0 : least - size / 2;
    greatest = zero ? 1 : greatest + size / 2;
  }
  const double rough = std::max((greatest - least) / 7, whole ? 1.0 : 0.0);
  const double power = std::pow(10, std::floor(std::log10(rough)));
  double step = 10 * power;
  for (const double multiple : {5, 2, 1}) {
    step = multiple * power >= rough ? multiple * power : step;
  }
  const double first = std::floor(least / step + 1e-9);
  const int count = std::max(1, static_cast<int>(std::ceil(greatest / step - 1e-9) - first));
  const int digits = std::max(6, 2 + static_cast<int>(std::log10(std::abs(first) + count)) + 1);
  std::vector<Tick> ticks;
  for (int k = 0; k <= count; ++k) {
    const double value = (first + k) * step;
    ticks.push_back({value, fmt::format("{:.{}g}", value, digits)});
  }
  return ticks;
}

std::vector<Tick> logarithmic_ticks(double least, double greatest) {
  const double span = std::log10(greatest) - std::log10(least);
  const int stride = std::max(1, static_cast<int>(std::ceil(span / 7)));
  const int first = static_cast<int>(std::floor(std::log10(least) / stride)) - 1;
  const std::vector<double> multiples =
      span <= 2.5 ? std::vector<double>{1, 2, 5} : std::vector<double>{1};
  std::vector<Tick> ticks;
  for (int exponent = first * stride;; exponent += stride) {
    for (const double multiple : multiples) {
      const double value = multiple * std::pow(10, exponent);
      if (value <= least * (1 + 1e-9)) {
        ticks.clear();
      }
      ticks.push_back({value, fmt::format("{:g}", value)});
      if (ticks.size() > 1 && value >= greatest * (1 - 1e-9)) {
        return ticks;
      }
    }
  }
}

/// An axis laid between two pixel positions.
class PlotScale {
 public:
  PlotScale(const Axis& axis, std::vector<double> values, double from, double to)
      : axis_(axis), from_(from), to_(to) {
    values.insert(values.end(), axis.include.begin(), axis.include.end());
    std::erase_if(values, [&](double value) { return !can_show(axis, value); });
    const auto [least, greatest] = std::minmax_element(values.begin(), values.end());
    ticks_ = values.empty() ? axis_ticks(axis, 1, 10) : axis_ticks(axis, *least, *greatest);
  }

  [[nodiscard]] bool shows(double value) const { return can_show(axis_, value); }
  /// Values beyond the ticks stay at the edge.
  double operator()(double value) const {
    const double first = ticks_.front().value;
    const double last = ticks_.back().value;
    value = std::clamp(value, first, last);
    const auto along = [&](double v) { return axis_.logarithmic ? std::log(v) : v; };
    return from_ + (to_ - from_) * (along(value) - along(first)) / (along(last) - along(first));
  }
  [[nodiscard]] const std::vector<Tick>& ticks() const { return ticks_; }
  [[nodiscard]] const std::string& title() const { return axis_.title; }
  [[nodiscard]] double from() const { return from_; }
  [[nodiscard]] double to() const { return to_; }

 private:
  Axis axis_;
  double from_;
  double to_;
  std::vector<Tick> ticks_;
};

std::string pixel(double value) { return fmt::format("{:.1f}", value); }

std::string plot_colour(int index) { return fmt::format("var(--c{})", (index % 6 + 6) % 6); }

Html svg_text(double x, double y, const char* anchor, const std::string& text, bool label = false) {
  return Html::element("text",
                       {{"x", pixel(x)},
                        {"y", pixel(y)},
                        {"text-anchor", anchor},
                        {"class", label ? "kb-label" : ""}},
                       text);
}

Html svg_stroke(const std::string& path, const std::string& colour, double width,
                bool dashed = false) {
  return Html::element(
      "path", {{"d", path},
               {"style", fmt::format("fill:none;stroke:{};stroke-width:{};stroke-linejoin:round{}",
                                     colour, width, dashed ? ";stroke-dasharray:6 4" : "")}});
}

Html svg_dot(double x, double y, double radius, const std::string& colour, bool hollow = false) {
  return Html::element("circle",
                       {{"cx", pixel(x)},
                        {"cy", pixel(y)},
                        {"r", pixel(radius)},
                        {"style", fmt::format("fill:{};stroke:{};stroke-width:1.5",
                                              hollow ? "var(--paper)" : colour, colour)}});
}

Html svg_marker(double x, double y, int marker, const std::string& colour) {
  // A square, a triangle and a diamond, filled and then in outline.
  constexpr std::array kOutlines{"m-3 -3h6v6h-6Z", "m0 -4l4 7h-8Z", "m0 -4l4 4l-4 4l-4 -4Z"};
  const int shape = marker % 7 - 1;
  if (shape < 0) {
    return svg_dot(x, y, 2.5, colour);
  }
  return Html::element("path",
                       {{"d", fmt::format("M{:.1f} {:.1f}{}", x, y, kOutlines.at(shape % 3))},
                        {"style", fmt::format("fill:{};stroke:{};stroke-width:1.5",
                                              shape < 3 ? colour : "var(--paper)", colour)}});
}

Html horizontal_axis(const PlotScale& x, double top, double bottom) {
  Html marks;
  for (const Tick& tick : x.ticks()) {
    const double at = x(tick.value);
    marks += svg_stroke(fmt::format("M{:.1f} {}V{}", at, top, bottom), "var(--rule)", 1);
    marks += svg_text(at, bottom + 17, "middle", tick.label);
  }
  return marks + svg_text((x.from() + x.to()) / 2, bottom + 38, "middle", x.title(), true);
}

Html vertical_axis(const PlotScale& y, double left, double right) {
  Html marks;
  for (const Tick& tick : y.ticks()) {
    const double at = y(tick.value);
    marks += svg_stroke(fmt::format("M{} {:.1f}H{}", left, at, right), "var(--rule)", 1);
    marks += svg_text(left - 8, at + 4, "end", tick.label);
  }
  return marks + Html::element("g", {{"transform", "rotate(-90)"}},
                               svg_text(-(y.from() + y.to()) / 2, 14, "middle", y.title(), true));
}

/// The least distance between two bars, in units of x.
double bar_spacing(const std::vector<PlotPoint>& points) {
  std::vector<double> places;
  for (const PlotPoint& point : points) {
    if (std::isfinite(point.x)) {
      places.push_back(point.x);
    }
  }
  std::sort(places.begin(), places.end());
  double spacing = 0;
  for (std::size_t k = 1; k < places.size(); ++k) {
    const double distance = places[k] - places[k - 1];
    spacing = spacing == 0 || (distance > 0 && distance < spacing) ? distance : spacing;
  }
  return spacing > 0 ? spacing : 1;
}

Html bar_marks(const Series& series, const PlotScale& x, const PlotScale& y,
               const std::string& colour) {
  const double half = 0.42 * bar_spacing(series.points);
  std::string path;
  for (const PlotPoint& point : series.points) {
    if (x.shows(point.x) && y.shows(point.y)) {
      path += fmt::format("M{:.2f} {:.1f}V{:.1f}H{:.2f}V{:.1f}Z", x(point.x - half), y(0),
                          y(point.y), x(point.x + half), y(0));
    }
  }
  return Html::element("path", {{"d", path}, {"style", "fill:" + colour}});
}

Html series_marks(const Series& series, const PlotScale& x, const PlotScale& y,
                  const std::string& colour) {
  if (series.mark == Mark::bars) {
    return bar_marks(series, x, y, colour);
  }
  Html marks;
  std::string path;
  bool joined = false;
  for (const PlotPoint& point : series.points) {
    if (!x.shows(point.x) || !y.shows(point.y)) {
      joined = false;
      continue;
    }
    const double across = x(point.x);
    double up = y(point.y);
    if (point.top && !std::isnan(*point.top)) {
      marks += svg_stroke(
          fmt::format("M{0:.1f} {1:.1f}h8m-4 0V{2:.1f}m-4 0h8", across - 4, up, y(*point.top)),
          colour, 1.5);
      up = (up + y(*point.top)) / 2;
    }
    if (series.mark == Mark::points || series.mark == Mark::line_and_points) {
      marks += svg_marker(across, up, series.marker, colour);
    }
    if (joined && series.mark == Mark::steps) {
      path += fmt::format("H{:.1f}V{:.1f}", across, up);
    } else {
      path += fmt::format("{}{:.1f} {:.1f}", joined ? 'L' : 'M', across, up);
    }
    joined = true;
  }
  return series.mark == Mark::points
             ? marks
             : svg_stroke(path, colour, 2, series.mark == Mark::dashed) + marks;
}

/// Says what each marker stands for, in the top left corner.
Html marker_key(const std::vector<Series>& series, const PlotScale& x, double top) {
  constexpr double kEntryWidth = 90;
  constexpr int kEntriesInARow = 5;
  Html marks;
  std::vector<std::string> shown;
  for (const Series& one : series) {
    if (!one.marker_name.empty() && std::ranges::count(shown, one.marker_name) == 0) {
      const auto [row, column] = std::div(static_cast<int>(shown.size()), kEntriesInARow);
      const double left = x.from() + 14 + kEntryWidth * column;
      const double middle = top + 12 + 18 * row;
      marks += svg_marker(left, middle, one.marker, "var(--ink)");
      marks += svg_text(left + 9, middle + 4, "start", one.marker_name, true);
      shown.push_back(one.marker_name);
    }
  }
  return marks;
}

Html svg_figure(const std::string& caption, double height, const Html& marks, const Html& legend) {
  const Html svg = Html::element("svg",
                                 {{"viewBox", fmt::format("0 0 {} {}", kPlotWidth, height)},
                                  {"role", "img"},
                                  {"aria-label", caption}},
                                 marks);
  return Html::element("figure",
                       Html::element("div", {{"class", "kb-legend"}}, legend) +
                           Html::element("div", {{"class", "kb-scroll"}}, svg) +
                           Html::element("figcaption", {{"class", "kb-footnote"}}, caption));
}

}  // namespace

std::vector<Tick> axis_ticks(const Axis& axis, double least, double greatest) {
  if (!can_show(axis, least) || !can_show(axis, greatest) || least > greatest) {
    return axis_ticks(axis, 1, 10);
  }
  return axis.logarithmic ? logarithmic_ticks(least, greatest)
                          : linear_ticks(least, greatest, axis.whole);
}

Html plot(const std::string& caption, const Axis& x, const Axis& y,
          const std::vector<Series>& series) {
  constexpr double kHeight = 290;
  std::vector<double> across;
  std::vector<double> up;
  for (const Series& one : series) {
    const bool bars = one.mark == Mark::bars;
    const double half = bars ? bar_spacing(one.points) / 2 : 0;
    for (const PlotPoint& point : one.points) {
      across.insert(across.end(), {point.x - half, point.x + half});
      up.insert(up.end(), {point.y, point.top.value_or(bars ? 0 : point.y)});
    }
  }
  const PlotScale x_scale(x, std::move(across), 72, kPlotWidth - 24);
  const PlotScale y_scale(y, std::move(up), kHeight - kAxisRoom, 10);
  Html marks = horizontal_axis(x_scale, y_scale.to(), y_scale.from()) +
               vertical_axis(y_scale, x_scale.from(), x_scale.to());
  Html legend;
  for (std::size_t k = 0; k < series.size(); ++k) {
    const std::string colour = plot_colour(series[k].colour.value_or(static_cast<int>(k)));
    marks += series_marks(series[k], x_scale, y_scale, colour);
    if (!series[k].name.empty()) {
      const Html swatch =
          Html::element("span", {{"class", "kb-swatch"}, {"style", "background:" + colour}});
      legend += Html::element("span", swatch + series[k].name);
    }
  }
  return svg_figure(caption, kHeight, marks + marker_key(series, x_scale, y_scale.to()), legend);
}

Html range_plot(const std::string& caption, const Axis& axis,
                const std::vector<PlotRange>& ranges) {
  constexpr double kRow = 30;
  std::vector<double> values;
  for (const PlotRange& range : ranges) {
    values.insert(values.end(), {range.low, range.high});
  }
  const PlotScale x(axis, std::move(values), 190, kPlotWidth - 170);
  const double bottom = kRow * static_cast<double>(ranges.size());
  Html marks = horizontal_axis(x, 0, bottom);
  double middle = kRow / 2;
  for (const PlotRange& range : ranges) {
    const std::string colour = plot_colour(range.colour);
    marks += svg_text(x.from() - 14, middle + 4, "end", range.name, true);
    marks += svg_text(x.to() + 14, middle + 4, "start", range.text, true);
    if (range.low < range.high) {
      marks += svg_stroke(fmt::format("M{:.1f} {}H{:.1f}", x(range.low), middle, x(range.high)),
                          colour, 4, range.hollow);
    }
    for (const double end : {range.low, range.high}) {
      if (x.shows(end)) {
        marks += svg_dot(x(end), middle, 5, colour, range.hollow);
      }
    }
    middle += kRow;
  }
  return svg_figure(caption, bottom + kAxisRoom, marks, {});
}

}  // namespace kinkbound::report
