#pragma once

#include <plait/core/names.hpp>

/// The file formats of this program, which depend on the libraries that Plait was built with and on
/// whether it links plait::media.
namespace plait::io {

Names readable_formats();
Names writable_formats();

}  // namespace plait::io
