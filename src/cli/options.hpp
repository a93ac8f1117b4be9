#pragma once

// Helpers for declaring and checking any command's options.

#include "cli/command.hpp"

namespace burnish::cli {

std::vector<Option> joined(std::initializer_list<std::vector<Option>> lists);

/// The value, if it lies in the range. Otherwise throws InputError, which names the flag.
double within(std::string_view flag, double value, double least, double most);

}  // namespace burnish::cli
