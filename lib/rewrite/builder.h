#pragma once

#include "lib/builder/builder.h"
