#pragma once

#include <string>

namespace burnish::cli {

/// The seconds of a --budget. Throws InputError.
double parse_duration(const std::string& text, std::string_view option = "--budget");

}  // namespace burnish::cli
