#include "cli/options.hpp"

#include "base/error.hpp"

namespace burnish::cli {

std::vector<Option> joined(std::initializer_list<std::vector<Option>> lists) {
  std::vector<Option> all;
  for (const std::vector<Option>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

double within(std::string_view flag, double value, double least, double most) {
  if (value >= least && value <= most) return value;
  throw InputError("{} must be from {} to {}, but is {}", flag, least, most, value);
}

}  // namespace burnish::cli
