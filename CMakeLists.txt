cmake_minimum_required(VERSION 3.27)
project(burnish VERSION 0.1.0 LANGUAGES CXX)

option(BURNISH_TESTS "Build the tests" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# The wheel holds three programs made of the same layers, and each keeps only what it calls.
add_compile_options(-ffunction-sections -fdata-sections)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

include(cmake/Layers.cmake)
include(cmake/Package.cmake)
include(cmake/Unity.cmake)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

# In order: a layer may use only those before it.
foreach(layer base plan runtime library graph import cost compile refine tune worker train fourier parallel astra sandbox policy simulate design gateway autoscale cli)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${layer}/CMakeLists.txt)
    add_subdirectory(src/${layer})
  endif()
endforeach()

add_subdirectory(python/core)
burnish_package()

if(BURNISH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
