#include "report/construct.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "report/bounds.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace construct_words {
namespace {

using Kind = Construction::Kind;
using Verdict = Separation::Verdict;

const char* verdict_name(Verdict verdict) {
  constexpr std::array kNames{"holds", "fails", "undecided"};
  return kNames[static_cast<std::size_t>(verdict)];
}

/// A path as one word of a POSIX shell, which no command takes for an option.
std::string path_word(std::string_view file) {
  const bool plain = std::ranges::all_of(file, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '/' || letter == '_' ||
           letter == '-';
  });
  std::string word = file.starts_with('-') ? "./" : "";
  for (const char letter : file) {
    word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return plain ? word : "'" + word + "'";
}

std::string certify_command(std::string_view file, const Construction& built) {
  std::string command = "kinkbound certify " + path_word(file);
  if (built.domain.kind() == Domain::Kind::ball) {
    command += fmt::format(" --domain ball:{}", built.domain.radius());
  } else if (built.domain.kind() == Domain::Kind::sphere) {
    command += " --domain sphere";
  }
  return command + (built.kind == Kind::circle ? " --metric geodesic" : "");
}

std::string upper_line(const Construction& built) {
  return built.upper
             ? labelled_line("Proved", fmt::format("L <= {} on {}", decimal_up(*built.upper),
                                                   built.domain.describe(built.network.inputs())))
             : "";
}

std::string separation_lines(const Separation& found) {
  std::string text = labelled_line(
      "Premise", fmt::format("|<x_i, x_j>| <= 1/8 for all pairs of rows: {}",
                             found.verdict == Verdict::undecided ? "too close to tell in float64"
                                                                 : verdict_name(found.verdict)));
  if (found.first != found.second) {
    text +=
        labelled_line("", fmt::format("the largest in size is {:.6g}, for rows {} and {} (from 0)",
                                      found.inner_product, found.first, found.second));
  }
  return text;
}

std::string caps_lines(const Construction& built, const Separation& found) {
  std::string text = "Proposition 10.1: with a unit for each row, a flat network fits any labels\n";
  text += separation_lines(found);
  if (found.overlaps == 0) {
    text += labelled_line("Caps", found.verdict == Verdict::holds
                                      ? "disjoint, so L is sqrt(7) times the largest label"
                                      : "disjoint all the same, which is all that the bound needs");
  } else {
    text += labelled_line(
        "Caps", fmt::format("not proved disjoint for {} of the pairs, so no bound follows",
                            found.overlaps));
    text += labelled_line("", "raise the dimension or use fewer rows to part them");
  }
  if (built.slope > built.coefficient) {
    text += labelled_line(
        "Estimate", fmt::format("a slope of {:.6g} where rims cross, against {:.6g} for one cap",
                                built.slope.value_or(0), built.coefficient));
  }
  return text + upper_line(built) +
         labelled_line("Fit", fmt::format("largest error {:.2g}, in float64", found.max_error));
}

std::string circle_lines(const Construction& built) {
  std::string text = "Proposition 3.3: on the circle, a small constant does not limit the kinks\n";
  const char* label = "Arcs";
  for (const Arc& arc : built.arcs) {
    text += labelled_line(label, fmt::format("{:.6g} to {:.6g}", arc.center - arc.half_width,
                                             arc.center + arc.half_width));
    label = "";
  }
  const double slope = built.slope.value_or(0);
  text += labelled_line(
      "Estimate", fmt::format("from the angles, jump / L = {:.6g} / {:.6g} = {:.4g} along arcs",
                              built.coefficient, slope, built.coefficient / slope));
  text += labelled_line("", "rigidity would allow at most 2, as it does from dimension 3");
  text += labelled_line("Caution", "this is not proved for the stored network: rounding parts the");
  text += labelled_line("", "kinks that should meet, and between them the slope can be the jump");
  text += labelled_line("", "so expect a lower bound near the estimate, and an open gap");
  return text;
}

std::string planted_lines(const Construction& built) {
  std::string text = "Section 11: large weights either cancel or make the network steep\n";
  text += labelled_line(
      "Kinks", fmt::format("the largest coefficient is {:.6g}, once equal kinks are merged",
                           built.coefficient));
  if (built.slope) {
    text += labelled_line(
        "Estimate",
        fmt::format(
            "a slope of {:.6g} between the parallel planes: coefficient / 2L is about {:.2f}",
            *built.slope, built.coefficient / (2 * *built.slope)));
  }
  return text + upper_line(built);
}

std::string difference_lines(const Construction& built) {
  return "Section 10: smooth units can have large weights and a small constant\n" +
         labelled_line("Weights", fmt::format("{0:.6g} and -{0:.6g}", built.coefficient)) +
         labelled_line("Estimate", fmt::format("L is about {:.6g}", built.slope.value_or(0))) +
         upper_line(built);
}

std::string matching_lines(const Construction& built, double mse) {
  return "With fewer rows than inputs, a narrow network comes near the law's floor\n" +
         upper_line(built) +
         labelled_line("Estimate",
                       fmt::format("the steepest slope found is {:.6g}", built.slope.value_or(0))) +
         labelled_line("Fit", fmt::format("MSE {:.6g}, in float64", mse));
}

std::string findings(const Construction& built) {
  if (built.mse) {
    return matching_lines(built, *built.mse);
  }
  if (built.separation) {
    return caps_lines(built, *built.separation);
  }
  if (built.kind == Kind::circle) {
    return circle_lines(built);
  }
  return built.kind == Kind::planted ? planted_lines(built) : difference_lines(built);
}

}  // namespace
}  // namespace construct_words

const char* construction_name(Construction::Kind kind) {
  constexpr std::array kNames{"caps", "circle", "planted", "finite-difference", "matching"};
  return kNames[static_cast<std::size_t>(kind)];
}

std::string construct_text(std::string_view file, const Construction& built,
                           const std::vector<std::string>& assumptions) {
  const bool saved = !file.empty();
  return headline(saved ? file : construction_name(built.kind), GraphModel(built.network)) + "\n" +
         construct_words::findings(built) + sentence_lines("Assumed", assumptions) +
         (saved ? labelled_line("Certify", construct_words::certify_command(file, built)) : "");
}

std::string construct_json(std::string_view file, const Construction& built,
                           const std::vector<std::string>& assumptions) {
  Json fields = {{"construction", construction_name(built.kind)},
                 {"coefficient", built.coefficient}};
  if (built.slope) {
    fields["slope_estimate"] = *built.slope;
  }
  if (built.upper) {
    fields["upper"] = *built.upper;
  }
  if (const auto& found = built.separation) {
    fields["separation"] = {{"verdict", construct_words::verdict_name(found->verdict)},
                            {"inner_product", found->inner_product},
                            {"rows", {found->first, found->second}},
                            {"overlaps", found->overlaps}};
    fields["max_error"] = found->max_error;
  }
  if (built.mse) {
    fields["mse"] = *built.mse;
  }
  for (const Arc& arc : built.arcs) {
    fields["arcs"].push_back({{"center", arc.center}, {"half_width", arc.half_width}});
  }
  Question question;
  question.domain = built.domain.in_dimension(built.network.inputs());
  question.metric = built.kind == Construction::Kind::circle ? Metric::geodesic : Metric::chord;
  fields.update(question_fields(question));
  fields.update(model_fields(file, Model{built.network, assumptions}));
  return json_text(fields);
}

}  // namespace kinkbound::report
