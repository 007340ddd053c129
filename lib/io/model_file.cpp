#include "lib/io/model_file.h"
