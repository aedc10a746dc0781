#include "commands/list_options.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "base/number.hpp"
#include "formats/finish.hpp"
#include "formats/weights/layer_names.hpp"
#include "report/text.hpp"

namespace kinkbound::commands {
namespace {

constexpr std::array kListsOfInputs{"lower", "upper", "center", "input_scale"};

io::NamedList given_list(const Call& call, std::string_view option) {
  const std::string* text = call.if_text(option);
  std::error_code ignored;
  if (text == nullptr || (!std::filesystem::exists(*text, ignored) &&
                          (text->find(',') != std::string::npos || parse_number(*text)))) {
    const std::vector<double> numbers = call.numbers(option);
    require(!call.has(option) || !numbers.empty(), "`{}` has no numbers", option);
    return {Eigen::Map<const Vector>(numbers.data(), std::ssize(numbers)),
            call.list(fmt::format("{} index", option))};  // from a pandas Series
  }
  try {
    io::NamedList list = io::read_list(*text);
    require(list.values.size() > 0, "{} has no numbers", *text);
    return list;
  } catch (const InputError& error) {
    refuse("`{}`: {}", option, error.what());
  }
}

const io::NamedList& cached_list(const Call& call, std::string_view option) {
  const auto found = call.lists.find(option);
  return found != call.lists.end()
             ? found->second
             : call.lists.emplace(option, given_list(call, option)).first->second;
}

std::string quoted_names(std::span<const std::string> names) {
  std::vector<std::string> quoted;
  std::ranges::transform(names, std::back_inserter(quoted), in_quotes);
  return io::listed(quoted, 8);
}

/// The place of each name in the header, or -1.
std::vector<Index> places_among(std::span<const std::string> names,
                                const std::vector<std::string>& header) {
  std::map<std::string_view, Index> columns;
  for (Index k = 0; k < std::ssize(header); ++k) {
    columns[header[k]] = k;
  }
  std::vector<Index> places;
  for (const std::string& name : names) {
    places.push_back(columns.try_emplace(name, -1).first->second);
  }
  return places;
}

/// Names such as x0, x1, ... x10 give their own order, whichever way they were sorted.
std::vector<std::string> in_likely_order(std::vector<std::string> names) {
  const auto stem = [](const std::string& name) {
    std::string letters = name;
    std::erase_if(letters, [](char letter) { return letter >= '0' && letter <= '9'; });
    return letters;
  };
  if (std::ranges::all_of(names, [&](const auto& name) { return stem(name) == stem(names[0]); })) {
    std::ranges::sort(names, io::naturally_before);
  }
  return names;
}

void name_after(const Call& call, std::string_view option, const Entries& entries,
                std::vector<std::string>& names, std::vector<std::string>& assumptions) {
  if (!names.empty() || !call.has(option)) {
    return;
  }
  const std::vector<std::string>& header = cached_list(call, option).names;
  if (std::ssize(header) == entries.count &&
      std::set(header.begin(), header.end()).size() == header.size()) {
    names = in_likely_order(header);
    assumptions.push_back(fmt::format("the {}s are {} in that order, going by the columns of `{}`",
                                      entries.noun, quoted_names(names), option));
  }
}

/// Returns whether the columns moved. Those that share no name with the entries stay as they are.
/// `settled` says that an earlier model has been matched to them.
bool put_in_order(const Entries& entries, Matrix& table, std::vector<std::string>& header,
                  bool& settled) {
  const std::vector<Index> columns = places_among(entries.names, header);
  if (std::ranges::count(columns, -1) == std::ssize(columns) || columns.size() != header.size()) {
    return false;
  }
  if (const auto missing = std::ranges::find(columns, -1); missing != columns.end()) {
    refuse(
        "the data name some of the model's {0}s, but not {1}: rename the column, or give "
        "`{0}_names`",
        entries.noun, in_quotes(entries.names[missing - columns.begin()]));
  }
  const bool moves = !std::ranges::is_sorted(columns);
  require(!moves || !settled, "the models order their {}s differently: audit them one at a time",
          entries.noun);
  settled = true;
  if (moves) {
    table = Matrix(table(Eigen::all, columns));
    header.assign(entries.names.begin(), entries.names.end());
  }
  return moves;
}

/// FIRST-LAST, or one number.
std::optional<std::pair<Index, Index>> as_range(std::string_view text) {
  const size_t dash = text.find('-', 1);
  const auto first = parse_number<Index>(text.substr(0, dash));
  const auto last = dash == std::string::npos ? first : parse_number<Index>(text.substr(dash + 1));
  return first && last ? std::optional(std::pair(*first, *last)) : std::nullopt;
}

}  // namespace

Entries inputs_of(const GraphModel& model) {
  return {"input", model.graph.inputs(), model.input_names};
}

Entries outputs_of(const GraphModel& model) {
  return {"output", model.graph.outputs(), model.output_names};
}

Vector list_from(const Call& call, std::string_view option, const Entries& entries) {
  const io::NamedList& list = cached_list(call, option);
  const Index count = list.values.size();
  require(count == 0 || count == entries.count, "`{}` has {}, but the network has {}", option,
          report::counted(count, "value"), report::counted(entries.count, entries.noun));
  if (list.names.empty() || entries.names.empty()) {
    return list.values;
  }
  const std::vector<Index> columns = places_among(entries.names, list.names);
  if (const auto missing = std::ranges::find(columns, -1); missing != columns.end()) {
    refuse("`{0}` has no column for the {1} {2}, but {3}: rename them, or give `{1}_names`", option,
           entries.noun, in_quotes(entries.names[missing - columns.begin()]),
           quoted_names(list.names));
  }
  return list.values(columns);
}

Vector repeated_list_from(const Call& call, std::string_view option, const Entries& entries) {
  const Vector& values = cached_list(call, option).values;
  return values.size() == 1 ? Vector::Constant(entries.count, values[0])
                            : list_from(call, option, entries);
}

void name_after_lists(const Call& call, GraphModel& model) {
  for (const char* option : kListsOfInputs) {
    name_after(call, option, inputs_of(model), model.input_names, model.assumptions);
  }
  name_after(call, "output_scale", outputs_of(model), model.output_names, model.assumptions);
}

void name_after_lists(const Call& call, Dataset& data) {
  for (const char* option : kListsOfInputs) {
    name_after(call, option, {"input", data.inputs.cols()}, data.input_names, data.assumptions);
  }
}

void match_columns(Dataset& data, std::span<const GraphModel> models) {
  bool inputs_settled = false;
  bool labels_settled = false;
  for (const GraphModel& model : models) {
    const bool moved_inputs =
        put_in_order(inputs_of(model), data.inputs, data.input_names, inputs_settled);
    const bool moved_labels =
        put_in_order(outputs_of(model), data.labels, data.label_names, labels_settled);
    if (moved_inputs || moved_labels) {
      data.assumptions.emplace_back("The columns are matched to the model by name.");
    }
  }
}

void pick_named_inputs(Dataset& table, const GraphModel& model) {
  const std::vector<Index> columns = places_among(model.input_names, table.input_names);
  const Index others = table.inputs.cols() - std::ssize(columns);
  if (others > 0 && !columns.empty() && std::ranges::count(columns, -1) == 0) {
    table.inputs = Matrix(table.inputs(Eigen::all, columns));
    table.input_names = model.input_names;
    table.assumptions.push_back(
        fmt::format("the table has {} besides the model's inputs, which are found by name",
                    report::counted(others, "column")));
  }
  match_columns(table, {&model, 1});
}

void name_after_data(const Call& call, const Dataset& data, GraphModel& model) {
  if (model.input_names.empty()) {
    model.input_names = data.input_names;
    io::give_names(model, {});
  }
  name_after_lists(call, model);
}

std::vector<Index> choices_from(const Call& call, std::string_view option, const Entries& entries) {
  std::vector<Index> chosen;
  for (const std::string& item : call.list(option)) {
    const auto range = as_range(item);
    if (!range) {
      const auto named = std::ranges::find(entries.names, item);
      if (named == entries.names.end()) {
        refuse("`{}` holds {}, but needs a whole number from 0, a range FIRST-LAST or {}", option,
               in_quotes(item),
               entries.names.empty() ? fmt::format("one of `{}_names`", entries.noun)
                                     : "one of the names " + quoted_names(entries.names));
      }
      chosen.push_back(named - entries.names.begin());
      continue;
    }
    const auto [first, last] = *range;
    require(first <= last, "`{}` holds the range {}, which must rise", option, in_quotes(item));
    require(first >= 0 && last < entries.count,
            "`{}` names {}, but the {}s are counted from 0 to {}", option, first < 0 ? first : last,
            entries.noun, entries.count - 1);
    require(std::ssize(chosen) <= entries.count, "`{}` names an {} twice", option, entries.noun);
    for (Index k = first; k <= last; ++k) {
      chosen.push_back(k);
    }
  }
  require(!call.has(option) || !chosen.empty(), "`{}` names no {}", option, entries.noun);
  return chosen;
}

}  // namespace kinkbound::commands
