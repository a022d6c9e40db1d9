#include "runtimes/php/registers.h"

const uint16_t php_position_register = 28;
