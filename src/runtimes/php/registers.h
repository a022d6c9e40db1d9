// PHP's interpreter keeps its instruction in a register, and saves it only where something may ask.
#pragma once

#include <stdint.h>

extern const uint16_t php_position_register;
