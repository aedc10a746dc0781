// Plots as inline SVG, in the colours of report/html.hpp. Values that an axis cannot show (NaN,
// infinite, or not positive on a logarithmic axis) are left out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/html.hpp"

namespace kinkbound::report {

struct Axis {
  std::string title{};
  bool logarithmic = false;
  /// Values that the axis must reach besides the data, such as 0 and 100.
  std::vector<double> include{};
  /// Ticks only at whole numbers.
  bool whole = false;
};

struct Tick {
  double value;
  std::string label;
};

/// Round, increasing ticks from at most `least` to at least `greatest`.
std::vector<Tick> axis_ticks(const Axis& axis, double least, double greatest);

struct PlotPoint {
  double x;
  double y;
  /// With this, the point is a vertical interval from `y` to `top`: a bracket or an error bar.
  std::optional<double> top{};
};

enum class Mark {
  line,
  dashed,  ///< a dashed line, for references and rates
  points,
  line_and_points,
  steps,  ///< each y holds until the next x
  bars,
};

struct Series {
  /// Shown in the legend, unless empty.
  std::string name;
  Mark mark;
  /// Lines join them in this order, through the middles of intervals.
  std::vector<PlotPoint> points;
  /// Which of the six colours. Default: by the series' position.
  std::optional<int> colour{};
  /// Which shape the points have: 0 is a dot, and six others follow.
  int marker = 0;
  /// What that shape stands for, unless empty.
  std::string marker_name{};
};

/// A figure with a legend. The caption also describes it to screen readers.
Html plot(const std::string& caption, const Axis& x, const Axis& y,
          const std::vector<Series>& series);

struct PlotRange {
  std::string name;
  double low;
  /// Equal to `low` for a single value.
  double high;
  /// Written at the right, such as the value rounded outwards.
  std::string text;
  int colour = 0;
  /// Drawn in outline, for what is not proved.
  bool hollow = false;
};

/// Named values and intervals, one a row, along one horizontal axis.
Html range_plot(const std::string& caption, const Axis& axis, const std::vector<PlotRange>& ranges);

}  // namespace kinkbound::report
