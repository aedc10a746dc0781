// Options that give a number for each input or output, or choose some of them.
#pragma once

#include <span>

#include "commands/call.hpp"

namespace kinkbound::commands {

/// A network's inputs or its outputs.
struct Entries {
  const char* noun;
  Index count;
  /// One for each, or none.
  std::span<const std::string> names{};
};
Entries inputs_of(const GraphModel& model);
Entries outputs_of(const GraphModel& model);

/// Numbers with commas between, or a file of them, whose named columns are matched to the entries
/// by name. Empty if not given.
Vector list_from(const Call& call, std::string_view option, const Entries& entries);
/// The same, where one number may serve for all.
Vector repeated_list_from(const Call& call, std::string_view option, const Entries& entries);

/// Where the model has no names, takes those of the first LIST file that has some, so that all the
/// others are matched to it.
void name_after_lists(const Call& call, GraphModel& model);
void name_after_lists(const Call& call, Dataset& data);
/// The same, but the names of the data's columns come first.
void name_after_data(const Call& call, const Dataset& data, GraphModel& model);

/// Puts the data's columns in the order of the models' inputs and outputs of the same names.
void match_columns(Dataset& data, std::span<const GraphModel> models);

/// The same for the inputs alone. A table that names all of them may have other columns, which go.
void pick_named_inputs(Dataset& table, const GraphModel& model);

/// Each item is a number from 0, a range FIRST-LAST, or a name.
std::vector<Index> choices_from(const Call& call, std::string_view option, const Entries& entries);

}  // namespace kinkbound::commands
