#pragma once

#include <plait/core/names.hpp>

namespace plait::circuits {

using plait::name_of;
using plait::named;
using plait::Names;

}  // namespace plait::circuits
