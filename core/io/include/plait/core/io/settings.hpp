#pragma once

#include <plait/core/settings.hpp>
