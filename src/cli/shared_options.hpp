// Options that several commands take. Each group is declared beside the function that reads it.
#pragma once

#include <string_view>

#include "cli/command.hpp"
#include "kinkbound/io.hpp"
#include "kinkbound/question.hpp"
#include "kinkbound/run_control.hpp"

namespace kinkbound::cli {

inline constexpr Option kModelArgument{"MODEL", "", "A file that holds a network"};
OptionGroup model_options();
ReadOptions read_options_from(const Arguments& arguments);
GraphModel graph_from(const Arguments& arguments, std::string_view name = "MODEL");
/// These two refuse all but two-layer networks.
GraphModel two_layers_from(const Arguments& arguments, std::string_view name = "MODEL");
Model model_from(const Arguments& arguments, std::string_view name = "MODEL");

OptionGroup domain_options();
Domain domain_from(const Arguments& arguments);

/// These go with `domain_options`.
OptionGroup question_options();
Question question_from(const Arguments& arguments);

inline constexpr Option kThreadsOption{"--threads", "N", "Threads (default: one for each core)"};
/// The threads and the live line. To answer Ctrl-C, call `catch_interrupt` as well.
RunControl run_control_from(const Arguments& arguments);

/// Refuses the path under `name`, if given, unless a file can be saved there without replacing
/// another argument's file. Call it before long work.
void require_writable(const Arguments& arguments, std::string_view name,
                      std::initializer_list<std::string_view> inputs);

}  // namespace kinkbound::cli
